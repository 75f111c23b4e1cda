"""Murakami's protocol on both New York sets: known profiles are ranked for each anonymous trace."""

from datetime import timedelta
from pathlib import Path

import polars as pl
from common import arguments, header, row

import tracerisk

PEOPLE, SIDE = 164, 20


def traces(frame):
    """Per person, one training trace (0) and nine later test traces (1 to 9) of ten locations each."""
    rows = []
    for (person,), records in frame.sort("id", "time").group_by("id", maintain_order=True):
        kept = []
        for time, lat, lon in records.select("time", "lat", "lon").iter_rows():
            wait = timedelta(days=30) if len(kept) == 10 else timedelta(minutes=30)
            if len(kept) < 100 and (not kept or time - kept[-1][0] > wait):
                kept.append((time, lat, lon))
        rows += [(person, n // 10, n % 10, *record) for n, record in enumerate(kept) if len(kept) == 100]
    table = pl.DataFrame(rows, ["person", "trace", "step", "time", "lat", "lon"], orient="row")
    people = table["person"].unique().sort()
    return table.filter(pl.col("person").is_in(people.sample(min(PEOPLE, len(people)), seed=0).implode()))


def gridded(axis):
    low, width = pl.col(axis).min(), (pl.col(axis).max() - pl.col(axis).min()) / SIDE
    return low + (((pl.col(axis) - low) / width).floor().clip(0, SIDE - 1) + 0.5) * width


parser = arguments(__doc__)
parser.add_argument("--out", type=Path, help="a folder for each setting's curve against guessing")
options = parser.parse_args()
header("Data", "People", "Known, anonymous locations", "Attack", "First", "Within a third", "Guessing first")
for name in ("gowalla-nyc", "foursquare-nyc"):
    table = traces(pl.read_csv(options.data / "checkins" / f"{name}.csv.gz", try_parse_dates=True))
    table = table.with_columns(gridded("lat"), gridded("lon"), id=pl.format("{}-{}", "person", "trace"))
    for known, anonymous in ((10, 10), (1, 10), (1, 1)):
        profiles = table.filter(pl.col("trace") == 0, pl.col("step") < known)
        tests = table.filter(pl.col("trace") > 0, pl.col("step") < anonymous)
        key = tests.select(background_id="id", release_id=pl.format("{}-0", "person"))
        attacks = ["multiscale", "nmf-js", "wyci", *(["tensor-markov", "markov"] if known > 1 else [])]
        out = options.out and options.out / f"{name}-{known}-{anonymous}"
        result = tracerisk.benchmark(
            profiles, tests, key, attacks=attacks, cell="exact", several_ids=True, id="id", out=out
        )
        people = result.candidates
        for entry in result.entries:
            rates = (entry.curve[0], entry.curve[round(people / 3) - 1], 1 / people)
            row(name, people, f"{known}, {anonymous}", entry.attack, *(f"{rate:.3f}" for rate in rates))
