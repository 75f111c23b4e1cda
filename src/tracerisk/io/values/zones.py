"""Local time, from a named zone or from each record's place."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl
lazy from tzfpy import get_tz

from tracerisk.compute.distinct import distinct_with_inverse
from tracerisk.compute.kernels import Array
from tracerisk.data.traces import HOUR_S, Traces

ZONE_CELLS_PER_DEGREE = 50
"""Zones are looked up once per cell of about 2 km."""
STEP_S = 900
"""Clocks change on a quarter hour, so offsets are worked out once per quarter hour."""


def zone_at(lat: float, lon: float) -> str:
    return get_tz(lon, lat) or "UTC"


def with_local_time(traces: Traces, zone: str | None) -> Traces:
    """Wall-clock times are local already."""
    if not traces.zoned or not traces.records:
        return traces
    return replace(traces, utc_offset_s=utc_offsets_s(traces.time_s, traces.lat, traces.lon, zone, zoned=True))


def utc_offsets_s(time_s: Array, lat: Array, lon: Array, zone: str | None, *, zoned: bool) -> Array:
    """Local time minus UTC per record. `time_s` is in UTC if `zoned`, otherwise on the wall clock.

    An hour that happens twice is taken as its first, and one that is skipped as the hour after.
    """
    offsets = np.empty(len(time_s), np.int32)
    for name, records in [(zone, slice(None))] if zone else _zones(lat, lon):
        steps, which = distinct_with_inverse(np.floor(time_s[records] * (1 / STEP_S)).astype(np.int64))
        offsets[records] = _offsets_s(steps * STEP_S, name, zoned)[which]
    return offsets


def _offsets_s(seconds: Array, zone: str, zoned: bool) -> Array:
    clock = pl.Series(seconds * 1_000).cast(pl.Datetime("ms"))
    if zoned:
        local = clock.dt.replace_time_zone("UTC").dt.convert_time_zone(zone).dt.replace_time_zone(None)
        return (local - clock).dt.total_seconds().to_numpy()
    offsets = []
    for moment in (clock, clock.dt.offset_by(f"-{2 * HOUR_S}s"), clock.dt.offset_by("-2d")):
        instant = moment.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
        offsets.append(moment.dt.epoch("s") - instant.dt.epoch("s"))
    return pl.select(pl.coalesce(offsets)).to_series().to_numpy()


def _zones(lat: Array, lon: Array) -> Iterator[tuple[str, Array | slice]]:
    per_degree = ZONE_CELLS_PER_DEGREE
    row = ((lat + 90) * per_degree).astype(np.int32)
    column = ((lon + 180) * per_degree).astype(np.int32)
    west = int(column.min())
    width = int(np.ptp(column)) + 1
    cells, which = distinct_with_inverse(row * width + (column - west))
    centres = (
        np.minimum((cells // width + 0.5) / per_degree - 90, 90),
        np.minimum((cells % width + west + 0.5) / per_degree - 180, 180),
    )
    names, zone = np.unique(
        [zone_at(*centre) for centre in zip(*(c.tolist() for c in centres), strict=True)], return_inverse=True
    )
    if len(names) == 1:
        yield str(names[0]), slice(None)
        return
    per_record = zone.astype(np.int16)[which]
    groups = np.split(np.argsort(per_record, kind="stable"), np.bincount(per_record).cumsum()[:-1])
    yield from zip(names.tolist(), groups, strict=True)
