"""Simulated CSV rows become validated traces, beside a bare Polars read with dates parsed and a sort."""

import argparse
import tempfile
from pathlib import Path

import polars as pl
from common import header, row, run_command, timed

from tracerisk.io.options import ReadOptions
from tracerisk.io.reader import read
from tracerisk.simulate import City, simulate_checkins

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--people", type=int, default=100_000, help="with about 100 rows each")
frame = simulate_checkins(City.build(parser.parse_args().people), 100)
FLEET_FILES = 10_348
ISO = "%Y-%m-%dT%H:%M:%SZ"
LAYOUTS = {
    "ISO times, by person": lambda path: frame.write_csv(path, datetime_format=ISO),
    "ISO times, shuffled": lambda path: frame.sample(fraction=1, shuffle=True).write_csv(path, datetime_format=ISO),
    "Day-first times, by person": lambda path: frame.write_csv(path, datetime_format="%d/%m/%Y %H:%M:%S"),
}

header(f"{len(frame):,} rows", "Polars, s", "tracerisk, s", "Ratio", "`inspect` command, s")
with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "records.csv")
    for name, write in LAYOUTS.items():
        write(path)
        _, bare = timed(lambda: pl.read_csv(path, try_parse_dates=True).sort("id", "time").height, 3)
        _, ours = timed(lambda: read(path).traces.records, 3)
        row(name, f"{bare:.2f}", f"{ours:.2f}", f"{ours / bare:.2f}", f"{run_command('inspect', path)[0]:.1f}")

    # A fleet as T-Drive publishes it: a file per vehicle, without a header.
    fleet = Path(folder, "fleet")
    fleet.mkdir()
    for (number,), own in frame.group_by(pl.col("id").hash() % FLEET_FILES):
        own.write_csv(fleet / f"{number}.txt", include_header=False, datetime_format="%Y-%m-%d %H:%M:%S")
    schema = {"id": pl.String, "time": pl.Datetime, "lat": pl.Float64, "lon": pl.Float64}
    scan = pl.scan_csv(fleet / "*.txt", has_header=False, schema=schema)
    columns = {name: str(number) for number, name in enumerate(schema, 1)}
    _, bare = timed(lambda: scan.sort("id", "time").collect().height, 2)
    _, ours = timed(lambda: read(fleet, ReadOptions(**columns)).traces.records, 2)
    command, _ = run_command("inspect", fleet, *(f"--{name}={number}" for name, number in columns.items()))
    row(f"{FLEET_FILES:,} files without headers", f"{bare:.2f}", f"{ours:.2f}", f"{ours / bare:.2f}", f"{command:.1f}")
