import json
import stat

import numpy as np
import polars as pl
import pytest
from helpers import after_monday, hires, regulars
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import tracerisk
from tracerisk.data.geo import distance_m
from tracerisk.io.values.zones import zone_at
from tracerisk.protection.recipe import Recipe
from tracerisk.simulate import City, simulate_rides


def visits(people, each, lat=48.0, lon=11.0):
    n = np.arange(people * each)
    time = after_monday(n % each * 7 * 3600 + n // each / 2)  # nobody has another's records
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
    others = {"rotate": "1w", "noise": "100m", "max_records": 40} if more else {}
    kept = tracerisk.protect(checkins, grid=grid, time=time, min_crowd=crowd, id_map=ids, **others)
    kept = kept.join(pl.read_csv(ids), left_on="id", right_on="new_id")
    assert kept.group_by("time", "lat", "lon").agg(pl.col("old_id").n_unique())["old_id"].min() >= crowd


def test_no_id_order_or_extra_column_survives(checkins, tmp_path):
    raw = checkins.sort("id", "time").with_columns(note="id")
    new = tracerisk.protect(raw, new_ids_only=True, id_map=tmp_path / "ids.csv", out=tmp_path / "out.csv")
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
def test_a_crowd_shares_the_whole_trip(rides, without):
    raw, unit = rides.drop(without), "trip" if "rider" in without else None
    new = tracerisk.protect(raw, grid="5km", time="1d", min_crowd=3, price_step=0.5, keep="purpose", unit=unit)
    assert new.columns == [name for name in raw.columns if name != "trip"]
    assert 0 < len(new) < len(raw)
    assert not new.null_count().sum_horizontal().item()
    assert (new["multiplier"] % 0.5 == 0).all()
    crowd = pl.len() if unit else pl.col("rider").n_unique()
    assert new.group_by(pl.exclude("rider")).agg(crowd=crowd)["crowd"].min() == 3


def test_a_crowd_shares_a_stay_s_end():
    stays = visits(9, 1).with_columns(end_time=pl.col("time") + pl.duration(hours=pl.int_range(9) // 4))
    assert len(tracerisk.protect(stays, time="1h", min_crowd=4, unit="person")) == 8


def test_one_person_under_many_ids_is_no_crowd():
    one = regulars(1, 40)
    copies = pl.concat(one.slice(n % 5).with_columns(user=pl.lit(str(n))) for n in range(20))
    with pytest.raises(tracerisk.Refusal, match="no records"):
        tracerisk.protect(copies, grid="1km", time="1d", min_crowd=2)


def test_prices_are_withheld_unless_named(rides):
    assert "multiplier" not in tracerisk.protect(rides, time="1h").columns
    assert tracerisk.protect(rides, time="1h", keep="purpose")["purpose"].sort().equals(rides["purpose"].sort())


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        (pl.int_range(pl.len()) + 70_000, "names the row"),
        (pl.col("rider") + "@example.org", "names the person"),
        (pl.struct("end_lat", "end_lon").hash() % 1_000, "holds the position"),
        (pl.col("start_lat").round(3), "holds the position"),
        (pl.col("start_time").dt.truncate("1h"), "holds the time"),
    ],
)
def test_a_column_that_undoes_the_protection_is_not_kept(column, cause):
    raw = hires(2_000, 100).with_columns(note=column.cast(pl.String) + "x")
    with pytest.raises(tracerisk.Refusal, match=cause):
        tracerisk.protect(raw, grid="2km", time="1d", keep="note")


@pytest.mark.parametrize("promise", [{"aggregate": True}, {"grid": "1km", "time": "1mo", "min_crowd": 5}])
@pytest.mark.parametrize(("column", "each"), [("id", 1), ("id", 4), ("track_id", 4), ("tripId", 1)])
def test_a_promise_about_people_needs_people(promise, column, each, tmp_path, caplog):
    nights = np.arange(1_600)
    raw = pl.DataFrame({column: nights // each, "time": after_monday(nights * 86_400), "lat": 52.51, "lon": 13.41})
    reading = {"id": column} if column == "tripId" else {}
    with pytest.raises(tracerisk.Refusal, match=r'unit="trip"|number the rows'):
        tracerisk.protect(raw, **promise, **reading)
    tracerisk.protect(raw, **promise, **reading, unit="trip", out=tmp_path / "p.csv")
    assert json.loads((tmp_path / "p.recipe.json").read_text())["unit"] == "trip"
    assert "unit of protection is the trip" in caplog.text


def test_days_are_those_of_the_released_place():
    """Spain's clocks are an hour ahead of Portugal's, and noise carries records across the border."""
    sides = [visits(50, 4, 38.88, lon).with_columns(pl.col("id") + str(lon)) for lon in (-7.15, -6.95)]
    raw = pl.concat(sides).with_columns(pl.col("time").dt.replace_time_zone("UTC"))
    new = tracerisk.protect(raw, noise="20km", time="1d")
    zone = [zone_at(*((np.floor(axis * 50) + 0.5) / 50 for axis in place)) for place in new.select("lat", "lon").rows()]
    assert set(zip(zone, new["time"].dt.hour(), strict=True)) == {("Europe/Lisbon", 0), ("Europe/Madrid", 23)}


def test_wall_clock_columns_stay_on_the_wall_clock():
    time = pl.col("time").dt
    raw = visits(1, 9).with_columns(year=time.year(), month=time.month(), day=time.day(), hour=time.hour())
    for own in (raw.drop("time"), raw.select("id", "time", "lat", "lon")):
        new = tracerisk.protect(own, time="1h", timezone="Asia/Tokyo")
        assert new.drop("id").equals(own.drop("id"))


@pytest.mark.parametrize("ends", ["end_time", "duration", None])
def test_a_trip_that_lacks_a_place_keeps_its_times(ends):
    raw = hires(40, 5).with_columns(duration=600)
    raw = raw.drop({"end_time", "duration"} - {ends}).with_columns(
        pl.when(pl.int_range(40) != lacking).then(pl.col(f"{end}_lat", f"{end}_lon"))
        for end, lacking in (("start", 0), ("end", 1))
    )
    new = tracerisk.protect(raw, time="1min")
    assert new["start_time"].sort().equals(raw["start_time"].dt.truncate("1m").sort())
    assert new.null_count().sum_horizontal().item() == 4


def test_the_input_is_never_overwritten(tmp_path):
    file = tmp_path / "raw.csv"
    visits(3, 3).write_csv(file)
    before = file.read_bytes()
    for target in ("out", "id_map", "recipe"):
        with pytest.raises(tracerisk.Refusal):
            tracerisk.protect(file, grid="1km", **{target: file})
    assert file.read_bytes() == before


def test_a_recipe_holds_the_settings_alone_and_format_1_opens(tmp_path, secret):
    tracerisk.protect(visits(3, 3), grid="1km", max_records=2, secret_file=secret, out=tmp_path / "new.csv.gz")
    assert json.loads((tmp_path / "new.recipe.json").read_text()) == {"format": 1, "grid": "1km", "max_records": 2}
    stored = b"""{"format": 1, "grid": "h3:8", "time": "1h", "noise": "200m", "rotate": "1w", "min_crowd": 5,
        "hide_anchors": "250m", "max_records": 9, "price_step": 0.5, "keep": "fare"}"""
    assert Recipe.from_json(stored) == Recipe("h3:8", "1h", "200m", "1w", 5, "250m", 9, 0.5, "fare")


@pytest.mark.parametrize("content", [b"", b"[1]", b'{"grid": 5}', b'{"format": 2}', b'{"min_crowd": "x"}', b"\xff"])
def test_a_bad_recipe_is_refused(content):
    with pytest.raises(tracerisk.Refusal):
        Recipe.from_json(content)


def test_a_recipe_alone_is_applied_and_never_replaced(tmp_path):
    mine, out = tmp_path / "mine.json", tmp_path / "p.csv"
    mine.write_text(text := '{"format": 1, "grid": "2km", "time": "1d"}')
    new = tracerisk.protect(visits(3, 9), recipe=mine, out=out)
    assert (set(new["time"].dt.hour()), 48.0 in new["lat"]) == ({0}, False)
    assert Recipe.from_json((tmp_path / "p.recipe.json").read_bytes()) == Recipe("2km", "1d")
    tracerisk.protect(visits(3, 9), grid="2km", time="1d", recipe=mine)
    with pytest.raises(tracerisk.Refusal, match="other settings"):
        tracerisk.protect(visits(3, 9), grid="5km", recipe=mine)
    assert mine.read_text() == text


def test_each_output_keeps_its_recipe(tmp_path):
    for name, grid in (("p.v1.csv", "1km"), ("p.v2.csv.gz", "2km"), ("p.v1.csv", "3km")):
        tracerisk.protect(visits(3, 3), grid=grid, out=tmp_path / name)
    (tmp_path / "q.recipe.json").write_text("notes")
    for name in ("p.v1.parquet", "q.csv"):
        with pytest.raises(tracerisk.Refusal, match="other settings"):
            tracerisk.protect(visits(3, 3), grid="4km", out=tmp_path / name)
    assert [json.loads((tmp_path / f"p.v{n}.recipe.json").read_text())["grid"] for n in (1, 2)] == ["3km", "2km"]


def test_one_person_s_file_gets_pseudonyms_too():
    assert tracerisk.protect(visits(1, 24).drop("id"), one_person=True, rotate="1d")["id"].n_unique() == 7


def test_trips_without_riders_are_mapped_by_row_number(rides, tmp_path):
    new = tracerisk.protect(rides.drop("rider", "trip"), new_ids_only=True, id_map=tmp_path / "ids.csv")
    ids = pl.read_csv(tmp_path / "ids.csv")
    assert new["end_lat"].gather(ids["new_id"] - 1).equals(rides["end_lat"].gather(ids["old_id"] - 1))
