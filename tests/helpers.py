from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import polars as pl
from hypothesis import strategies as st
from typer.testing import CliRunner

from tracerisk.assembly import build_traces
from tracerisk.cli import app
from tracerisk.io.options import ReadOptions
from tracerisk.io.reader import read


def traces_of(rows, **columns):
    """From `(person, time_s, lat, lon)` rows. Person numbers are the ones given."""
    owner, time_s, lat, lon = np.array(rows, float).T
    extra = {name: np.array(values) for name, values in columns.items()}
    traces, owners = build_traces(owner.astype(int), time_s=time_s, lat=lat, lon=lon, **extra)
    return replace(traces, person=owners)


def few_records(people=6, places=5, hours=30, most=40):
    """Rows for `traces_of`, with many ties and repeats."""
    record = st.tuples(st.integers(0, people - 1), st.integers(0, hours), st.integers(0, places - 1))
    rows = st.lists(record, min_size=1, max_size=most)
    return rows.map(lambda rows: [(who, hour * 3600.0, 50 + place / 50, 10.0) for who, hour, place in rows])


def held_out(frame, count=4, seed=0):
    """A release, and a background of `count` records moved out of it for everyone who has enough."""
    frame = frame.sample(fraction=1, shuffle=True, seed=seed)
    moved = (pl.int_range(pl.len()).over("id") < count) & (pl.len().over("id") >= 3 * count)
    return frame.filter(~moved), frame.filter(moved).with_columns(id="b" + pl.col("id"))


def key_of(background):
    return background.select(background_id="id", release_id=pl.col("id").str.slice(1)).unique()


def first_picks(links):
    return links.filter(rank=1).with_columns(right=pl.col("background_id") == "b" + pl.col("release_id"))


def finding(findings, name):
    return next(one for one in findings if one.name == name)


def run(*words):
    return CliRunner().invoke(app, [str(word) for word in words], catch_exceptions=False)


CLEAN = pl.DataFrame(
    {
        "id": [f"u{n % 3}" for n in range(24)],
        "time": [datetime(2024, 3, 10, 6, 30) + timedelta(hours=7 * n, minutes=n) for n in range(24)],
        "lat": [round(40.7 + n % 7 / 100, 4) for n in range(24)],
        "lon": [round(-74.01 + n % 5 / 100, 4) for n in range(24)],
    }
)
"""Wall-clock times on both sides of the 12th of a month."""
ZONED = CLEAN.with_columns(pl.col("time").dt.replace_time_zone("UTC"))


def records(source, ids=True, **options):
    """What was read, in a form that compares."""
    data = read(source, ReadOptions(**options))
    traces = data.traces
    who = data.ids.gather(traces.owner) if ids else [None] * traces.records
    return traces.zoned, sorted(zip(who, traces.time_s, traces.lat.round(6), traces.lon.round(6), strict=True))


def saved(folder, content, name="data.csv"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    text = content.write_csv() if isinstance(content, pl.DataFrame) else content
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return path
