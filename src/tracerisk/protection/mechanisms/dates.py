"""What the mechanisms that change dates share."""

from dataclasses import replace

import numpy as np

from tracerisk.compute.index import factorize
from tracerisk.compute.kernels import Array
from tracerisk.data.traces import DAY_S, Traces
from tracerisk.io.values.zones import utc_offsets_s, with_local_time
from tracerisk.protection.changed_records import ChangedRecords


def trip_starts(traces: Traces) -> Array:
    """Per record: its trip's start, or else itself."""
    if traces.trip is None or traces.arrival is None:
        return np.arange(traces.records)
    trip, leading = factorize(traces.owner, traces.trip)
    departures = np.flatnonzero(~traces.arrival)
    leading[trip[departures]] = departures
    starts: Array = leading[trip]
    return starts


def moved_by_days(traces: Traces, days: Array, timezone: str | None) -> Traces:
    """The clock stays as it was. Otherwise an hour's difference would tell whether the true date was in summer."""
    if not traces.records:
        return traces
    wall_s = with_local_time(traces, timezone).local_s + days * DAY_S
    if not traces.zoned:
        return traces.shifted(days * float(DAY_S))
    moved = traces.shifted(
        wall_s - utc_offsets_s(wall_s, traces.lat, traces.lon, timezone, zoned=False) - traces.time_s
    )
    return moved if traces.utc_offset_s is None else with_local_time(moved, timezone)


def with_times_of(records: ChangedRecords, moved: Traces) -> ChangedRecords:
    """A trip's end that has no place moves along with its other end."""
    placeless_s = records.placeless_s
    if placeless_s is not None:
        placeless_s = placeless_s.copy()
        placeless_s[moved.row] += moved.time_s - records.after.time_s
    return replace(records, after=moved, placeless_s=placeless_s)
