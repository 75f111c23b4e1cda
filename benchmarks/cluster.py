"""`link` on local worker processes: how each one's memory follows its share of the release."""

import argparse
import os
import tempfile
from pathlib import Path
from unittest.mock import patch

from common import header, row, timed
from crowds import crowd, held_out

import tracerisk
from tracerisk.compute.cluster.local import local_client

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--people", type=int, default=400_000)
options = parser.parse_args()


def peak_gb():
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1e6


header("People", "Workers", "Memory allowed, GB", "Seconds", "Peak per worker, GB", "Same links as one process")
for people, runs in ((options.people // 4, [(2, "")]), (options.people, [(1, ""), (2, ""), (4, ""), (1, "4")])):
    with tempfile.TemporaryDirectory() as folder:
        release, background = held_out(crowd(people), 53)
        release.with_columns(month=release["time"].dt.month()).write_parquet(folder, partition_by="month")
        del release
        expected = tracerisk.link(folder, background)
        for workers, allowed in runs:
            with patch.dict(os.environ, TRACERISK_MEMORY_GB=allowed), local_client(workers) as client:
                links, seconds = timed(lambda: tracerisk.link(folder, background, scheduler=client))  # noqa: B023
                peaks = ", ".join(f"{peak:.1f}" for peak in client.run(peak_gb).values())
            row(f"{people:,}", workers, allowed, f"{seconds:.0f}", peaks, "yes" if links.equals(expected) else "no")
