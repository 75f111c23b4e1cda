"""Time and peak memory by size and by shape of a simulated release, from Parquet."""

import argparse
import tempfile
from pathlib import Path

from common import header, row, run_command
from crowds import SHAPES, crowd, held_out, pairs

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--sizes", type=int, nargs="*", default=[10_000, 100_000, 1_000_000])
parser.add_argument("--shapes", type=int, default=100_000, help="the size of the awkward shapes; 0 for none")
options = parser.parse_args()


def cell(*words):
    seconds, memory = run_command(*words)
    return f"{seconds:.0f} s, {memory:.1f} GB" if seconds >= 9.5 else f"{seconds:.1f} s, {memory:.1f} GB"


def measure(make, people, everyone):
    release, few, rest, many = (folder / f"{name}.parquet" for name in ("release", "few", "rest", "many"))
    frame = make(people)
    for path, part in zip((release, few), held_out(frame, 53), strict=True):
        part.write_parquet(path)
    for path, part in zip((rest, many), held_out(frame, people) if everyone else (), strict=False):
        part.write_parquet(path)
    del frame, part
    table = ("--out", folder / "out.parquet")
    return (
        cell("link", release, few, *table),
        cell("link", rest, many, *table) if everyone else "",
        cell("audit", release, *(["--known", 2] if make is pairs else []), "--out", folder / "audit"),
        cell("unique", release, *table),
        cell("protect", release, "--grid", "1km", "--time", "1h", *table),
    )


with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    measure(crowd, 500, everyone=False)  # so that no figure includes compiling
    header("Release", "`link`, 53 people", "`link`, everyone", "`audit`", "`unique`", "`protect`")
    for people in options.sizes:
        row(f"{people:,} people", *measure(crowd, people + 53, everyone=people <= 100_000))
    for label, make in SHAPES.items() if options.shapes else ():
        row(label, *measure(make, options.shapes, everyone=False))
