import gzip
import json
import shutil
import zipfile
from datetime import timedelta
from types import SimpleNamespace

import pandas as pd
import polars as pl
import pytest
from helpers import CLEAN, ZONED, records, saved
from xlsxwriter import Workbook

import tracerisk
from tracerisk import Refusal
from tracerisk.io.formats import limits
from tracerisk.io.reader import read

ROWS = ZONED.with_columns(pl.col("time").dt.strftime("%Y-%m-%dT%H:%M:%SZ")).rows(named=True)


def gpx(rows):
    points = "".join(
        '<trkpt lat="{lat}" lon="{lon}"><ele>1</ele><time>{time}</time></trkpt>'.format(**row) for row in rows
    )
    return f'<gpx xmlns="http://www.topografix.com/GPX/1/1"><metadata><time>2000-01-01T00:00:00Z</time></metadata><trk><trkseg>{points}</trkseg></trk></gpx>'


def feature(row):
    point = {"type": "Point", "coordinates": [row["lon"], row["lat"], 9]}
    return {"type": "Feature", "properties": {"user": row["id"], "time": row["time"]}, "geometry": point}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.jsonl", "\r\n".join(map(json.dumps, ROWS))),
        ("a.json", json.dumps(ROWS, indent=1)),
        ("a.json", json.dumps({"count": 24, "data": ROWS})),
        (
            "a.ndjson",
            "\n".join(
                json.dumps({"user": {"id": r["id"]}, "ts": r["time"], "position": {"lat": r["lat"], "lng": r["lon"]}})
                for r in ROWS
            ),
        ),
        ("a.geojson", json.dumps({"type": "FeatureCollection", "features": [*map(feature, ROWS)]})),
        ("a.geojsonl", "\n".join(json.dumps(feature(row)) for row in ROWS)),
    ],
    ids=range(6),
)
def test_json_layouts(tmp_path, name, text):
    assert records(saved(tmp_path, text, name)) == records(ZONED)


def test_nan_as_python_writes_it_is_a_blank(tmp_path):
    lines = "\n".join(map(json.dumps, [*ROWS, {**ROWS[0], "lat": float("nan")}]))
    assert tracerisk.inspect(saved(tmp_path, lines, "a.jsonl")).excluded == {"blank place": 1}


def e7(row):
    return {"latitudeE7": round(row["lat"] * 1e7), "longitudeE7": round(row["lon"] * 1e7) % 2**32}


@pytest.mark.parametrize(
    "document",
    [
        {"locations": [{**e7(row), "timestamp": row["time"], "activity": [{"timestamp": "x"}]} for row in ROWS]},
        {
            "locations": [
                {**e7(row), "timestampMs": str(ms)} for row, ms in zip(ROWS, ZONED["time"].dt.epoch("ms"), strict=True)
            ]
        },
        {
            "timelineObjects": [
                {"placeVisit": {"location": e7(row), "duration": {"startTimestamp": row["time"]}}} for row in ROWS
            ]
        },
        {
            "semanticSegments": [
                {
                    "startTime": row["time"],
                    "visit": {"topCandidate": {"placeLocation": {"latLng": "{lat}°, {lon}°".format(**row)}}},
                }
                for row in ROWS
            ]
        },
        {
            "rawSignals": [
                {"position": {"LatLng": "{lat}°, {lon}°".format(**row), "timestamp": row["time"]}} for row in ROWS
            ]
        },
        [
            {
                "startTime": row["time"],
                "timelinePath": [{"point": "geo:{lat},{lon}".format(**row), "durationMinutesOffsetFromStartTime": "0"}],
            }
            for row in ROWS
        ],
    ],
)
def test_google_location_history(tmp_path, document):
    assert records(saved(tmp_path, json.dumps(document), "history.json"), ids=False) == records(ZONED, ids=False)


def test_a_workbook_with_a_title_and_a_sheet_of_notes(tmp_path):
    with Workbook(tmp_path / "a.xlsx") as book:
        book.add_worksheet("Notes").write(0, 0, "Time and place of each user")
        CLEAN.write_excel(book, "Data", position="B3")
        book.get_worksheet_by_name("Data").write(0, 0, "Export")
    assert records(tmp_path / "a.xlsx") == records(CLEAN)
    with Workbook(tmp_path / "b.xlsx") as book:
        CLEAN.head(3).write_excel(book, "March")
        CLEAN.select("id", "lat", "lon", date=pl.col("time").dt.date(), time=pl.col("time").dt.time()).write_excel(
            book, "April"
        )
    with pytest.raises(Refusal, match="sheet=NAME"):
        records(tmp_path / "b.xlsx")
    assert records(tmp_path / "b.xlsx", sheet="April") == records(CLEAN)


