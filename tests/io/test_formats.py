import gzip
import json
import shutil
import zipfile
from datetime import timedelta, timezone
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


def test_feather_shapefile_and_arrow_s_fixed_offsets(tmp_path):
    geopandas = pytest.importorskip("geopandas")
    frame = ZONED.to_pandas()
    offset = frame.assign(time=frame.time.dt.tz_convert(timezone(timedelta(hours=5.5))))
    offset.to_parquet(tmp_path / "a.parquet")
    offset.to_feather(tmp_path / "a.feather")
    geometry = geopandas.points_from_xy(frame.lon, frame.lat)
    shapes = geopandas.GeoDataFrame(pd.DataFrame(ROWS), geometry=geometry, crs=4326).to_crs(32618)
    shapes.to_parquet(tmp_path / "both.parquet")
    (tmp_path / "shape").mkdir()
    shapes.drop(columns=["lat", "lon"]).to_file(tmp_path / "shape" / "a.shp")
    shutil.make_archive(tmp_path / "shape", "zip", tmp_path / "shape")
    for name in ("a.parquet", "a.feather", "both.parquet", "shape/a.shp", "shape", "shape.zip"):
        assert records(tmp_path / name) == records(ZONED), name
    (tmp_path / "shape" / "a.dbf").unlink()
    with pytest.raises(Refusal, match=r"lacks its \.dbf"):
        records(tmp_path / "shape" / "a.shp")


def test_kml_placemarks_and_tracks(tmp_path):
    pytest.importorskip("pyogrio")
    point = "<Placemark><TimeStamp><when>{time}</when></TimeStamp><Point><coordinates>{lon},{lat}</coordinates></Point>"
    placemarks = "".join(point.format(**row) + "</Placemark>" for row in ROWS[:10])
    track = "".join("<when>{time}</when><gx:coord>{lon} {lat} 0</gx:coord>".format(**row) for row in ROWS[10:])
    body = f"<Folder>{placemarks}</Folder><Placemark><gx:Track>{track}</gx:Track></Placemark>"
    kml = f'<kml xmlns="http://www.opengis.net/kml/2.2" xmlns:gx="g"><Document>{body}</Document></kml>'
    assert records(saved(tmp_path, kml, "a.kml"), ids=False) == records(ZONED, ids=False)


@pytest.mark.parametrize(
    ("name", "content", "what"),
    [
        ("a.bin", b"\x0e\x10\0\0\0\0\0\0.FIT", "Garmin FIT.*gpsbabel"),
        ("a.db", b"SQLite format 3\0", "SQLite.*CSV"),
        ("a.txt", b"$GPGGA,123519,4807.038,N\n", "NMEA"),
        ("a.rds", b"\x1f\x8b", "R data"),
    ],
)
def test_other_formats_are_named_with_a_way_to_convert_them(tmp_path, name, content, what):
    with pytest.raises(Refusal, match=what):
        records(saved(tmp_path, content, name))


def test_geojson_lines_lose_nothing_uncounted(tmp_path):
    def line(**properties):
        geometry = {"type": "LineString", "coordinates": [[9, 50], [9, 50.1], [9, 50.2]]}
        return {"type": "Feature", "properties": {"user": "a", **properties}, "geometry": geometry}

    times = [row["time"] for row in ROWS]
    lines = [line(coordTimes=times[:3]), line(coordTimes=times[3:5]), line(time=times[5])]
    found = tracerisk.inspect(saved(tmp_path, json.dumps({"features": lines}), "a.geojson"))
    assert (found.rows_read, found.excluded) == (9, {"blank time": 3})
    alone = tracerisk.inspect(saved(tmp_path, json.dumps({"features": lines[2:]}), "a.geojson"))
    assert "1 vertices" in alone.flags[0]


def test_an_archive_s_members_are_read_or_named(tmp_path):
    saved(tmp_path, CLEAN.head(10), "inner/b.csv")
    saved(tmp_path, CLEAN.tail(-10), "outer/a.csv")
    shutil.make_archive(tmp_path / "outer" / "b", "zip", tmp_path / "inner")
    assert records(shutil.make_archive(tmp_path / "year", "zip", tmp_path / "outer")) == records(CLEAN)
    saved(tmp_path, b"7z", "outer/c.7z")
    with pytest.raises(Refusal, match=r"'c\.7z' may hold records.*files='\*\.csv'"):
        records(tmp_path / "outer")
    assert records(tmp_path / "outer", files="*.csv") == records(CLEAN)
    saved(tmp_path, "name,lat,lon\nA,1,2\n", "inner/stations.csv")
    with pytest.raises(Refusal, match=r"stations\.csv: no column.*files='b\.csv'"):
        records(tmp_path / "inner")


