"""Inverted indexes from keys to people, built for the keys that the queries have and no others.

Leaving out every other key makes the cost one pass over the release, and the memory follow the queries.
"""

from dataclasses import dataclass

import numpy as np

from tracerisk.kernels import Array, in_chunks, kernel, offsets_of
from tracerisk.linkage.shortlist import Shortlists, offer
from tracerisk.traces import Traces


@dataclass(frozen=True)
class Visitors:
    """Who has which of the wanted keys, and how often: one entry per person and key, in person order."""

    slot: Array
    """The key's place among the wanted keys."""
    position: Array
    count: Array

    @classmethod
    def of(cls, offsets: Array, keys: Array, wanted: Array) -> "Visitors":
        """`keys` has one hashed key per record; `wanted` has no repeats."""
        return cls(*_visitors(offsets, keys, wanted))


@kernel
def _visitors(offsets: Array, keys: Array, wanted: Array) -> tuple[Array, Array, Array]:
    bits = 10
    while 1 << bits < 4 * len(wanted):
        bits += 1
    shift, mask = np.uint64(64 - bits), (1 << bits) - 1
    table = np.full(1 << bits, -1, np.int32)
    for s in range(len(wanted)):
        at = np.int64(wanted[s] >> shift)
        while table[at] >= 0:
            at = (at + 1) & mask
        table[at] = s
    slot, position, count = np.empty((3, len(keys)), np.int32)
    latest = np.full(len(wanted), -1, np.int64)
    size = 0
    for p in range(len(offsets) - 1):
        first = size
        for key in keys[offsets[p] : offsets[p + 1]]:
            at = np.int64(key >> shift)
            while table[at] >= 0 and wanted[table[at]] != key:
                at = (at + 1) & mask
            s = table[at]
            if s < 0:
                continue
            if latest[s] < first:
                latest[s], slot[size], position[size], count[size] = size, s, p, 0
                size += 1
            count[latest[s]] += 1
    return slot[:size], position[:size], count[:size]


@dataclass(frozen=True)
class Postings:
    """A sparse matrix by rows: the entries of row `r` are `offsets[r]:offsets[r + 1]`."""

    offsets: Array
    column: Array
    weight: Array

    @classmethod
    def of(cls, rows: int, row: Array, column: Array, weight: Array) -> "Postings":
        offsets = offsets_of(np.bincount(row, minlength=rows))
        entries = (row.astype(np.int32, copy=False), column.astype(np.int32, copy=False))
        return cls(offsets, *_by_row(offsets, *entries, weight.astype(np.float32, copy=False)))

    @classmethod
    def stack(cls, parts: list["Postings"]) -> "Postings":
        return cls(
            offsets_of(np.concatenate([np.diff(part.offsets) for part in parts])),
            np.concatenate([part.column for part in parts]),
            np.concatenate([part.weight for part in parts]),
        )


@kernel
def _by_row(offsets: Array, row: Array, column: Array, weight: Array) -> tuple[Array, Array]:
    cursor, columns, weights = offsets.copy(), np.empty_like(column), np.empty_like(weight)
    for i in range(len(row)):
        at = cursor[row[i]]
        columns[at], weights[at], cursor[row[i]] = column[i], weight[i], at + 1
    return columns, weights


def best_products(shard: Traces, queries: Postings, index: Postings, top: int) -> Shortlists:
    """The largest entries of `queries` (by slots) times `index` (slots by people); weights are positive."""
    count = len(queries.offsets) - 1
    positions, scores = np.full((count, top), -1), np.zeros((count, top))
    in_chunks(
        _best_products, count, queries.offsets, queries.column, queries.weight,
        index.offsets, index.column, index.weight, shard.people, positions, scores, least=16,
    )  # fmt: skip
    return Shortlists.in_shard(shard, positions, scores)


@kernel
def _best_products(
    start: int, stop: int, query_offsets: Array, slots: Array, query_weight: Array,
    offsets: Array, position: Array, weight: Array, people: int, positions: Array, scores: Array,
) -> None:  # fmt: skip
    total, touched = np.zeros(people, np.float32), np.empty(people + 1, np.int32)
    for q in range(start, stop):
        size = 0
        for entry in range(query_offsets[q], query_offsets[q + 1]):
            factor, first, last = query_weight[entry], offsets[slots[entry]], offsets[slots[entry] + 1]
            who, how_much = position[first:last], weight[first:last]
            for i in range(len(who)):
                p = np.uint32(who[i])
                touched[np.uint32(size)] = p
                size += total[p] == 0
                total[p] += factor * how_much[i]
        best_positions, best_scores = positions[q], scores[q]
        for p in touched[:size]:
            if total[p] >= best_scores[-1]:
                offer(best_positions, best_scores, np.int64(p), np.float64(total[p]))
            total[p] = 0
