from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from helpers import CLEAN, ZONED, first_picks, held_out, records

import tracerisk
from tracerisk import Refusal
from tracerisk.io.options import ReadOptions
from tracerisk.io.reader import read

TIME = pl.col("time")


def spelt(pattern, frame=CLEAN):
    return frame.with_columns(time=pl.Series([time.strftime(pattern) for time in frame["time"]]))


def at(*times):
    return pl.DataFrame({"id": "a", "time": times, "lat": 52.5, "lon": 13.4})


@pytest.mark.parametrize(
    "pattern",
    [
        "%Y-%m-%d %H:%M",
        "%Y/%m/%d %H:%M:%S",
        "%d/%m/%Y %H:%M",
        "%m/%d/%Y %I:%M %p",
        "%d.%m.%y, %H:%M",
        "%m/%d/%y %I:%M:%S%p",
        "%d %b %Y %H:%M",
        "%B %d, %Y at %I:%M %p",
        "%d-%b-%y %H:%M",
        "%a %b %d %H:%M:%S %Y",
        "%Y%m%d%H%M%S",
        "%Y%m%dT%H%M%S",
        "%Y%m%d %H:%M",
        "%d.%m.%Y %H.%M.%S",
        "%d/%m/%Y %Hh%M",
        "%H:%M %d/%m/%Y",
        "%Y-%m-%d %H:%M:%S,000",
        "%Y年%m月%d日 %H:%M",
    ],
)
def test_wall_clock_spellings(pattern):
    assert records(spelt(pattern)) == records(CLEAN)


@pytest.mark.parametrize(
    ("pattern", "hours"),
    [
        ("%Y-%m-%dT%H:%M:%SZ", 0),
        ("%Y-%m-%d %H:%M:%S UTC", 0),
        ("%Y-%m-%dT%H:%M:%S+05:30", 5.5),
        ("%Y-%m-%d %H:%M:%S-03", -3),
        ("%a %b %d %H:%M:%S +0100 %Y", 1),
        ("%d/%m/%Y %H:%M GMT-4", -4),
        ("%d %b %Y %H:%M EST", -5),
        ("%Y%m%dT%H%M%SZ", 0),
        ("%Y-%m-%dT%H:%M+01:00[Europe/Berlin]", 1),
        ("%d/%b/%Y:%H:%M:%S -0700", -7),
    ],
)
def test_offsets_give_instants(pattern, hours):
    assert records(spelt(pattern, CLEAN.with_columns(TIME + timedelta(hours=hours)))) == records(ZONED)


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_unix_times_in_any_unit_are_instants(unit):
    assert records(CLEAN.with_columns(TIME.dt.epoch(unit))) == records(ZONED)


@pytest.mark.parametrize(
    "columns",
    [
        {"time": TIME.dt.epoch("s") / 86_400 + 25_569},
        {"date": TIME.dt.date(), "time": TIME.dt.time()},
        {"Date": TIME.dt.strftime("%d/%m/%Y"), "Time": TIME.dt.strftime("%I:%M %p")},
        {"date": TIME.dt.strftime("%Y%m%d"), "time": TIME - TIME.dt.truncate("1d")},
        {"date": TIME.dt.epoch("d") + 25_569, "time": TIME.dt.epoch("s") % 86_400 / 86_400},
        {"Datum": TIME.dt.strftime("%d.%m.%Y"), "Uhrzeit": TIME.dt.strftime("%H:%M")},
        {"Date": TIME.dt.strftime("%d.%m.%y"), "Time": TIME.dt.strftime("%H.%M.%S")},
        {"date": TIME.dt.date(), "timestamp": TIME},
        {unit: getattr(TIME.dt, unit)() for unit in ("year", "month", "day", "hour", "minute")},
        {"created_at": TIME + timedelta(days=9), "recorded_at": TIME, "time_zone": pl.lit("x")},
    ],
)
def test_times_in_several_or_numeric_columns(columns):
    assert records(CLEAN.select("id", "lat", "lon", **columns)) == records(CLEAN)


def test_a_column_named_utc_holds_instants():
    assert records(CLEAN.rename({"time": "time_utc"})) == records(ZONED)


def test_one_late_row_settles_the_day_order_for_all():
    frame = at(*["03/04/2024 10:00"] * 5_000, "04/13/2024 10:00")
    assert tracerisk.inspect(frame).first_time == "2024-03-04T10:00:00"
    with pytest.raises(Refusal, match=r"03/04/2024 can be day-first or month-first\. Pass date_order="):
        records(frame.head(-1))
    assert tracerisk.inspect(frame.head(-1), date_order="dmy").first_time == "2024-04-03T10:00:00"


@pytest.mark.parametrize(
    ("times", "cause"),
    [
        (["13/04/2024 10:00", "04/13/2024 10:00"], "mixes day-first"),
        (["24-03-14 10:00", "24-03-15 10:00"], "year-first"),
        (["2024-03-14T10:00:00Z", "2024-03-14T11:00:00"], "`timezone`"),
        (["2024-03-14 10:00 CST"], "unreadable time"),
        (["10:00", "11:00"], "no dates"),
        ([1, 2, 3], "neither Unix times"),
        (["1.7104E+12", "1.7105E+12"], "rounded"),
    ],
)
def test_what_is_ambiguous_is_refused(times, cause):
    with pytest.raises(Refusal, match=cause):
        records(at(*times))


def test_clock_changes_and_service_days_cost_no_rows():
    berlin = records(at("2024-03-31 02:30", "2024-10-27 02:30", "2024-06-01 25:10"), timezone="Europe/Berlin")[1]
    assert [datetime.fromtimestamp(row[1], UTC).strftime("%m-%d %H:%M") for row in berlin] == [
        "03-31 01:30",
        "06-01 23:10",
        "10-27 00:30",
    ]


def test_local_time_comes_from_the_place_or_the_option():
    frame = pl.DataFrame(
        {
            "id": "a",
            "time": ["2024-01-01T00:00Z", "2024-07-01T00:00Z", "2024-08-01T00:00Z"],
            "lat": [40.7, 40.7, 28.6],
            "lon": [-74.0, -74.0, 77.2],
        }
    )
    assert (read(frame).local.utc_offset_s / 3600).tolist() == [-5, -4, 5.5]
    assert (read(frame, ReadOptions(timezone="Asia/Tokyo")).local.utc_offset_s / 3600).tolist() == [9, 9, 9]


def test_a_wall_clock_file_meets_a_zoned_one_at_local_time_and_that_is_said(checkins, caplog):
    copies = held_out(checkins, 1)[1].head(20)
    wall = copies.with_columns(TIME.dt.convert_time_zone("Europe/Berlin").dt.replace_time_zone(None))
    assert tracerisk.link(checkins, wall).equals(links := tracerisk.link(checkins, copies))
    assert first_picks(links)["right"].mean() > 0.8
    assert "background has wall-clock times" in caplog.text


def test_absurd_dates_are_kept_and_flagged():
    found = tracerisk.inspect(pl.concat([CLEAN, CLEAN.head(1).with_columns(time=datetime(2004, 8, 2))]))
    assert found.rows_used == 25
    assert "1 records are dated years away" in found.flags[0]
