"""Homes and workplaces as the places where records are densest. Unlike stays, these survive noise and coarse times."""

import numpy as np

from tracerisk.compute.kernels import Array, in_chunks, kernel
from tracerisk.data.geo import distance_m, from_space
from tracerisk.data.stays import PAUSE_S
from tracerisk.data.traces import DAY_S, HOUR_S, Traces
from tracerisk.inference.anchors import LEAST_COMMUTE_M, PLACE_RADIUS_M, Anchors

MOST_RECORDS = 2_000
"""Of one person. Their mean is within 30 m under a kilometre of noise."""
MOST_SEEDS = 100
"""A place with a few percent of the records then has one."""
SHIFTS = 12
"""Each moves the estimate less, and the last by far less than a block."""
REACH = 2.0
"""In mean distances of the blur, which moves nine of ten records less far."""
NIGHT_H = (21, 7)
OFFICE_H = (10, 16)
"""Narrow, so that few people are elsewhere for much of either."""


def by_records(traces: Traces, blur_m: float) -> Anchors:
    """Home has the most records, and the workplace the most elsewhere."""
    everything = np.ones(traces.records, bool)
    return _anchors(traces, everything, everything, blur_m)


def by_hours(traces: Traces, blur_m: float) -> Anchors:
    """Home has the most records at night, and the workplace the most in the office hours of weekdays."""
    hour = traces.local_s / HOUR_S % 24
    office = (hour >= OFFICE_H[0]) & (hour < OFFICE_H[1]) & ~_weekend(traces)
    return _anchors(traces, (hour >= NIGHT_H[0]) | (hour < NIGHT_H[1]), office, blur_m)


def by_weekdays(traces: Traces, blur_m: float) -> Anchors:
    """For times that are only dates: home has the most records at weekends."""
    return _anchors(traces, _weekend(traces), ~_weekend(traces), blur_m)


def by_day_ends(traces: Traces, blur_m: float) -> Anchors:
    """Home is where days begin and end, and the workplace is where recordings pause in between."""
    day = np.floor(traces.local_s / DAY_S)
    new_day = np.diff(day, prepend=np.nan) != 0
    new_day[traces.offsets[:-1]] = True
    resumed = (np.diff(traces.time_s, prepend=-np.inf) > PAUSE_S) & ~new_day
    return _anchors(traces, new_day | np.roll(new_day, -1), resumed | np.roll(resumed, -1), blur_m)


def by_first_fix(traces: Traces, blur_m: float) -> Anchors:
    """Home is where days begin."""
    new_day = np.diff(np.floor(traces.local_s / DAY_S), prepend=np.nan) != 0
    new_day[traces.offsets[:-1]] = True
    return _anchors(traces, new_day, ~new_day, blur_m)


FINDERS = (by_records, by_hours, by_weekdays, by_day_ends, by_first_fix)


def _weekend(traces: Traces) -> Array:
    weekend: Array = (np.floor(traces.local_s / DAY_S) + 3) % 7 >= 5  # 1970 began on a Thursday
    return weekend


def _anchors(traces: Traces, at_home: Array, at_work: Array, blur_m: float) -> Anchors:
    home_lat, home_lon = _densest(traces, at_home, blur_m)
    from_home_m = distance_m(traces.lat, traces.lon, traces.spread(home_lat), traces.spread(home_lon))
    near_home = from_home_m <= max(LEAST_COMMUTE_M, REACH * blur_m)
    return Anchors(home_lat, home_lon, *_densest(traces, at_work & ~near_home, blur_m))


def _densest(traces: Traces, counted: Array, blur_m: float) -> tuple[Array, Array]:
    """Per person; NaN for those without a counted record."""
    records = np.flatnonzero(counted)
    offsets = np.searchsorted(records, traces.offsets)
    points = np.full((traces.people, 3), np.nan)
    reach_m = max(PLACE_RADIUS_M, REACH * blur_m)
    in_chunks(_modes, traces.people, offsets, records, traces.xyz, reach_m, points, least=8)
    return from_space(*points.T)


@kernel
def _modes(start: int, stop: int, offsets: Array, records: Array, xyz: Array, reach_m: float, points: Array) -> None:
    """From the record with the most neighbours, a mean shift whose weights make it nearly a median."""
    own = np.empty((MOST_RECORDS, 3))
    for p in range(start, stop):
        count = offsets[p + 1] - offsets[p]
        size = min(count, MOST_RECORDS)
        for n in range(size):
            for axis in range(3):
                own[n, axis] = xyz[axis, records[offsets[p] + n * count // size]]
        most = 0.0
        for seed in range(0, size, size // MOST_SEEDS + 1):
            weight, x, y, z = _shifted(own, size, own[seed, 0], own[seed, 1], own[seed, 2], reach_m)
            if weight > most:
                most, points[p, 0], points[p, 1], points[p, 2] = weight, x, y, z
        for _ in range(SHIFTS if size else 0):
            _, x, y, z = _shifted(own, size, points[p, 0], points[p, 1], points[p, 2], reach_m)
            points[p, 0], points[p, 1], points[p, 2] = x, y, z


@kernel
def _shifted(own: Array, size: int, x: float, y: float, z: float, reach_m: float) -> tuple[float, float, float, float]:
    """The weight of the records within reach of a point, and their weighted mean."""
    total = sum_x = sum_y = sum_z = 0.0
    for n in range(size):
        apart_m2 = (own[n, 0] - x) ** 2 + (own[n, 1] - y) ** 2 + (own[n, 2] - z) ** 2
        if apart_m2 <= reach_m**2:
            weight = 1 / np.sqrt(apart_m2 + (reach_m / 4) ** 2)  # the second term keeps one record from pinning it
            total += weight
            sum_x += weight * own[n, 0]
            sum_y += weight * own[n, 1]
            sum_z += weight * own[n, 2]
    return (total, sum_x / total, sum_y / total, sum_z / total) if total else (0.0, x, y, z)
