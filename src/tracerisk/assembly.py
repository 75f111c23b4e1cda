"""Loose records become traces, with people in the order of a fingerprint of their records."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tracerisk.compute.draws import scramble
from tracerisk.compute.kernels import Array, frozen, in_chunks, kernel, offsets_of
from tracerisk.data.traces import Traces

ROUNDING = 0.4321
"""Near a half, but not on it: data often ends in a five, where a last digit would decide the rounding."""
GATHERED_AT_ONCE = 65_536
"""NumPy widens indexes before it uses them, which for a whole column would take as much memory again."""


def build_traces(owner: Array, *, zoned: bool = True, **columns: Array) -> tuple[Traces, Array]:
    """Sort records, given in any order, into traces. `owner` holds a small whole number per record.

    Also returns the owner of each trace. People with identical records stand in the order of their owners.
    """
    return move_into_traces({"owner": owner, **columns}, zoned)


def move_into_traces(columns: dict[str, Array], zoned: bool) -> tuple[Traces, Array]:
    """As `build_traces`. Each column is taken out of the dict as it is sorted, so that only one is ever held twice."""
    owners, fingerprint, offsets, order, time_s = _in_order(columns)
    fields: dict[str, Any] = {name: _gathered(columns.pop(name), order) for name in list(columns)}
    return Traces(offsets, np.arange(len(owners)), fingerprint, time_s, zoned=zoned, **fields), owners


def _in_order(columns: dict[str, Array]) -> tuple[Array, Array, Array, Array, Array]:
    """Per trace: its owner, fingerprint and offset. Per sorted record: its place in the columns, and its time."""
    owner = frozen(columns.pop("owner"), np.int32)
    time_s = frozen(columns.pop("time_s"))
    lat = columns["lat"] = frozen(columns["lat"])
    lon = columns["lon"] = frozen(columns["lon"])
    counts, hashes = _count_and_hash(owner, time_s, lat, lon)
    owners = np.flatnonzero(counts)
    fingerprint = fingerprints(hashes[owners])
    by_fingerprint = np.argsort(fingerprint)
    owners = owners[by_fingerprint]
    offsets = offsets_of(counts[owners])
    cursor = np.zeros(len(counts), np.int64)
    cursor[owners] = offsets[:-1]
    # NumPy asks for huge pages and Numba does not, so large arrays are made here.
    order = np.empty(len(owner), np.uint32)
    _group(owner, cursor, order)
    del owner
    sorted_s = _gathered(time_s, order)
    in_chunks(_sort_each, len(owners), offsets, order, sorted_s, lat, lon, least=256)
    return owners, fingerprint[by_fingerprint], offsets, order, sorted_s


def _gathered(values: Array, order: Array) -> Array:
    gathered = np.empty(len(order), values.dtype)

    def gather(start: int, stop: int) -> None:
        values.take(order[start:stop], out=gathered[start:stop], mode="clip")  # any other mode copies `out`

    in_chunks(gather, len(order), least=GATHERED_AT_ONCE)
    return gathered


def in_time_order(traces: Traces) -> Traces:
    """After times or places were changed. People keep their numbers."""
    rebuilt, owners = build_traces(traces.owner, zoned=traces.zoned, **traces.columns())
    return replace(rebuilt, person=traces.person[owners])


def join_traces(parts: Sequence[Traces]) -> Traces:
    """Put different people together, in fingerprint order."""
    if len(parts) == 1:
        return parts[0]
    parts = with_same_fields(parts)
    names = ("person", "fingerprint", *parts[0].columns())
    fields: dict[str, Any] = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
    joined = replace(parts[0], offsets=offsets_of(np.concatenate([part.counts for part in parts])), **fields)
    return joined.select(np.argsort(joined.fingerprint, kind="stable"))


def with_same_fields(parts: Sequence[Traces]) -> Sequence[Traces]:
    """Only the parts with dense tracks have stays and gaps."""
    if any(part.end_s is not None for part in parts):
        parts = [replace(part, end_s=part.until_s) for part in parts]
    if any(part.gap_s is not None for part in parts):
        zeros = (np.zeros(part.records, np.float32) for part in parts)
        parts = [
            replace(part, gap_s=own, silence_s=own) if part.gap_s is None else part
            for part, own in zip(parts, zeros, strict=True)
        ]
    return parts


def content_hashes(traces: Traces) -> Array:
    """Per person: equal for people with the same records."""
    columns = (frozen(values) for values in (traces.time_s, traces.lat, traces.lon))
    return _count_and_hash(frozen(traces.owner, np.int32), *columns)[1]


def fingerprints(hashes: Array) -> Array:
    """Tell people with identical records apart, so that they get independent draws."""
    order = np.argsort(hashes, kind="stable")
    ordered = hashes[order]
    repeat = np.empty(len(hashes), np.uint64)
    repeat[order] = np.arange(len(hashes)) - np.searchsorted(ordered, ordered)
    return scramble(hashes + repeat)


@kernel
def _count_and_hash(owner: Array, time_s: Array, lat: Array, lon: Array) -> tuple[Array, Array]:
    size = 0
    for who in owner:
        size = max(size, who + 1)
    counts, hashes = np.zeros(size, np.int64), np.zeros(size, np.uint64)
    for i in range(len(owner)):
        mixed = np.uint64(0x9E3779B97F4A7C15)
        # Rounded, because formats differ in their last digits.
        for value in (time_s[i] * 1e3, lat[i] * 1e7, lon[i] * 1e7):
            mixed = (mixed ^ np.uint64(np.int64(np.floor(value + ROUNDING)))) * np.uint64(0xBF58476D1CE4E5B9)
            mixed ^= mixed >> np.uint64(29)
        counts[owner[i]] += 1
        hashes[owner[i]] += mixed
    return counts, hashes


@kernel
def _group(owner: Array, cursor: Array, order: Array) -> None:
    for i in range(len(owner)):
        at = cursor[owner[i]]
        order[at] = i
        cursor[owner[i]] = at + 1


@kernel
def _sort_each(start: int, stop: int, offsets: Array, order: Array, time_s: Array, lat: Array, lon: Array) -> None:
    """Shell sort by time, latitude and longitude: in place, and one pass where a trace is already sorted."""
    for p in range(start, stop):
        first, last = offsets[p], offsets[p + 1]
        step = 1
        for i in range(first + 1, last):
            if time_s[i] < time_s[i - 1] or (i >= first + 32 and time_s[i] == time_s[i - 32]):
                while step < (last - first) // 9:
                    step = 3 * step + 1
                break
        while step:
            for i in range(first + step, last):
                when = time_s[i]
                record = order[i]
                at = i
                while at - step >= first and time_s[at - step] >= when:
                    other = order[at - step]
                    if time_s[at - step] == when and (
                        lat[other] < lat[record] or (lat[other] == lat[record] and lon[other] <= lon[record])
                    ):
                        break
                    time_s[at] = time_s[at - step]
                    order[at] = other
                    at -= step
                time_s[at], order[at] = when, record
            step //= 3
