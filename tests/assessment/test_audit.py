import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import finding, held_out, key_of
from hypothesis import given, settings
from hypothesis import strategies as st

import tracerisk
from tracerisk.assessment.sampling import Sampling
from tracerisk.assessment.scenarios import SCENARIOS
from tracerisk.compute.draws import Draws
from tracerisk.data.shards import Shards
from tracerisk.io.reader import read
from tracerisk.simulate import City, simulate_checkins, simulate_tracks


def findings(report):
    return {name: report.to_dict()[name] for name in ("singling_out", "linkage", "inference")}


def test_every_rate_has_its_people_interval_and_chance(report):
    document = json.loads(report.to_json())
    assert [one["name"] for one in document["linkage"]] == [
        "exact",
        "sightings",
        "same-period",
        "other-period",
        "earlier-release",
        "background",
    ]
    assert "bounds" not in document["input"]
    assert {"version", "date", "seed", "settings", "fingerprint"} <= set(document["run"])
    for one in document["linkage"][:4]:
        for rate in (one, one["top10"], one["at_90_precision"], *one["by_known"], *one["by_activity"]):
            assert 0 <= rate["low"] <= rate["rate"] <= rate["high"] <= 1
            assert rate["low"] < rate["high"]
        assert one["chance"] == pytest.approx(1 / one["candidates"], rel=1e-4)
        assert one["people"] + one["too_few_records"] == 300
        assert one["people"] == sum(band["people"] for band in one["by_activity"])
        assert one["at_90_precision"]["rate"] <= one["rate"] <= one["top10"]["rate"]
        assert one["by_known"][2]["rate"] == one["rate"]


def test_a_report_holds_all_that_format_1_held(report):
    def keys(value, path=""):
        if isinstance(value, dict):
            return {f"{path}/{name}" for name in value}.union(*(keys(own, f"{path}/{n}") for n, own in value.items()))
        return set().union(*(keys(own, path) for own in value)) if isinstance(value, list) else set()

    stored = (Path(__file__).parent / "report-format-1.keys").read_text().split()
    assert report.format == 1
    assert set(stored) <= keys(json.loads(report.to_json()))


def test_risk_follows_knowledge_and_activity(report):
    assert finding(report.linkage, "exact").rate == 1
    same = finding(report.linkage, "same-period")
    assert same.by_known[0].high < same.by_known[3].low
    assert same.by_activity[0].high < same.by_activity[-1].rate
    assert same.at_90_precision.precision > 0.9
    assert finding(report.linkage, "earlier-release").low > finding(report.linkage, "other-period").rate


def test_with_ids_shuffled_across_rows_linkage_falls_to_chance(checkins):
    report = tracerisk.audit(checkins.with_columns(pl.col("id").shuffle(seed=0)))
    for name in ("same-period", "other-period", "earlier-release"):
        result = finding(report.linkage, name)
        assert result.low <= 2 * result.chance
        assert result.at_90_precision.rate < 0.01


@settings(max_examples=3)
@given(st.integers(0, 1_000))
def test_results_do_not_change_with_row_order_id_spelling_or_format(tmp_path, brief_training, seed):
    frame = simulate_checkins(City.build(25, seed))
    other = frame.sample(fraction=1, shuffle=True, seed=seed).with_columns(pl.col("id").hash(seed).cast(str))
    path = tmp_path / f"other.{('csv', 'jsonl', 'parquet')[seed % 3]}"
    (other.write_csv, other.write_ndjson, other.write_parquet)[seed % 3](path)
    first, second = tracerisk.audit(frame, seed=seed), tracerisk.audit(path, seed=seed)
    assert findings(first) == findings(second)
    assert first.run["fingerprint"] == second.run["fingerprint"]


@pytest.mark.parametrize("scenario", SCENARIOS[2:], ids=lambda scenario: scenario.name)
def test_withheld_visits_are_in_no_release_that_an_attack_sees(checkins, scenario):
    doubled = read(pl.concat([checkins, checkins])).traces
    for split in scenario.prepare(Sampling(Shards.of(doubled), 4, 100, Draws(0))).splits:
        release = doubled.keep(split.released(doubled))
        left = set(zip(release.spread(release.person), release.time_s, release.lat, strict=True))
        for known in split.known.values():
            assert left.isdisjoint(zip(known.spread(known.person), known.time_s, known.lat, strict=True))
            if scenario.name != "same-period":
                assert release.time_s.min() - known.time_s.max() > 10 * 86_400


@pytest.mark.usefixtures("brief_training")
def test_a_sample_is_tested_against_everyone_and_says_so(checkins):
    report = tracerisk.audit(checkins, sample=40, known=3)
    exact = finding(report.linkage, "exact")
    assert (exact.people, exact.candidates, exact.known) == (40, 300, 3)
    assert "A random sample of 40" in report.to_html()


@pytest.mark.usefixtures("brief_training")
def test_dense_tracks_are_attacked_as_visits():
    report = tracerisk.audit(simulate_tracks(City.build(30), days=7, fix_s=120))
    assert 30 * 10 < report.input["visits"] < 30 * 30
    assert finding(report.linkage, "other-period").rate > 0.9


def test_people_who_cannot_be_told_apart_are_found_by_chance_alone(checkins):
    one = checkins.filter(id="p1").head(30)
    report = tracerisk.audit(pl.concat(one.with_columns(id=pl.lit(str(n))) for n in range(80)))
    assert finding(report.linkage, "exact").rate == pytest.approx(1 / 80, abs=1e-3)


def test_what_the_data_cannot_support_is_not_assessed(checkins):
    one_each = tracerisk.audit(checkins.group_by("id").head(1))
    assert "two separate visits" in finding(one_each.linkage, "same-period").not_assessed
    assert "anonymous" in one_each.to_html()
    alone = tracerisk.audit(checkins.filter(id="p1"))
    assert finding(alone.linkage, "exact").not_assessed == "there is only one person"


@pytest.mark.usefixtures("brief_training")
def test_a_background_is_measured_with_a_key_and_only_claimed_without(checkins, monkeypatch):
    release, background = held_out(checkins)
    monkeypatch.setattr("tracerisk.assessment.audit.SCENARIOS", ())
    quick = {"background": background}
    measured = finding(tracerisk.audit(release, key=key_of(background), **quick).linkage, "background")
    report = tracerisk.audit(release, **quick)
    claimed = finding(report.linkage, "background")
    assert (measured.basis, claimed.basis) == ("measured", "claimed")
    assert not hasattr(claimed, "rate")
    assert [claim.present for claim in claimed.claims] == [1, 0.5, 0.25, 0.1]
    assert claimed.claims[0].expected_right == pytest.approx(measured.rate * measured.people, rel=0.06)
    assert np.all(np.diff([claim.expected_right for claim in claimed.claims]) < 0)
    assert "claimed, not measured" in report.to_html()


def test_trips_without_riders_stand_alone(checkins):
    ends = checkins.head(400).select(
        end_time=pl.col("time") + pl.duration(minutes=20), end_lat=pl.col("lat") + 0.01, end_lon="lon"
    )
    trips = checkins.head(400).select(start_time="time", start_lat="lat", start_lon="lon").hstack(ends)
    report = tracerisk.audit(trips)
    assert finding(report.linkage, "exact").people == 400
    assert "rider" in finding(report.linkage, "other-period").not_assessed
    assert "each trip stands alone" in report.to_html()


def test_a_seed_keeps_its_draws_from_one_version_to_the_next():
    assert [Draws(0).about(scenario.regime).seed % 1_000 for scenario in SCENARIOS] == [72, 672, 597, 266, 266]
