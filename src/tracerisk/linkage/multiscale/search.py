"""Step 1: a shortlist for each query, from inverted indexes at every scale."""

from dataclasses import dataclass

import numpy as np

from tracerisk.index import Postings, Visitors
from tracerisk.kernels import Array, in_threads, offsets_of
from tracerisk.linkage.multiscale.keys import BLOCK, GRIDS, SCALES, cell_keys
from tracerisk.linkage.products import best_products
from tracerisk.linkage.shortlist import Shortlists, Wanted
from tracerisk.traces import Traces

POSTINGS_PER_QUERY = 100_000
"""A query's commonest keys are left out beyond this many postings; they say least and cost most."""
FIXED_POINT = 2**24
"""Shares are summed as whole numbers, so that the order of the shards cannot change a sum."""
VISITORS, SHARES, PEOPLE = range(3)


@dataclass(frozen=True)
class QueryKeys:
    """The keys that a batch of queries has. A slot numbers one key of one grid."""

    queries: Traces
    wanted: list[Array]
    slot: Array
    """Per grid and query record."""

    @classmethod
    def of(cls, queries: Traces) -> "QueryKeys":
        xyz = queries.xyz
        found = in_threads(lambda grid: np.unique(cell_keys(xyz, queries.time_s, *grid), return_inverse=True), GRIDS)
        first = offsets_of(np.array([len(keys) for keys, _ in found]))
        slots = np.array([slot for _, slot in found]) + first[:-1, None]
        return cls(queries, [keys for keys, _ in found], slots)

    def doubts(self) -> tuple[Array, Array]:
        """Per query record: its precision and its weight."""
        queries, ones = self.queries, np.ones(self.queries.records)
        return (
            0 * ones if queries.precision_m is None else queries.precision_m,
            ones if queries.weight is None else queries.weight,
        )

    def context(self, statistics: Array) -> Array:
        """Per query record, as logs: how little it counts, how vague it is, and how crowded it is at each scale."""
        slot = self.slot[2 * SCALES.index(BLOCK)]
        visit = self.queries.owner * (slot.max() + 1) + slot
        _, which, repeats = np.unique(visit, return_inverse=True, return_counts=True)
        vagueness_m, belief = self.doubts()
        crowding = (statistics[SHARES] / FIXED_POINT)[self.slot].reshape(len(SCALES), 2, -1).mean(axis=1)
        return np.log(
            np.vstack([repeats[which] / belief**2, 1 + vagueness_m / 50, crowding + 1e-3]).T, dtype=np.float32
        )

    def per_grid(self, values: Array) -> list[Array]:
        return np.split(values, np.cumsum([len(keys) for keys in self.wanted])[:-1], axis=-1)


def count_keys(shard: Traces, keys: QueryKeys) -> Array:
    """Per slot: the people who have the key, the sum of their shares in it, and the people in the shard."""
    xyz = shard.xyz

    def count(grid: int) -> Array:
        wanted = keys.wanted[grid]
        visitors = Visitors.of(shard.offsets, cell_keys(xyz, shard.time_s, *GRIDS[grid]), wanted)
        shares = np.rint(_shares(shard, visitors) * FIXED_POINT)
        sums = [np.bincount(visitors.slot, weights, len(wanted)) for weights in (None, shares)]
        return np.array([*sums, np.full(len(wanted), shard.people)], np.int64)

    return np.concatenate(in_threads(count, range(len(GRIDS))), axis=1)


def _shares(shard: Traces, visitors: Visitors) -> Array:
    """How much of each visitor's life happens in the cell, with repeat visits discounted."""
    per_visit = np.arange(visitors.count.max(initial=0) + 1, dtype=np.float32) ** np.float32(0.7)
    per_person = (1 / (shard.counts**0.8 + 3)).astype(np.float32)
    shares: Array = per_visit[visitors.count] * per_person[visitors.position]
    return shares


def search_keys(shard: Traces, keys: QueryKeys, statistics: Array, wanted: Wanted) -> Shortlists:
    terms = _query_terms(keys, statistics)
    used = keys.per_grid(np.bincount(terms.column, minlength=statistics.shape[1]) > 0)
    per_grid, xyz = keys.per_grid(statistics), shard.xyz

    def index(grid: int) -> Postings:
        scale, slots = GRIDS[grid][0], np.flatnonzero(used[grid])
        if not len(slots):
            return Postings.of(len(used[grid]), slots, slots, slots)
        needed, counts = keys.wanted[grid][slots], per_grid[grid][:, slots]
        visitors = Visitors.of(shard.offsets, cell_keys(xyz, shard.time_s, *GRIDS[grid]), needed)
        if scale.timed:
            weight = np.log1p(counts[PEOPLE] / counts[VISITORS]).astype(np.float32)[visitors.slot]
        else:
            rarity = (0.4 * counts[PEOPLE] * FIXED_POINT / counts[SHARES]).astype(np.float32)
            weight = np.log1p(_shares(shard, visitors) * rarity[visitors.slot])
        row = slots.astype(np.int32)[visitors.slot]
        return Postings.of(len(used[grid]), row, visitors.position, weight * np.float32(scale.weight))

    return best_products(shard, terms, Postings.stack(in_threads(index, range(len(GRIDS)))), wanted)


def _query_terms(keys: QueryKeys, statistics: Array) -> Postings:
    """Each query's weight on each of its keys, rarest first, within the budget of postings."""
    queries, slots = keys.queries, statistics.shape[1]
    # A record says nothing about cells that are smaller than its own precision.
    vagueness_m, belief = keys.doubts()
    telling = np.array([scale.cell_m for scale, _ in GRIDS])[:, None] >= np.minimum(vagueness_m, SCALES[-1].cell_m)
    pairs, which = np.unique((queries.owner * slots + keys.slot)[telling], return_inverse=True)
    repeats = np.bincount(which, np.broadcast_to(belief, telling.shape)[telling])
    query, slot = np.divmod(pairs, slots)
    grid = np.repeat(np.arange(len(GRIDS)), [len(wanted) for wanted in keys.wanted])[slot]
    weight = np.minimum(np.sqrt(repeats), repeats)
    weight /= np.bincount(query * len(GRIDS) + grid, weight)[query * len(GRIDS) + grid]
    cost = statistics[VISITORS, slot]
    order = np.argsort(query * (cost.max() + 1) + cost, kind="stable")
    query, slot, weight, cost = query[order], slot[order], weight[order], cost[order]
    spent = cost.cumsum() - cost
    spent -= spent[np.searchsorted(query, query)]
    afforded = (cost > 0) & (spent < POSTINGS_PER_QUERY)
    return Postings.of(queries.people, query[afforded], slot[afforded], weight[afforded])
