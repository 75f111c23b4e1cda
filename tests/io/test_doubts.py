"""Layouts that could be misread. Each gives the clean result, or a refusal whose remedy gives it."""

import re
from datetime import timedelta

import polars as pl
import pytest
from helpers import CLEAN, ZONED, hires, records, run, saved

import tracerisk
from tracerisk import Refusal

TIME, LAT, LON = pl.col("time"), pl.col("lat"), pl.col("lon")
ROW = pl.int_range(pl.len())
TRIPS = hires(40, 4, days=20).with_columns(rider="r" + pl.col("rider"))
DOCKS = pl.concat([TRIPS.select(lat=f"{end}_lat", lon=f"{end}_lon") for end in ("start", "end")]).unique().sort("lat")
DOCKS = DOCKS.with_columns(code=(ROW * 5 % pl.len() + 1).cast(str))


def text(pattern, shift=timedelta()):
    return (TIME + shift).dt.strftime(pattern)


def coded(start, end):
    codes = {
        name: pl.col(f"{own}_lat").replace_strict(DOCKS["lat"], DOCKS["code"])
        for name, own in ((start, "start"), (end, "end"))
    }
    return TRIPS.select("rider", "start_time", "end_time", **codes)


def trips(names):
    return TRIPS.rename(dict(zip(TRIPS.columns[1:], names.split(), strict=True)))


@pytest.mark.parametrize(
    ("frame", "clean", "options"),
    [
        (CLEAN.with_columns(LON.abs(), ns=pl.lit("N"), ew=pl.lit("West")), CLEAN, {}),
        (CLEAN.with_columns(LON.abs(), lon_ref=pl.lit("W")), CLEAN, {}),
        (CLEAN.with_columns(size=pl.lit("S")), CLEAN, {}),
        (CLEAN.with_columns(LON.abs()).rename({"lon": "Longitude (°W)"}), CLEAN, {}),
        (CLEAN.with_columns(text("%F %I:%M"), half=text("%p")), CLEAN, {}),
        (CLEAN.with_columns(text("%Y年%m月%d日%H時%M分%S秒")), CLEAN, {}),
        (CLEAN.with_columns(text("%Y년 %m월 %d일 %H시 %M분")), CLEAN, {}),
        (CLEAN.with_columns(text("%H%M%S"), date=text("%F")), CLEAN, {}),
        (CLEAN.with_columns(text("%F %T WIB", timedelta(hours=7))), ZONED, {"timezone": "Asia/Jakarta"}),
        (CLEAN.with_columns(text("%F %T PST", timedelta(hours=8))), ZONED, {"timezone": "Asia/Manila"}),
        (CLEAN.with_columns(text("%F %T BRT", timedelta(hours=-3))), ZONED, {"timezone": "America/Sao_Paulo"}),
        (CLEAN.with_columns(text("%F %T (CET)", timedelta(hours=1))), ZONED, {}),
        (CLEAN.with_columns(TIME + timedelta(hours=5.5)).rename({"time": "time GMT+05:30"}), ZONED, {}),
        (CLEAN.with_columns(text("%d %b %Y %R", timedelta(hours=-5))).rename({"time": "Time (UTC-5)"}), ZONED, {}),
        (CLEAN.with_columns(TIME.dt.hour() * 2, gps_time=TIME), CLEAN, {}),
        (CLEAN.with_columns(timestamp=TIME, time_to_fix=1.5, time_out=pl.lit("no")), CLEAN, {}),
        (CLEAN.select("id", "lat", "lon", fixed=TIME.dt.epoch("s"), received_at=TIME.max()), ZONED, {}),
        (
            CLEAN.with_columns(latitude=LAT + 1e-5, longitude=LON, home_lat=LON, home_lon=LAT).drop("latitude"),
            CLEAN,
            {},
        ),
        (CLEAN.with_columns(snapped_lat=LAT + 1e-4, snapped_lon=LON), CLEAN, {}),
        (CLEAN.select("id", "time", lat_rad=LAT.radians(), lon_rad=LON.radians()), CLEAN, {}),
        (trips("CheckoutTime ReturnTime CheckoutLat CheckoutLon ReturnLat ReturnLon"), TRIPS, {}),
        (
            trips("unlock_at lock_at unlock_lat unlock_lon lock_lat lock_lon").select(pl.nth(0, 2, 1, 5, 6, 3, 4)),
            TRIPS,
            {},
        ),
        (trips("Departure Return departure_lat departure_lon return_lat return_lon"), TRIPS, {}),
        (trips("Inicio Fin origin_lat origin_lon dest_lat dest_lon"), TRIPS, {}),
        (
            trips("h_salida h_llegada lat_salida lon_salida lat_llegada lon_llegada"),
            TRIPS,
            {"lat": "lat_salida", "lon": "lon_salida"},
        ),
        (coded("from_stop_id", "to_stop_id"), TRIPS, {"places": DOCKS.with_row_index("OBJECTID", 1)}),
        (coded("Departure station", "Return station"), TRIPS, {"places": DOCKS}),
    ],
)
def test_what_qualifies_a_column_is_used(frame, clean, options):
    assert records(frame, **options) == records(clean)


