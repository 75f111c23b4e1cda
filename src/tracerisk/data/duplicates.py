"""Ids that hold the same records, as when one device was exported under two accounts."""

import numpy as np

from tracerisk.assembly import content_hashes
from tracerisk.compute.distinct import distinct
from tracerisk.compute.draws import hashed, scramble
from tracerisk.compute.index import Visitors, factorize, slots_among
from tracerisk.compute.kernels import Array, kernel, offsets_of, ranges
from tracerisk.data.shards import Shards
from tracerisk.data.traces import Traces

SKETCH = 16
"""So many of each id's records are looked for under other ids. They tell an overlap of 30% from one of 70%."""
LEAST_RECORDS = 8
"""Companions share a few records too, so a shorter trace is a duplicate only if it is the same throughout."""
ROUND_S = 300
"""A time on a multiple of five minutes was most likely rounded."""
MOST_HOLDERS = 100
MOST_HOLDERS_IF_ROUND = 4
"""Strangers share records whose times were rounded, so one that many ids hold shows nothing."""


def same_person(release: Shards) -> Array:
    """Per person number: equal for ids with the same records, or where one holds most of the other's."""
    persons, hashes = (np.concatenate(part) for part in zip(*release.map(_hashes), strict=True))
    kind, first = factorize(hashes)
    left, right = np.hstack([[persons, persons[first][kind]], _mostly_shared(release)])
    group = np.arange(persons.max() + 1)
    while np.any(group[left] != group[right]):
        least = np.minimum(group[left], group[right])
        np.minimum.at(group, left, least)
        np.minimum.at(group, right, least)
    return group


def duplicate_ids(group: Array) -> int:
    """How many more ids there are than people."""
    return int(np.sum(group != np.arange(len(group))))


def record_hashes(traces: Traces) -> Array:
    return hashed([traces.time_s + 0.0, traces.lat + 0.0, traces.lon + 0.0])  # minus zero becomes zero


def has_precise_time(traces: Traces) -> Array:
    precise: Array = np.rint(traces.time_s / ROUND_S) * ROUND_S != traces.time_s
    return precise


def _hashes(shard: Traces) -> tuple[Array, Array]:
    return shard.person, content_hashes(shard)


def _mostly_shared(release: Shards) -> Array:
    """Two rows of person numbers: the second holds over half of the first's sketch."""
    asker, keys, precise = (np.concatenate(part) for part in zip(*release.map(_sketches), strict=True))
    # Sorted keys are merged with each shard's. A hash table of so many would miss the cache at every record.
    wanted = distinct(keys)
    crowd = release.sum(_count_holders, wanted)
    shared = (crowd > 1) & (crowd <= MOST_HOLDERS)
    wanted, crowd = wanted[shared], crowd[shared].astype(np.int64)
    slot = slots_among(keys, wanted)
    telling = slot >= 0
    telling[telling] = precise[telling] | (crowd[slot[telling]] <= MOST_HOLDERS_IF_ROUND)
    if not telling.any():
        return np.zeros((2, 0), np.int64)
    used, slot = np.unique(slot[telling], return_inverse=True)
    held_slot, holder = np.hstack(release.map(_holders, wanted[used]))
    holder = holder[np.argsort(held_slot)]
    counts = crowd[used][slot]
    pairs = np.array([np.repeat(asker[telling], counts), holder[ranges(offsets_of(crowd[used])[slot], counts)]])
    pair, first = factorize(*pairs)
    pairs = pairs[:, first]
    return pairs[:, 2 * np.bincount(pair) > np.bincount(asker)[pairs[0]]]


def _sketches(shard: Traces) -> tuple[Array, Array, Array]:
    keys = record_hashes(shard)
    lowest = _lowest_distinct(shard.offsets, scramble(keys))  # low keys themselves would crowd a hash table
    lowest = lowest[lowest[:, LEAST_RECORDS - 1] >= 0]
    records = lowest[lowest >= 0]
    return shard.spread(shard.person.astype(np.int32))[records], keys[records], has_precise_time(shard)[records]


@kernel
def _lowest_distinct(offsets: Array, keys: Array) -> Array:
    """Per person: the records with the lowest keys, which are a random sample. -1 where there are too few."""
    lowest = np.full((len(offsets) - 1, SKETCH), -1)
    for p in range(len(lowest)):
        own = lowest[p]
        size = 0
        for i in range(offsets[p], offsets[p + 1]):
            at = size
            while at and keys[i] < keys[own[at - 1]]:
                at -= 1
            if at == SKETCH or (at and keys[i] == keys[own[at - 1]]):
                continue
            size = min(size + 1, SKETCH)
            for later in range(size - 1, at, -1):
                own[later] = own[later - 1]
            own[at] = i
    return lowest


def _holders(shard: Traces, wanted: Array) -> Array:
    found = Visitors.of(shard.offsets, record_hashes(shard), wanted)
    return np.array([found.slot, shard.person[found.position]])


def _count_holders(shard: Traces, wanted: Array) -> Array:
    keys = record_hashes(shard)
    is_new = np.append(True, keys[1:] != keys[:-1])  # a person's equal records stand together
    is_new[shard.offsets[:-1]] = True
    counts = np.zeros(len(wanted), np.int32)
    _count_among(np.sort(keys[is_new]), wanted, counts)
    return counts


@kernel
def _count_among(keys: Array, wanted: Array, counts: Array) -> None:
    """Both are sorted."""
    at = 0
    for key in keys:
        while at < len(wanted) and wanted[at] < key:
            at += 1
        if at < len(wanted):
            counts[at] += wanted[at] == key