def test_periods_and_google_s_own_folders_are_no_people(tmp_path):
    def month(rows):
        visits = ({"placeVisit": {"location": e7(row), "duration": {"startTimestamp": row["time"]}}} for row in rows)
        return json.dumps({"timelineObjects": list(visits)})

    fixes = json.dumps({"locations": [{**e7(row), "timestamp": row["time"]} for row in ROWS]})
    for person in ("ann", "bo"):
        export = f"study/{person}/Takeout/Standortverlauf"
        saved(tmp_path, fixes, f"{export}/Records.json")
        saved(tmp_path, month(ROWS[:9]), f"{export}/Semantic Location History/2023/2023_MAY.json")
        saved(tmp_path, month(ROWS[9:]), f"{export}/Semantic Location History/2024/2024_MARCH.json")
    assert tracerisk.inspect(tmp_path / "study").people == 2
    for folder in ("study/bo", "study/bo/Takeout", export, f"{export}/Semantic Location History"):
        assert tracerisk.inspect(tmp_path / folder).people == 1
    for day in (1, 2):
        saved(tmp_path, gpx(ROWS[day::2]), f"days/route_2024-03-0{day}.gpx")
    with pytest.raises(Refusal, match=r"one_person=True.*id='file'"):
        records(tmp_path / "days")
    assert [tracerisk.inspect(tmp_path / "days", **own).people for own in ({"one_person": True}, {"id": "file"})] == [
        1,
        2,
    ]


def test_many_files_share_a_layout_only_where_they_have_it(tmp_path):
    for number, (_, part) in enumerate(CLEAN.group_by("id")):
        text = part.drop("id").write_csv(include_header=False, separator=";" if number == 1 else ",")
        saved(tmp_path, text.rstrip(), f"many/{part['id'][0]}.txt")
    assert records(tmp_path / "many", time="1", lat="2", lon="3") == records(CLEAN)
    saved(tmp_path, CLEAN.head(9), "named/a.csv")
    saved(tmp_path, CLEAN.tail(-9).select("id", "time", "lon", "lat"), "named/b.csv")
    assert records(tmp_path / "named") == records(CLEAN)


def test_hive_s_default_partition_is_a_blank_id(tmp_path):
    ZONED.with_columns(id=pl.when(pl.col("id") != "u0").then("id")).write_parquet(tmp_path / "a", partition_by="id")
    for file in tmp_path.rglob("*.parquet"):
        pl.read_parquet(file).drop("id", strict=False).write_parquet(file)
    assert tracerisk.inspect(tmp_path / "a").excluded == {"blank id": 8}


def test_exactly_2000_columns_and_padding_with_nul_are_allowed(tmp_path):
    wide = CLEAN.with_columns(pl.lit(1).alias(f"c{number}") for number in range(1_996))
    assert records(saved(tmp_path, wide)) == records(CLEAN)
    assert records(saved(tmp_path, CLEAN.write_csv().replace(",", "\0\0,"))) == records(CLEAN)


def test_ids_in_numeric_cells_have_lost_digits(tmp_path):
    long = CLEAN.with_columns(id=1234567890123456 + pl.int_range(pl.len()) % 3)
    long.write_excel(tmp_path / "a.xlsx")
    long.cast({"id": str}).write_excel(tmp_path / "b.xlsx")
    with pytest.raises(Refusal, match="rounded"):
        records(tmp_path / "a.xlsx")
    assert tracerisk.inspect(tmp_path / "b.xlsx").people == 3


@pytest.mark.parametrize("ends", [{}, {"end_lat": pl.col("lat") + 0.01, "end_lon": "lon"}])
def test_records_do_not_depend_on_the_batches_that_rows_are_converted_in(ends, checkins, monkeypatch):
    row = pl.int_range(pl.len())
    rows = checkins.head(500).with_columns(**ends)
    rows = rows.with_columns(pl.when(row % 50 != 3).then("id"), pl.when(row // 7 != 2).then("lat"))
    whole = read(rows)
    monkeypatch.setattr("tracerisk.io.records.BATCH_ROWS", 7)
    batched = read(rows)
    assert batched.ids.to_list() == whole.ids.to_list()
    assert batched.traces.records == 483 + 490 * bool(ends)
    for name, values in whole.traces.columns().items():
        assert values.tolist() == getattr(batched.traces, name).tolist()
