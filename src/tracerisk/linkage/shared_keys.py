"""Scores that are a sum over the keys that a query and a candidate share."""

from collections.abc import Callable

import numpy as np

from tracerisk.compute.index import Postings
from tracerisk.compute.kernels import Array, kernel
from tracerisk.linkage.keyed import Keyed

PRODUCT, OVERLAP, COINCIDENCE = range(3)

Rows = Callable[[int, int], Array]
"""The scores of queries `start:stop` against everyone in one shard."""


def pair_sums(
    queries: Keyed, query_values: Array, shard: Keyed, values: Array, term: int = PRODUCT, per_slot: Array | None = None
) -> Rows:
    """The sum of a `term` over shared keys, with one value per entry on each side. `per_slot` is by shard slot."""
    terms = Postings(queries.offsets, shard.slots_of(queries.distinct)[queries.tally.slot], query_values)
    return sums_over(terms, shard, values, term, per_slot)


def sums_over(terms: Postings, shard: Keyed, values: Array, term: int = PRODUCT, per_slot: Array | None = None) -> Rows:
    """The same, where each query's terms are given by the shard's slots, or -1."""
    index = Postings.of(len(shard.first), shard.tally.slot, shard.tally.position, values, np.float64)
    entries = (
        terms.column.astype(np.int32),
        terms.weight.astype(np.float64),
        index.offsets,
        index.column,
        index.weight,
    )
    extra = np.zeros(1) if per_slot is None else per_slot
    return lambda start, stop: _pair_sums(terms.offsets[start : stop + 1], *entries, term, extra, shard.traces.people)


@kernel
def _pair_sums(
    query_offsets: Array,
    slots: Array,
    ours: Array,
    offsets: Array,
    position: Array,
    theirs: Array,
    term: int,
    per_slot: Array,
    people: int,
) -> Array:
    block = np.zeros((len(query_offsets) - 1, people))
    for q in range(len(block)):
        for entry in range(query_offsets[q], query_offsets[q + 1]):
            slot = slots[entry]
            a = ours[entry]
            for i in range(offsets[slot], offsets[slot + 1] if slot >= 0 else 0):
                b = theirs[i]
                if term == PRODUCT:
                    block[q, position[i]] += a * b
                elif term == OVERLAP:
                    block[q, position[i]] += _overlap(a, b)
                else:
                    block[q, position[i]] += _log_coincidence(a, b, per_slot[slot])
    return block


@kernel
def _overlap(p: float, q: float) -> float:
    """What one shared cell takes off twice the Jensen-Shannon divergence, which is `2 ln 2` with none shared."""
    shared: float = p * np.log1p(q / p) + q * np.log1p(p / q) if p > 0 and q > 0 else 0.0
    return shared


@kernel
def _log_coincidence(a: float, b: float, rarity: float) -> float:
    """The log of the sum over `k` of `C(a, k) C(b, k) k! rarity^k`."""
    total = term = 0.0
    for k in range(int(min(a, b))):
        term += np.log((a - k) * (b - k) * rarity / (k + 1))
        total = max(total, term) + np.log1p(np.exp(-abs(total - term)))
    return total
