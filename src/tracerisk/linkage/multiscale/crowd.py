"""How crowded each key of the queries is in the release."""

import numpy as np

from tracerisk.compute.kernels import Array, in_chunks, kernel
from tracerisk.data.traces import Traces
from tracerisk.linkage.multiscale.keys import LATTICES
from tracerisk.linkage.multiscale.lookup import KeyTable, Points, blocks_of, points_of, tally_keys

FIXED_POINT = 2**24
"""Shares are summed as whole numbers, so that the order of the shards cannot change a sum."""
VISITORS, SHARES = range(2)
VISITS_POWER, RECORDS_POWER = 0.7, 0.8
"""Below 1, because visits come in bursts: twice as many say less than twice as much."""
PRIOR_RECORDS = 3
"""Keeps someone with one record from having all their weight in one cube."""


def share_factors(shard: Traces) -> tuple[Array, Array]:
    """A person's share of a cell is the first, by visits, times the second, by person: repeats are discounted."""
    per_visit = np.arange(shard.counts.max() + 1) ** VISITS_POWER
    return per_visit.astype(np.float32), (1 / (shard.counts**RECORDS_POWER + PRIOR_RECORDS)).astype(np.float32)


def count_keys(shard: Traces, table: KeyTable) -> Array:
    """Per slot: the people who have the key, and the sum of their shares in it."""
    counts = np.zeros((table.slots, 2), np.int64)
    seen = np.zeros(table.slots, np.uint32)
    arguments = (table, points_of(shard), *blocks_of(shard.offsets), *share_factors(shard))
    # Lattices have slots of their own, so threads can share both arrays.
    in_chunks(_count, len(LATTICES), *arguments, seen, counts, least=1 if shard.records > 5_000 else len(LATTICES))
    return counts


@kernel
def _count(
    start: int,
    stop: int,
    table: KeyTable,
    points: tuple[Points, Points],
    edges: Array,
    longest: int,
    per_visit: Array,
    per_person: Array,
    seen: Array,
    counts: Array,
) -> None:
    keys = np.empty(longest, np.uint64)
    passed = np.empty(longest + 1, np.uint64)
    slots = np.empty(longest + 1, np.uint32)
    visits = np.empty(longest, np.uint32)
    ends = np.zeros(longest + 1, np.uint32)
    for lattice in range(start, stop):
        for block in range(len(edges) - 1):
            first, last = edges[block], edges[block + 1]
            tally_keys(table, lattice, points, first, last, keys, passed, seen, slots, visits, ends)
            for p in range(last - first):
                unit = per_person[first + p] * np.float32(FIXED_POINT)
                for n in range(ends[p], ends[p + 1]):
                    counts[slots[n], VISITORS] += 1
                    counts[slots[n], SHARES] += np.int64(per_visit[visits[n]] * unit) + 1
