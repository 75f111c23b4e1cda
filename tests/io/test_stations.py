"""Places that are codes, and taps at them."""

import json

import polars as pl
import pytest
from helpers import hires, records, regulars, saved

import tracerisk
from tracerisk import Refusal
from tracerisk.data.activity import moves_of
from tracerisk.io.options import ReadOptions
from tracerisk.io.places import Places
from tracerisk.io.reader import read
from tracerisk.io.trips import read_transit

TRIPS = hires(60, 6, days=300).with_columns(rider="r" + pl.col("rider"))
STOPS = pl.concat([TRIPS.select(lat=f"{end}_lat", lon=f"{end}_lon") for end in ("start", "end")]).unique().sort("lat")
STOPS = STOPS.with_columns(stop_id=pl.format("s{}", pl.int_range(pl.len())))


def taps(entry, exit_):
    ends = (
        TRIPS.select(card="rider", time=f"{end}_time", lat=f"{end}_lat", action=pl.lit(action))
        for end, action in (("start", entry), ("end", exit_))
    )
    return pl.concat(ends).join(STOPS, on="lat").drop("lat", "lon").sample(fraction=1, shuffle=True, seed=0)


@pytest.mark.parametrize(
    ("entry", "exit_", "options"),
    [("Enter", "Exit", {}), ("tap on", "tap off", {}), ("地铁入站", "地铁出站", {}), (1, 0, {"exit_taps": "action=0"})],
)
def test_entries_and_exits_pair_into_trips(entry, exit_, options):
    frame = taps(entry, exit_)
    traces = read(frame, ReadOptions(places=STOPS, **options)).traces
    start, end = moves_of(traces, traces.owner)
    assert sorted(zip(traces.lat[start], traces.lat[end], strict=True)) == sorted(TRIPS["start_lat", "end_lat"].rows())
    protected = tracerisk.protect(frame, places=STOPS, new_ids_only=True, **options)
    assert sorted(protected.columns) == ["card", "entry_place", "entry_time", "exit_place", "exit_time"]
    assert records(protected, ids=False, places=STOPS) == records(TRIPS, ids=False)


def test_a_lost_exit_joins_no_two_journeys():
    frame = taps("in", "out").sort("card", "time").with_row_index().filter(pl.col("index") % 8 != 1).drop("index")
    traces = read(frame, ReadOptions(places=STOPS)).traces
    assert len(moves_of(traces, traces.owner)[0]) == 45


def test_an_ignition_is_no_tap():
    frame = regulars(3, 40).sort("time").with_columns(ignition=pl.when(pl.int_range(120) < 60).then(pl.lit("on")))
    assert not tracerisk.inspect(frame.fill_null("off")).trips


def test_codes_are_audited_without_coordinates_and_meet_no_limit(brief_training):
    frame = regulars(60, 20)
    coded = frame.select("user", "time", station=pl.format("{}/{}", "lat", "lon").hash().cast(str))
    report = tracerisk.audit(coded, max_risk=1)
    assert report["exact"].rate == 1
    assert report["same-period"].rate > 0.8
    assert {row.cell for row in report["unicity"].table} == {"exact"}
    assert "--places" in report["home"].not_assessed
    assert not report.limit.met
    assert "codes without coordinates" in report.to_html()
    assert tracerisk.unique(coded, cell="exact").equals(tracerisk.unique(frame, cell="exact"))
    assert sorted(tracerisk.protect(coded, time="1d")["station"]) == sorted(coded["station"])
    with pytest.raises(Refusal, match="needs coordinates"):
        tracerisk.protect(coded, grid="1km")


def test_codes_are_written_back_unless_places_moved():
    frame = taps("a", "b").drop("action")
    assert sorted(tracerisk.protect(frame, places=STOPS, time="1h")["stop_id"]) == sorted(frame["stop_id"])
    assert "stop_id" not in tracerisk.protect(frame, places=STOPS, grid="1km")
    twins = STOPS.with_columns(lat=52.5, lon=13.4)
    assert tracerisk.protect(frame, places=twins, time="1h")["stop_id"].n_unique() == 1


def square(lat, lon):
    return [[[lon + x / 1e3, lat + y / 1e3] for x, y in ((-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1))]]


def test_places_from_gbfs_and_from_polygons(tmp_path):
    geopandas = pytest.importorskip("geopandas")
    frame = taps("a", "b")
    feed = {"data": {"stations": STOPS.rename({"stop_id": "station_id"}).to_dicts()}}
    features = [
        {"type": "Feature", "properties": {"zone": code}, "geometry": {"type": "Polygon", "coordinates": square(*at)}}
        for *at, code in [*STOPS.rows(), STOPS.row(0)]
    ]
    zones = saved(tmp_path, json.dumps({"type": "FeatureCollection", "features": features}), "zones.geojson")
    geopandas.read_file(zones).to_crs(25833).to_file(tmp_path / "zones.shp")
    for places in (saved(tmp_path, json.dumps(feed), "gbfs.json"), zones, tmp_path / "zones.shp"):
        assert records(frame, places=places) == records(frame, places=STOPS)


def test_faulty_rows_in_a_table_of_places_are_skipped_and_counted(tmp_path, caplog):
    path = saved(tmp_path, "stop,lat,lon\nA,50,9\nB,inf,9\nC,51,9\n\nTotal,101,27\n")
    assert Places.read(path, ReadOptions()).labels["stop"].to_list() == ["A", "C"]
    assert "2 of 4 rows" in caplog.text


def test_platforms_are_one_station_and_a_funicular_is_no_bus(tmp_path):
    stops = (
        "stop_id,stop_lat,stop_lon,location_type,parent_station\nS,50,9,1,\nP1,50.001,9,0,S\nP2,50.002,9,,S\nF,51,9,,\n"
    )
    saved(tmp_path, stops, "stops.txt")
    saved(tmp_path, "route_id,route_type\nhill,7\nferry,4\n", "routes.txt")
    saved(tmp_path, "route_id,trip_id\nhill,1\nferry,2\n", "trips.txt")
    saved(tmp_path, "trip_id,stop_id\n1,P1\n1,P2\n2,F\n", "stop_times.txt")
    assert read_transit(tmp_path, ReadOptions()).select("lat", "line", "rail").rows() == [(50, "hill", True)]
