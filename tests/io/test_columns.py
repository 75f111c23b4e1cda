import polars as pl
import polars_h3
import pygeohash
import pytest
from helpers import CLEAN, records, saved

import tracerisk
from tracerisk import Refusal
from tracerisk.io.options import ReadOptions
from tracerisk.io.reader import read

LAT, LON = pl.col("lat"), pl.col("lon")
ROW = pl.int_range(pl.len())


@pytest.mark.parametrize(
    "names",
    [
        ("uid", "datetime", "lat", "lng"),
        ("User ID", "Timestamp (local)", "Latitude (°)", "Longitude (°)"),
        ("individual-local-identifier", "timestamp", "location-lat", "location-long"),
        ("deviceId", "eventTime", "gpsLatitude", "gpsLongitude"),
        ("CARDNO", "checkin_time", "Y", "X"),
        ("Nutzer", "Zeit", "Breite", "Länge"),
    ],
)
def test_usual_names_are_found(names):
    assert records(CLEAN.rename(dict(zip(CLEAN.columns, names, strict=True)))) == records(CLEAN)


def test_the_column_that_says_person_wins_and_the_rest_are_listed():
    frame = CLEAN.rename({"id": "user_id"}).with_columns(
        id=ROW, device_id=1, user_type=2, home_lat=3.0, home_lon=4.0, **{"*": 5}
    )
    found = tracerisk.inspect(frame)
    assert (found.people, found.columns["place"]) == (3, "lat, lon")
    assert found.unassessed_columns == ["id", "device_id", "user_type", "home_lat", "home_lon", "*"]


@pytest.mark.parametrize(
    ("frame", "remedy"),
    [
        (CLEAN.rename({"id": "user_id"}).with_columns(customer_id=1), "id='user_id' or id='customer_id'"),
        (CLEAN.rename({"id": "badge_id"}).with_columns(id=ROW), "id='badge_id'"),
        (CLEAN.drop("id"), "one_person=True"),
        (CLEAN.with_columns(timestamp=pl.col("time").reverse()), "Pass time="),
        (CLEAN.drop("time"), "Pass `?time"),
        (CLEAN.drop("lon"), "Pass `?lat"),
        (CLEAN.with_columns(latitude=1.0, longitude=2.0), "Pass `?lat"),
        (CLEAN.with_columns(lat=LON - 50, lon=LAT), "swapped"),
        (CLEAN.with_columns(LAT * 1e5, LON * 1e4), "`crs`"),
        (CLEAN.with_columns(id=pl.lit("1.23457E+17")), "rounded"),
        (
            CLEAN.with_columns(lat=pl.when(ROW < 3).then(pl.lit("north")).otherwise(LAT)),
            "3 of 24 rows.*unreadable place",
        ),
    ],
)
def test_doubt_is_refused_with_a_remedy(frame, remedy):
    with pytest.raises(Refusal, match=remedy):
        records(frame)


def test_options_name_columns():
    frame = CLEAN.select(a="id", b=pl.col("time").dt.date(), c=pl.col("time").dt.time(), d="lat", e="lon")
    assert records(frame, id="A", time="b+c", lat="d", lon="e") == records(CLEAN)
    assert tracerisk.inspect(CLEAN.drop("id"), one_person=True).people == 1


@pytest.mark.parametrize(
    "columns",
    [
        {"latitudeE7": (LAT * 1e7).round().cast(int), "longitudeE7": (LON * 1e7).round().cast(int)},
        {"lat": pl.format("{}° N", LAT), "lon": pl.format("{} W", -LON)},
        {"lat": pl.format("40°{}'0\"N", ((LAT - 40) * 60).round(4)), "lon": pl.format("\u2212{}", -LON)},
        {"lat": LAT, "lon": LON + 360},
        {"lat": LAT.cast(pl.Float32), "lon": LON.cast(pl.Float32)},
        {"geom": pl.format("SRID=4326;Point({} {})", LON, LAT)},
        {"lat_lng": pl.format("({}, {})", LAT, LON)},
    ],
)
def test_spellings_of_a_position(columns):
    assert records(CLEAN.select("id", "time", **columns)) == records(CLEAN)


def test_projected_coordinates_are_converted():
    pyproj = pytest.importorskip("pyproj")
    x, y = pyproj.Transformer.from_crs(4326, 32618, always_xy=True).transform(
        CLEAN["lon"].to_list(), CLEAN["lat"].to_list()
    )
    assert records(CLEAN.select("id", "time", x=pl.Series(x), y=pl.Series(y)), crs="EPSG:32618") == records(CLEAN)


def test_a_swap_that_stays_within_range_is_flagged():
    assert "swapped" in tracerisk.inspect(CLEAN.with_columns(lat=LON, lon=LAT)).flags[0]


def test_every_excluded_row_has_one_reason(tmp_path):
    bad = ",2024-03-14 10:00,1,1\na,NA,1,1\na,2024-03-14 10:00,NaN,1\n"
    bad += "a,soon,1,1\na,2024-03-14 10:00,91,1\na,2024-03-14 10:00,0,0\n"
    found = tracerisk.inspect(saved(tmp_path, CLEAN.write_csv() + bad))
    assert (found.rows_read, found.rows_used) == (30, 24)
    assert found.excluded == dict.fromkeys(
        [
            "blank id",
            "blank time",
            "blank place",
            "unreadable time",
            "impossible coordinates",
            "missing fix at 0, 0",
        ],
        1,
    )


