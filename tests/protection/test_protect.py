import json
import stat

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import tracerisk
from tracerisk.geo import distance_m
from tracerisk.protection.recipe import Recipe
from tracerisk.simulate import City, simulate_rides


def visits(people, each, lat=48.0, lon=11.0):
    n = np.arange(people * each)
    time = np.datetime64("2024-03-04T00:00", "us") + (n % each * 7).astype("timedelta64[h]")
    return pl.DataFrame({"id": (n // each).astype(str), "time": time, "lat": lat, "lon": lon})


@pytest.fixture
def secret(tmp_path):
    file = tmp_path / "secret"
    file.write_bytes(bytes(range(32)))
    return file


@pytest.fixture(scope="module")
def rides():
    return simulate_rides(City.build(150), 3_000, days=3)[0]


@pytest.mark.parametrize(("lat", "lon"), [(48.0, 11.0), (89.999, 0.0), (-17.0, 179.9999)])
def test_noise_is_planar_laplace(lat, lon, secret):
    moved = tracerisk.protect(visits(100, 50, lat, lon), noise="400m", secret_file=secret)
    there = moved["lat"].to_numpy(), moved["lon"].to_numpy()
    assert stats.kstest(distance_m(lat, lon, *there), stats.gamma(2, scale=200).cdf).pvalue > 0.001
    assert np.abs(there[0]).max() <= 90
    assert np.abs(there[1]).max() <= 180
    if lat == 48:
        bearing = np.arctan2(there[0] - lat, (there[1] - lon) * np.cos(np.radians(lat)))
        assert stats.kstest(bearing, stats.uniform(-np.pi, 2 * np.pi).cdf).pvalue > 0.001


@settings(max_examples=12)
@given(st.sampled_from(["1km", "5km", "h3:7"]), st.sampled_from(["4h", "1d", "1w"]), st.integers(2, 4), st.booleans())
def test_every_kept_cell_has_its_crowd_of_true_people(checkins, tmp_path_factory, grid, time, crowd, more):
    ids = tmp_path_factory.mktemp("map") / "ids.csv"
    others = {"rotate": "1d", "noise": "100m", "max_records": 40} if more else {}
    kept = tracerisk.protect(checkins, grid=grid, time=time, min_crowd=crowd, id_map=ids, **others)
    kept = kept.join(pl.read_csv(ids), left_on="id", right_on="new_id")
    assert kept.group_by("time", "lat", "lon").agg(pl.col("old_id").n_unique())["old_id"].min() >= crowd


def test_no_id_order_or_extra_column_survives(checkins, tmp_path):
    raw = checkins.sort("id", "time").with_columns(note="id")
    new = tracerisk.protect(raw, id_map=tmp_path / "ids.csv", out=tmp_path / "out.csv")
    ids = pl.read_csv(tmp_path / "ids.csv")
    assert new.columns == ["id", "time", "lat", "lon"]
    assert not set(new["id"]) & set(raw["id"])
    old = new.join(ids, left_on="id", right_on="new_id", maintain_order="left")
    assert (
        old.select(pl.col("old_id").alias("id"), "lat", "lon")
        .sort(pl.all())
        .equals(raw.select("id", "lat", "lon").sort(pl.all()))
    )
    order = old["old_id"].unique(maintain_order=True).rank().to_numpy()
    assert abs(stats.spearmanr(order, np.arange(len(order))).statistic) < 0.3
    assert stat.S_IMODE((tmp_path / "ids.csv").stat().st_mode) == 0o600


def test_only_a_secret_file_repeats_a_run_and_row_order_plays_no_part(checkins, secret):
    one, other = (tracerisk.protect(checkins, noise="200m", seed=1) for _ in range(2))
    assert not set(one["id"]) & set(other["id"])
    assert not one["lat"].sort().equals(other["lat"].sort())
    one, other = (tracerisk.protect(own, noise="200m", secret_file=secret) for own in (checkins, checkins.reverse()))
    assert one.equals(other)


def test_rotation_gives_one_pseudonym_per_day():
    new = tracerisk.protect(visits(5, 24), rotate="1d")
    assert new["id"].n_unique() == 5 * 7
    assert new.group_by("id").agg(pl.col("time").dt.date().n_unique())["time"].max() == 1


def test_a_cap_keeps_exactly_that_many():
    assert set(tracerisk.protect(visits(20, 30), max_records=4)["id"].value_counts()["count"]) == {4}


def test_nothing_is_left_near_a_hidden_home():
    hour = pl.col("time").dt.hour()
    raw = visits(10, 400).with_columns(
        lat=pl.when((hour < 8) | (hour > 19)).then(48.0).otherwise(48.1 + pl.int_range(pl.len()) % 97 / 100)
    )
    new = tracerisk.protect(raw, hide_anchors="250m")
    assert distance_m(48.0, 11.0, new["lat"].to_numpy(), new["lon"].to_numpy()).min() > 250
    assert len(new) > 0.9 * len(raw.filter(pl.col("lat") > 48))


@pytest.mark.parametrize("without", [[], ["rider"], ["end_time"]])
def test_trips_stay_whole_rows_with_a_crowd_at_both_ends(rides, without):
    raw = rides.drop(without)
    new = tracerisk.protect(raw, grid="2km", time="1d", min_crowd=5, price_step=0.5)
    assert new.columns == [name for name in raw.columns if name not in ("trip", "purpose")]
    assert 0 < len(new) < len(raw)
    assert not new.null_count().sum_horizontal().item()
    assert (new["multiplier"] % 0.5 == 0).all()
    if not without:
        ends = [new.select("rider", **{c: f"{e}_{c}" for c in ("time", "lat", "lon")}) for e in ("start", "end")]
        assert pl.concat(ends).group_by("time", "lat", "lon").agg(pl.col("rider").n_unique())["rider"].min() >= 5


def test_prices_are_withheld_unless_named(rides):
    assert "multiplier" not in tracerisk.protect(rides).columns
    assert tracerisk.protect(rides, keep="purpose")["purpose"].sort().equals(rides["purpose"].sort())


def test_the_input_is_never_overwritten(tmp_path):
    file = tmp_path / "raw.csv"
    visits(3, 3).write_csv(file)
    before = file.read_bytes()
    for target in ("out", "id_map", "recipe"):
        with pytest.raises(tracerisk.Refusal):
            tracerisk.protect(file, **{target: file})
    assert file.read_bytes() == before


def test_a_recipe_holds_the_settings_alone_and_format_1_opens(tmp_path, secret):
    tracerisk.protect(visits(3, 3), grid="1km", min_crowd=2, secret_file=secret, out=tmp_path / "new.csv.gz")
    assert json.loads((tmp_path / "new.recipe.json").read_text()) == {"format": 1, "grid": "1km", "min_crowd": 2}
    stored = b"""{"format": 1, "grid": "h3:8", "time": "1h", "noise": "200m", "rotate": "1w", "min_crowd": 5,
        "hide_anchors": "250m", "max_records": 9, "price_step": 0.5, "keep": "fare"}"""
    assert Recipe.from_json(stored) == Recipe("h3:8", "1h", "200m", "1w", 5, "250m", 9, 0.5, "fare")


@pytest.mark.parametrize("content", [b"", b"[1]", b'{"grid": 5}', b'{"format": 2}', b'{"min_crowd": "x"}', b"\xff"])
def test_a_bad_recipe_is_refused(content):
    with pytest.raises(tracerisk.Refusal):
        Recipe.from_json(content)


def test_aggregates_count_a_person_once_and_list_no_lone_cell():
    crowd, loner = visits(2_000, 3), visits(1, 5_000, lat=10.0).with_columns(id=pl.lit("loner"))
    counts = tracerisk.protect(pl.concat([crowd, loner]), aggregate=True)
    assert counts["kind"].to_list() == ["flow", "visit"]
    assert (counts["lat"] > 47).all()
    # The noise has scale 10, so this fails about once in 200 million runs.
    assert (counts["people"] - 2_000).abs().max() < 200


def test_too_few_people_for_counts_is_said():
    with pytest.raises(tracerisk.Refusal, match="enough people"):
        tracerisk.protect(visits(3, 3), aggregate=True)


def test_one_person_s_file_gets_pseudonyms_too():
    assert tracerisk.protect(visits(1, 24).drop("id"), one_person=True, rotate="1d")["id"].n_unique() == 7


def test_trips_without_riders_are_mapped_by_row_number(rides, tmp_path):
    new = tracerisk.protect(rides.drop("rider", "trip"), id_map=tmp_path / "ids.csv")
    ids = pl.read_csv(tmp_path / "ids.csv")
    assert new["end_lat"].gather(ids["new_id"] - 1).equals(rides["end_lat"].gather(ids["old_id"] - 1))