GARMIN_ZERO_S = 631_065_600
APPLE_ZERO_S = 978_307_200


@pytest.mark.parametrize(
    ("frame", "clean", "options", "remedy"),
    [
        (CLEAN.with_columns(TIME.dt.epoch("s") - GARMIN_ZERO_S), ZONED, {}, ["--epoch 'garmin'"]),
        (CLEAN.with_columns(TIME.dt.epoch("s") - APPLE_ZERO_S), ZONED, {}, ["--epoch 'apple'"]),
        (CLEAN.with_columns((pl.col("lat", "lon") * 2**31 / 180).round()), CLEAN, {}, ["--crs 'semicircles'"]),
        (CLEAN.with_columns((pl.col("lat", "lon") * 1e6).round()), CLEAN, {}, ["--crs 'e6'"]),
        (CLEAN.rename({"lat": "lat_e7", "lon": "lon_e7"}), CLEAN, {}, ["--crs 'EPSG:4326'"]),
        (CLEAN, CLEAN, {"crs": "EPSG:32618"}, ["--crs 'EPSG:4326'"]),
        (CLEAN.select("id", "time", gps=pl.format("{} {}", LON, LAT)), CLEAN, {}, ["--lon 'gps'"]),
        (CLEAN.with_columns(text("%F"), begun=text("%R")).rename({"time": "date"}), CLEAN, {}, ["--time 'date+begun'"]),
        (
            CLEAN.with_columns(next_lat=LAT.reverse(), next_lon=LON.reverse()),
            CLEAN,
            {},
            ["--ignore 'next_lat,next_lon'"],
        ),
        (
            CLEAN.with_columns(device_id=pl.format("{} {}", LAT, 0), lon=0.5).rename({"id": "token"}),
            CLEAN.with_columns(lon=0.5),
            {},
            ["--id 'token'"],
        ),
        (
            trips("t1 t2 lat1 lon1 lat2 lon2"),
            TRIPS,
            {},
            ["--lat 'lat1'", "--lon 'lon1'", "--end-lat 'lat2'", "--end-lon 'lon2'"],
        ),
        (trips("甲 乙 緯 経 着緯 着経"), TRIPS, {"lat": "緯", "lon": "経"}, ["--end-lat '着緯'", "--end-lon '着経'"]),
        (
            trips("end_time start_time start_lat start_lon end_lat end_lon").rename(
                {"start_lat": "o_lat", "start_lon": "o_lon", "end_lat": "d_lat", "end_lon": "d_lon"}
            ),
            TRIPS,
            {},
            ["--time 'end_time'", "--end-time 'start_time'"],
        ),
        (TRIPS.rename({"rider": "device_id"}), TRIPS, {}, ["--id 'device_id'"]),
        (TRIPS.rename({"rider": "device_id"}), TRIPS.drop("rider"), {}, ["--ignore 'device_id'"]),
        (coded("Origen", "Destino"), TRIPS, {"places": DOCKS}, ["--place 'Origen'", "--end-place 'Destino'"]),
        (coded("Origen", "Destino"), TRIPS, {"places": DOCKS, "place": "Origen"}, ["--end-place 'Destino'"]),
        (coded("from", "to"), TRIPS, {"places": DOCKS.with_row_index("no", 1)}, ["--place-code 'code'"]),
        (
            coded("from", "to"),
            TRIPS,
            {"places": DOCKS.rename({"code": "fid"}).with_columns(name=LAT.cast(str))},
            ["--place-code 'fid'"],
        ),
    ],
)
def test_a_remedy_works_when_it_is_followed(frame, clean, options, remedy):
    pytest.importorskip("pyproj")
    with pytest.raises(Refusal) as refusal:
        records(frame, **options)
    for option in remedy:
        name, value = re.fullmatch(r"--(\S+) '(.*)'", option).groups()
        assert f"--{name} " in refusal.value.with_options
        assert value in refusal.value.with_options
        options = options | {name.replace("-", "_"): value}
    assert records(frame, **options) == records(clean)


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"time": text("%F 下午 %I:%M")}, "unreadable time"),
        ({"time": text("%F %I:%M μ.μ.")}, "unreadable time"),
        ({"time": text("%F %R (approx)")}, "unreadable time"),
        ({"time": text("%F %R-23:59")}, "unreadable time"),
        ({"time": text("%F 14:%M AM")}, "unreadable time"),
        ({"time": text("%y%m%d%H%M")}, "packed"),
        ({"time": text("14%m%d%H%M")}, "packed"),
        ({"time": text("2567-%m-%d %R")}, "around 2567"),
        ({"time": pl.when(ROW > 3).then(pl.datetime(1900, 1, 1)).otherwise(TIME)}, "placeholder"),
        ({"lat": pl.format("40 {}", ROW + 100)}, "unreadable place"),
        ({"lat": pl.format("{} km", LAT)}, "unreadable place"),
        ({"lon": LON.abs(), "ns": pl.lit("N"), "ew": pl.lit("O")}, "east in some languages"),
        ({"id": ROW}, "number the rows"),
        ({"id": pl.format("12345678901234{}000", ROW % 3)}, "rounded"),
    ],
)
def test_what_cannot_be_read_whole_is_refused(columns, cause):
    with pytest.raises(Refusal, match=cause):
        records(CLEAN.with_columns(**columns))


