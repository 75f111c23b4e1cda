from datetime import timedelta

import polars as pl
import pytest
from helpers import finding, held_out, run

import tracerisk
from tracerisk.simulate import City, simulate_checkins, simulate_tracks


@pytest.fixture(scope="module")
def planted():
    """The attacker has one of p3's visits exactly, and one far from everyone."""
    release, background = held_out(simulate_checkins(City.build(60, seed=3)))
    copy = release.filter(id="p3").sort("time").head(1).with_columns(id=pl.lit("target"))
    return release, pl.concat([background, copy, copy.with_columns(lat=10.0, time=pl.col("time") - timedelta(days=3))])


@pytest.mark.parametrize("attack", [{}, {"attack": "pois", "cell": "50m", "time_bin": "4h"}])
def test_the_visit_that_made_a_match_comes_first(planted, attack):
    telling, idle = tracerisk.link(*planted, **attack, several_ids=True, explain="target").rows(named=True)
    assert telling["release_id"] == "p3"
    assert (telling["kind"], telling["distance_m"], telling["gap_s"]) == ("place and time", 0, 0)
    assert (telling["release_time"], telling["rank_alone"]) == (telling["time"], 1)
    assert (idle["lat"], idle["kind"]) == (10, "none")
    assert idle["rank_alone"] != 1


def test_the_command_shows_the_visits_and_writes_the_same_links(planted, tmp_path):
    files = [tmp_path / name for name in ("release.csv", "background.csv")]
    for frame, path in zip(planted, files, strict=True):
        frame.write_csv(path)
    result = run("link", *files, "--several-ids", "--explain", "target", "--out", tmp_path / "links.parquet")
    assert "target's first match is p3" in result.stdout
    assert pl.read_parquet(tmp_path / "links.parquet").equals(tracerisk.link(*files, several_ids=True))


def shares(report, scenario):
    return {share.kind: share.rate for share in finding(report.linkage, scenario).evidence}


def test_meetings_carry_copies_and_places_carry_another_period(report):
    assert shares(report, "exact")["place and time"] == 1
    earlier = shares(report, "other-period")
    assert earlier["place and time"] == 0
    assert earlier["place"] > 0.4
    assert sum(earlier.values()) == pytest.approx(1, abs=1e-4)


def test_homes_and_workplaces_carry_the_risk_of_commuters():
    report = tracerisk.audit(simulate_tracks(City.build(30, seed=2), days=14, fix_s=900))
    earlier = shares(report, "other-period")
    assert earlier["home"] + earlier["workplace"] > 0.6
    assert "--hide-anchors" in report.to_html()
