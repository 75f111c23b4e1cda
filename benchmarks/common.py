"""What the benchmarks share: where the data is, timing, and tables in Markdown."""

import argparse
import subprocess
import sys
import time
from pathlib import Path


def arguments(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"), help="the data folder")
    return parser


MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6)
"""


def run_command(*words, env=None):
    """Seconds and peak memory in GB of one `tracerisk` command, start-up included."""
    # A small process in between, because a child starts with its parent's peak memory.
    command = [sys.executable, "-c", MEASURE, Path(sys.executable).with_name("tracerisk"), *map(str, words)]
    result = subprocess.run(command, capture_output=True, text=True, env=env, check=False)
    if result.returncode:
        sys.exit(result.stderr)
    return tuple(map(float, result.stdout.split()))


def timed(work, repeats=1):
    """The result, and the least seconds over the repeats."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return result, min(seconds)


def header(*names):
    row(*names)
    row(*["---"] * len(names))


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


RELEASES = {
    "gowalla-nyc": ("checkins/gowalla-nyc.csv.gz", {"timezone": "America/New_York"}),
    "foursquare-nyc": ("checkins/foursquare-nyc.csv.gz", {"timezone": "America/New_York"}),
    "santiago-train": ("trips/santiago-train.csv.gz", {"timezone": "America/Santiago"}),
    "guadalajara-bikes": ("trips/guadalajara-bikes.csv.gz", {"cell_m": 500}),
}
"""Each data set's file, and the options of the scorer for it."""