def test_ids_that_many_people_share_are_refused_unless_the_user_names_them():
    frame = CLEAN.with_columns(time=TIME.min() + pl.duration(seconds=ROW), lat=40 + ROW % 5, note=1)
    with pytest.raises(Refusal, match="speed of a plane"):
        records(frame)
    assert tracerisk.inspect(frame, id="id").people == 3


@pytest.mark.parametrize(
    "none", ["1970-01-01 00:00", "1969-12-31 19:00", "1900-01-01", "0001-01-01 00:00", "12/31/9999"]
)
def test_placeholder_times_are_counted(none):
    frame = CLEAN.with_columns(time=pl.when(ROW < 8).then(pl.lit(none)).otherwise(text("%F %R")))
    assert tracerisk.inspect(frame).excluded == {"placeholder time such as 1970-01-01": 8}


def test_people_are_numbered_within_their_household():
    frame = CLEAN.with_columns(hh_id=(ROW % 3 // 2) + 70, person_no=ROW % 3 % 2 + 1).drop("id")
    assert tracerisk.inspect(frame).people == 3
    with pytest.raises(Refusal, match=r"id='quest_no\+person_no'"):
        records(frame.rename({"hh_id": "quest_no"}))
    assert tracerisk.inspect(frame.rename({"hh_id": "quest_no"}), id="quest_no+person_no").people == 3


@pytest.mark.parametrize("frame", [CLEAN, TRIPS, TRIPS.drop("rider")])
def test_one_person_is_obeyed_everywhere(frame):
    found = tracerisk.inspect(frame, one_person=True)
    assert (found.people, found.trips_stand_alone) == (1, False)
    assert tracerisk.protect(frame, one_person=True, grid="1km")["id"].n_unique() == 1


def test_all_that_is_missing_is_said_at_once_in_the_command_s_own_options(tmp_path):
    frame = CLEAN.head(6).select(a="id", b=text("%d/%m/%Y %R"), c=pl.lit("x"), lat=LAT * 1e6, lon=LON * 1e6)
    message = run("inspect", saved(tmp_path, frame)).stderr
    assert all(option in message for option in ("--id", "--crs", "--date-order"))
    path = saved(tmp_path, CLEAN.with_columns(timestamp=TIME.reverse()))
    protect = ("protect", path, "--time", "1h", "--out", tmp_path / "p.csv")
    assert "--time-column 'time' or --time-column 'timestamp'" in run(*protect).stderr
    assert f"Read {path}: person = id; time = time; place = lat, lon\n" in run(*protect, "--time-column", "time").stderr


def test_a_saved_layout_settles_the_choices_for_every_command(tmp_path):
    frame = coded("Origen", "Destino").with_columns(pl.col("^.*_time$").dt.strftime("%d/%m/%Y %R"))
    path = saved(tmp_path, frame.rename({"rider": "wer"}), "trips.csv")
    docks = saved(tmp_path, DOCKS, "docks.csv")
    layout = tmp_path / "sub" / "layout.json"
    given = {"id": "wer", "place": "Origen", "end_place": "Destino", "places": docks}
    found = tracerisk.inspect(path, **given, save_layout=layout)
    assert tracerisk.inspect(path, layout=layout) == found
    unclear = saved(tmp_path, frame.rename({"rider": "wer"}).filter(pl.col("start_time").str.starts_with("0")))
    assert tracerisk.inspect(unclear, layout=layout).first_time.startswith("2024-03")
    assert tracerisk.inspect(path, layout=layout, one_person=True).people == 1
    assert run("protect", path, "--layout", layout, "--time", "1h", "--out", tmp_path / "p.csv").exit_code == 0
    assert len(tracerisk.link(TRIPS, path, attack="hist", cell="200m", background_layout=layout, top=1)) == 4
    with pytest.raises(Refusal, match="would be replaced"):
        tracerisk.inspect(CLEAN, save_layout=docks)
    with pytest.raises(Refusal, match="no layout"):
        tracerisk.inspect(path, layout=docks)


def test_a_layout_in_format_1_opens(tmp_path):
    layout = saved(tmp_path, '{"tracerisk_layout": 1, "id": "a", "time": "b", "lat": "c", "lon": "d"}', "l.json")
    assert tracerisk.inspect(CLEAN.select(a="id", b="time", c="lat", d="lon"), layout=layout).people == 3