def test_folders_patterns_and_archives_have_one_person_per_file_or_subfolder(tmp_path):
    for person in ("u0", "u1", "u2"):
        rows = [row for row in ROWS if row["id"] == person]
        saved(tmp_path, gpx(rows), f"flat/{person}.gpx")
        saved(tmp_path, pl.DataFrame(rows[:3]).drop("id"), f"deep/{person}/a.csv")
        saved(tmp_path, pl.DataFrame(rows[3:]).drop("id").rename({"lat": "Latitude"}), f"deep/{person}/b.csv")
        lines = "".join(f"{r['lat']},{r['lon']},0,9,0,{r['time'][:10]},{r['time'][11:19]}\r\n" for r in rows)
        saved(tmp_path, "header\r\n" * 6 + lines, f"geolife/Data/{person}/Trajectory/1.plt")
    saved(tmp_path, "Start Time\tEnd Time\n", "geolife/Data/u0/labels.txt")
    saved(tmp_path, b"\0", "flat/._u0.gpx")
    saved(tmp_path, "About this data", "deep/README.txt")
    shutil.make_archive(tmp_path / "packed", "zip", tmp_path, "flat")
    ZONED.write_parquet(tmp_path / "hive", partition_by="id")
    for source in ("flat", "flat/*.gpx", "deep", "deep/*/*.csv", "geolife", "packed.zip", "hive"):
        assert records(tmp_path / source) == records(ZONED), source
    assert tracerisk.inspect(tmp_path / "geolife/Data/u1").people == 1


def test_day_order_is_settled_across_files(tmp_path):
    text = CLEAN.with_columns(pl.col("time").dt.strftime("%m/%d/%Y %H:%M"))
    saved(tmp_path, text.head(4), "a.csv")
    saved(tmp_path, text.tail(-4).rename({"lon": "lng"}), "b.csv")
    assert records(tmp_path) == records(CLEAN)


def test_pandas_frames():
    frame = ZONED.to_pandas()
    assert records(frame) == records(ZONED.lazy()) == records(ZONED)
    assert records(frame.assign(time=frame.time.dt.tz_convert("Asia/Tokyo")).set_index(["id", "time"])) == records(
        ZONED
    )
    assert records(frame.convert_dtypes(dtype_backend="pyarrow")) == records(ZONED)
    mixed = frame.head(4).assign(id=pd.Series([1, "x", None, 1], dtype=object), tags=[[1]] * 4)
    assert sorted(read(mixed).ids) == ["1", "x"]
    assert sorted(read(frame.head(3).assign(id=[1, 2, None])).ids) == ["1", "2"]


def test_geometries_in_frames_geopackages_and_geoparquet(tmp_path):
    geopandas = pytest.importorskip("geopandas")
    frame = ZONED.to_pandas()
    points = geopandas.GeoDataFrame(
        frame[["id", "time"]], geometry=geopandas.points_from_xy(frame.lon, frame.lat), crs=4326
    ).to_crs(3857)
    points.to_file(tmp_path / "a.gpkg")
    points.to_parquet(tmp_path / "a.parquet")
    trackintel = (
        points.rename(columns={"id": "user_id", "time": "tracked_at"}).rename_geometry("geom").rename_axis("id")
    )
    moving = SimpleNamespace(
        to_point_gdf=lambda: points.rename(columns={"id": "bird"}).set_index("time"),
        get_traj_id_col=lambda: "bird",
    )
    for source in (points, tmp_path / "a.gpkg", tmp_path / "a.parquet", trackintel, moving):
        assert records(source) == records(ZONED)


def test_a_table_of_stays_keeps_their_ends():
    stays = ZONED.rename({"time": "started_at"}).with_columns(finished_at=pl.col("started_at") + timedelta(hours=2))
    traces = read(stays).traces
    assert set(traces.end_s - traces.time_s) == {7_200}


@pytest.mark.parametrize("name", ["a.parquet", "a.xlsx", "a.json", "a.jsonl", "a.gpx", "a.gpkg", "a.zip", "a.csv.zst"])
def test_a_damaged_file_is_refused(tmp_path, name):
    with pytest.raises(Refusal, match=r"damaged|incomplete"):
        records(saved(tmp_path, '{"id": 1}\n{"id": ', name))


def test_bombs_are_refused_early(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "UNCHECKED_BYTES", 1_000_000)
    zeros = bytes(20_000_000)
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", zeros)
    pl.concat([CLEAN.head(1)] * 2).sample(2_000_000, with_replacement=True).write_parquet(tmp_path / "a.parquet")
    for path in (
        saved(tmp_path, gzip.compress(zeros), "a.csv.gz"),
        tmp_path / "a.xlsx",
        tmp_path / "a.parquet",
    ):
        with pytest.raises(Refusal, match="compression bomb"):
            records(path)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.json", "[" * 100_000, "nesting"),
        ("a.jsonl", '{"a":1}\n' + '{"a":' * 100 + "1" + "}" * 100, "nesting"),
        ("a.gpx", "<a>" * 100_000, "nesting"),
        ("a.gpx", '<!DOCTYPE gpx [<!ENTITY a "b">]><gpx>&a;</gpx>', "entities"),
        ("a.csv", "x" * 3_000_000, "one line"),
        ("a.csv", "id,time," + "a," * 5_000, "columns"),
    ],
    ids=range(6),
)
def test_limits_are_named(tmp_path, name, text, cause):
    with pytest.raises(Refusal, match=cause):
        records(saved(tmp_path, text, name))


def test_one_far_cell_does_not_fill_memory(tmp_path):
    with Workbook(tmp_path / "a.xlsx") as book:
        CLEAN.write_excel(book, "Data")
        book.get_worksheet_by_name("Data").write("XFD1048576", 1)
    with pytest.raises(Refusal, match="cells in one sheet"):
        records(tmp_path / "a.xlsx")