def test_blank_cells_never_cause_a_refusal():
    assert tracerisk.inspect(CLEAN.with_columns(lat=pl.when(ROW < 4).then(LAT))).excluded == {"blank place": 20}


def test_ids_are_text(tmp_path):
    ids = ["007", "7", "7.0", "NA", "null", "9007199254740992", "9007199254740993", "A", "a", "é", "e\u0301"]
    data = read(saved(tmp_path, CLEAN.head(11).with_columns(id=pl.Series(ids))))
    assert sorted(data.ids) == sorted(set(ids) - {"é"})


@pytest.mark.parametrize(
    ("example", "kind"),
    [
        ("a@example.org", "e-mail"),
        ("+44 7700 900123", "phone"),
        ("38400000-8cf0-11bd-b23e-10b96e40000d", "advertising"),
        ("ab" * 32, "hashes"),
    ],
)
def test_direct_identifiers_are_flagged(example, kind):
    assert kind in tracerisk.inspect(CLEAN.with_columns(id=pl.lit(example))).flags[0]
    assert not tracerisk.inspect(CLEAN.with_columns(id=pl.lit("1234567890"))).flags


def trips(*names):
    ends = CLEAN.select("time", "lat", "lon").rename(dict(zip(("time", "lat", "lon"), names[3:], strict=True)))
    starts = CLEAN.rename(dict(zip(("id", "time", "lat", "lon"), ("rider", *names[:3]), strict=True)))
    return starts.head(21).hstack(ends.tail(21))


@pytest.mark.parametrize(
    "names",
    [
        "started_at start_lat start_lng ended_at end_lat end_lng",
        "tpep_pickup_datetime pickup_latitude pickup_lon tpep_dropoff_datetime dropoff_latitude dropoff_lon",
        "departure_time origin_lat origin_lon arrival_time dest_lat dest_lon",
        "starttime startStationLatitude startStationLongitude stoptime endStationLatitude endStationLongitude",
        "time o_lat o_lon end_time d_lat d_lon",
    ],
)
def test_a_trip_gives_a_record_at_each_end(names):
    assert records(trips(*names.split())) == records(pl.concat([CLEAN.head(21), CLEAN.tail(21)]))


def test_trips_with_gaps_durations_or_no_rider():
    frame = trips("start_time", "start_lat", "start_lon", "end_time", "end_lat", "end_lon")
    half = tracerisk.inspect(frame.with_columns(end_lat=pl.when(ROW > 4).then("end_lat")))
    assert (half.rows_used, half.records) == (21, 37)
    assert "5 trips have only one usable end" in half.flags[0]
    minutes = (pl.col("end_time") - pl.col("start_time")).dt.total_minutes()
    assert records(frame.with_columns(duration_min=minutes).drop("end_time")) == records(frame)
    for alone in (frame.rename({"rider": "bike_id"}), frame.drop("rider").with_columns(id=ROW)):
        found = tracerisk.inspect(alone)
        assert (found.people, found.trips_stand_alone) == (21, True)


def test_codes_are_joined_to_a_gtfs_feed_and_unknown_ones_counted(tmp_path):
    coded = CLEAN.with_columns(stop_id=ROW.cast(str).str.zfill(3))
    saved(
        tmp_path,
        coded.select("stop_id", stop_name=pl.lit("Stop"), stop_lat=LAT, stop_lon=LON),
        "gtfs/stops.txt",
    )
    saved(tmp_path, "route_id\n1\n", "gtfs/routes.txt")
    taps = coded.select(card_id="id", tap_time="time", station="stop_id")
    assert records(taps, places=tmp_path / "gtfs") == records(CLEAN)
    strange = pl.concat([taps, taps.head(2).with_columns(station=pl.lit("1"))])
    assert tracerisk.inspect(strange, places=tmp_path / "gtfs").excluded == {"place code not in the table of places": 2}


def test_trips_between_coded_places():
    towers = pl.DataFrame({"code": ["A", "B"], "lat": [50, 51], "lon": [10, 11]})
    frame = pl.DataFrame(
        {
            "card": "c",
            "entry_time": ["2024-03-14 08:00"],
            "exit_time": "2024-03-14 09:00",
            "entry_station": "B",
            "exit_station": "A",
        }
    )
    assert [row[2] for row in records(frame, places=towers)[1]] == [51, 50]
    with pytest.raises(Refusal, match="more than one position"):
        records(frame, places=pl.concat([towers, towers.with_columns(LAT + 1)]))


def test_h3_and_geohash_cells_are_read_with_their_precision():
    hashes = pl.Series([pygeohash.encode(lat, lon, 7) for lat, lon in CLEAN.select("lat", "lon").rows()])
    cells = polars_h3.latlng_to_cell("lat", "lon", 10)
    for column in ({"h3": polars_h3.int_to_str(cells)}, {"hex_id": cells}, {"geohash7": hashes}):
        traces = read(CLEAN.select("id", "time", **column), ReadOptions()).traces
        assert sorted(traces.lat) == pytest.approx(sorted(CLEAN["lat"]), abs=1e-3)
        assert traces.precision_m == pytest.approx(76, abs=2)
