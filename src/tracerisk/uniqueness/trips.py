"""Trips as items: an origin, a destination and the time bin of the start."""

from collections.abc import Iterator, Sequence

import numpy as np

from tracerisk.grids import Cell, TimeBin, label_keys
from tracerisk.index import number
from tracerisk.kernels import Array
from tracerisk.traces import Traces


def trip_routes(traces: Traces, cell: Cell) -> tuple[Array, Array, Array]:
    """Per trip, in person order: its first record, the record of its start, and a number for its two ends.

    An end that is missing counts as a place of its own.
    """
    assert traces.trip is not None and traces.arrival is not None
    trip, first = number(traces.trip)
    ends = np.full((2, len(first)), -1)
    ends[traces.arrival.astype(np.int64), trip] = np.arange(traces.records)
    origin, destination = np.append(number(*cell.keys(traces.lat, traces.lon))[0], -1)[ends]
    route, _ = number(origin, destination, *(key[first] for key in label_keys(traces)))
    return first, np.where(ends[0] >= 0, ends[0], ends[1]), route


def unique_trips(traces: Traces, cell: Cell, bins: Sequence[TimeBin]) -> Iterator[Array]:
    """For each time bin, per trip: whether no other trip is like it."""
    _, start, route = trip_routes(traces, cell)
    for time_bin in bins:
        kind, _ = number(route, *(key[start] for key in time_bin.keys(traces)))
        yield np.bincount(kind)[kind] == 1
