"""`tracerisk inspect`."""

from typing import Unpack

from tracerisk.api.inputs import read_release
from tracerisk.compute.cluster import Scheduler, cluster_at
from tracerisk.io.capacity import INSPECT
from tracerisk.io.inspection import Inspection, inspection_of
from tracerisk.io.options import Readable, Reading, ReadOptions


def inspect(data: Readable, *, scheduler: Scheduler | None = None, **reading: Unpack[Reading]) -> Inspection:
    """What tracerisk reads in a file: the columns it chose, the time span, the extent, and what it excluded."""
    options = ReadOptions(**reading)
    with cluster_at(scheduler) as cluster:
        return inspection_of(read_release(data, options, INSPECT, cluster))
