"""What the benchmarks share: where the data is, timing, and tables in Markdown."""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path


def arguments(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"), help="the data folder")
    return parser


def run_command(*words, env=None):
    """Seconds and peak memory in GB of one `tracerisk` command, start-up included."""
    command = [Path(sys.executable).with_name("tracerisk"), *map(str, words)]
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, env=env)
    with process.stderr:
        errors = process.stderr.read()
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(errors.decode())
    return time.perf_counter() - start, usage.ru_maxrss / 1e6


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
