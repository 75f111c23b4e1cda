"""Step 2: every query record against every record of each shortlisted candidate."""

import numpy as np

from tracerisk.kernels import Array, in_chunks, kernel, vector_kernel
from tracerisk.traces import DAY_S, HOUR_S, WEEK_S, Traces

RADII_M = (8.0, 100.0, 500.0, 2_500.0, 30_000.0, 1e12)
"""Widths of the distance kernel. The last ignores place, and so measures when someone is active."""
TIMINGS = ("any time", "hour of day", "15 minutes", "3 hours", "1 day", "20 days")
NEARNESS = len(RADII_M) * len(TIMINGS)
NEIGHBOUR = ("gap_s", "distance_m", "speed", "identical")
PAIR = ("records", "places", "span_s", "overlap_s", "apart_s", "covered_closely", "covered_roughly")

F32 = np.float32
ONE = F32(1)


def compare(shard: Traces, queries: Traces, persons: Array) -> tuple[Array, Array]:
    """Raw evidence per query record and candidate, and per query and candidate.

    Candidates from other shards get zeros, so that the shards' results add up.
    """
    positions = shard.find(persons)
    listed, inverse = np.unique(positions, return_inverse=True)
    candidates = shard.select(listed[listed >= 0])
    positions = inverse.reshape(positions.shape) - (listed[0] < 0)
    records = np.zeros((queries.records, persons.shape[1], NEARNESS + len(NEIGHBOUR)), F32)
    pairs = np.zeros((*persons.shape, len(PAIR)), F32)
    vagueness = np.zeros(queries.records, F32) if queries.precision_m is None else queries.precision_m.astype(F32) ** 2
    places = _distinct_places(candidates.offsets, candidates.xyz)
    in_chunks(
        _compare, queries.people, *_arrays(queries), vagueness, *_arrays(candidates), places, positions, records, pairs,
        least=8,
    )  # fmt: skip
    return records, pairs


def _arrays(traces: Traces) -> tuple[Array, ...]:
    day_of_week = (traces.local_s % WEEK_S / DAY_S).astype(F32)
    return traces.offsets, traces.xyz, traces.time_s, traces.until_s, day_of_week


@kernel
def _distinct_places(offsets: Array, xyz: Array) -> Array:
    """Per person: the 64 m cubes visited. A rare collision in the table does not matter to a feature."""
    seen_by, places = np.full(1 << 16, -1), np.zeros(len(offsets) - 1, F32)
    for p in range(len(places)):
        for i in range(offsets[p], offsets[p + 1]):
            x, y, z = np.int64(xyz[0, i]) >> 6, np.int64(xyz[1, i]) >> 6, np.int64(xyz[2, i]) >> 6
            cube = (x * 40_503 + y * 15_791 + z * 251) & 0xFFFF
            places[p] += seen_by[cube] != p
            seen_by[cube] = p
    return places


@kernel
def _compare(
    start: int, stop: int,
    q_offsets: Array, q_xyz: Array, q_start: Array, q_end: Array, q_day: Array, q_vagueness: Array,
    offsets: Array, xyz: Array, start_s: Array, end_s: Array, day: Array,
    places: Array, positions: Array, records: Array, pairs: Array,
) -> None:  # fmt: skip
    longest = 1
    for c in range(len(places)):
        longest = max(longest, offsets[c + 1] - offsets[c])
    scratch = np.zeros((7, longest + 16), F32)
    for q in range(start, stop):
        q_first, q_last = q_offsets[q], q_offsets[q + 1]
        for k in range(positions.shape[1]):
            c = positions[q, k]
            if c < 0:
                continue
            first, last = offsets[c], offsets[c + 1]
            scratch[6, : last - first] = 1e30
            after = first
            for i in range(q_first, q_last):
                _differences(
                    q_xyz[0, i], q_xyz[1, i], q_xyz[2, i], q_start[i], q_end[i], q_day[i], q_vagueness[i],
                    xyz, start_s, end_s, day, first, last, scratch,
                )  # fmt: skip
                _sum_kernels(scratch, last - first, records, i, k)
                while after < last and start_s[after] < q_start[i]:
                    after += 1
                least_s, its_m, speed = 1e30, 0.0, 0.0
                for j in range(max(after - 1, first), min(after + 1, last)):
                    gap_s = max(0.0, q_start[i] - end_s[j], start_s[j] - q_end[i])
                    metres = np.sqrt(scratch[0, j - first])
                    speed = max(speed, metres / (gap_s + 60))
                    if gap_s < least_s:
                        least_s, its_m = gap_s, metres
                records[i, k, NEARNESS] = least_s / 60
                records[i, k, NEARNESS + 1] = its_m / 10
                records[i, k, NEARNESS + 2] = speed
                for j in range(after, last):
                    if start_s[j] > q_start[i]:
                        break
                    if scratch[0, j - first] == 0:
                        records[i, k, NEARNESS + 3] = 1e7  # large, because its logarithm is taken
            shared_s = min(end_s[last - 1], q_end[q_last - 1]) - max(start_s[first], q_start[q_first])
            pairs[q, k, 0], pairs[q, k, 1] = last - first, places[c]
            pairs[q, k, 2] = (end_s[last - 1] - start_s[first]) / HOUR_S
            pairs[q, k, 3], pairs[q, k, 4] = max(shared_s, 0.0) / HOUR_S, max(-shared_s, 0.0) / DAY_S
            pairs[q, k, 5], pairs[q, k, 6] = _coverage(scratch, last - first)


@vector_kernel
def _differences(
    x: np.float32, y: np.float32, z: np.float32, from_s: float, to_s: float, weekday: np.float32, vagueness: np.float32,
    xyz: Array, start_s: Array, end_s: Array, day: Array, first: int, last: int, scratch: Array,
) -> None:  # fmt: skip
    """Per candidate record: squared distance, the five time weights, and the least squared distance so far."""
    for n in range(last - first):
        at, j = np.uint64(n), np.uint64(first + n)  # unsigned, so that no check for negative indexes is made
        dx, dy, dz = xyz[0, j] - x, xyz[1, j] - y, xyz[2, j] - z
        squared = max(dx * dx + dy * dy + dz * dz, vagueness)  # within a vague place, no point is nearer than another
        scratch[0, at], scratch[6, at] = squared, min(scratch[6, at], squared)
        days = abs(day[j] - weekday)
        turn = days - np.floor(days + F32(0.5))
        hour = ONE / (ONE + turn * turn * F32(144))
        scratch[1, at] = hour * hour
        gap = max(F32(from_s - end_s[j]), F32(start_s[j] - to_s), F32(0))
        scratch[2, at] = _fall(gap * F32(1 / 900))
        scratch[3, at] = _fall(gap * F32(1 / (3 * HOUR_S)))
        scratch[4, at] = _fall(gap * F32(1 / DAY_S))
        scratch[5, at] = _fall(gap * F32(1 / (20 * DAY_S)))


@vector_kernel
def _fall(x: np.float32) -> np.float32:
    # The cap keeps products of two such weights clear of denormal numbers, which are slow.
    inverse = ONE / (ONE + min(x, F32(1e7)))
    return inverse * inverse


@vector_kernel
def _sum_kernels(scratch: Array, count: int, records: Array, i: int, k: int) -> None:
    for r in range(len(RADII_M)):
        per_m2 = F32(1 / RADII_M[r] ** 2)
        habit = hour = minutes = hours = day = weeks = F32(0)
        for n in range(count):
            at = np.uint64(n)
            near = _fall(scratch[0, at] * per_m2)
            habit += near
            hour += near * scratch[1, at]
            minutes += near * scratch[2, at]
            hours += near * scratch[3, at]
            day += near * scratch[4, at]
            weeks += near * scratch[5, at]
        for t, total in enumerate((habit, hour, minutes, hours, day, weeks)):
            records[i, k, r * len(TIMINGS) + t] = total


@vector_kernel
def _coverage(scratch: Array, count: int) -> tuple[np.float32, np.float32]:
    """How many of the candidate's records lie near any of the query's: the comparison in reverse."""
    closely = roughly = F32(0)
    for n in range(count):
        closely += _fall(scratch[6, np.uint64(n)] * F32(1 / 50**2))
        roughly += _fall(scratch[6, np.uint64(n)] * F32(1 / 1_500**2))
    return closely, roughly
