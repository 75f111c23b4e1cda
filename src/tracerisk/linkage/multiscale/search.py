"""Step 1: a shortlist for each query. The queries are indexed at every scale, and the release streams past them."""

from dataclasses import dataclass

import numpy as np

from tracerisk.index import Postings, number
from tracerisk.kernels import Array, in_chunks, in_threads, kernel, log32, offsets_of
from tracerisk.linkage.multiscale.keys import BLOCK, GRIDS, SCALES, cell_keys
from tracerisk.linkage.multiscale.leaders import SCAN, offer_to_all, packed, unpacked
from tracerisk.linkage.multiscale.lookup import KeyTable, blocks_of, tally_keys
from tracerisk.linkage.shortlist import Shortlists, Wanted
from tracerisk.traces import Traces

POSTINGS_PER_QUERY = 100_000
"""A query's commonest keys are left out beyond this many postings; they say least and cost most."""
FIXED_POINT = 2**24
"""Shares are summed as whole numbers, so that the order of the shards cannot change a sum."""
VISITORS, SHARES = range(2)
_TIMED = np.array([scale.timed for scale, _ in GRIDS])
_WEIGHTS = np.array([scale.weight for scale, _ in GRIDS], np.float32)


@dataclass(frozen=True)
class QueryKeys:
    """The keys that a batch of queries has. A slot numbers one key of one grid."""

    queries: Traces
    keys: Array
    grid: Array
    """Both per slot."""
    slot: Array
    """Per grid and query record."""
    table: KeyTable

    @classmethod
    def of(cls, queries: Traces) -> "QueryKeys":
        xyz = queries.xyz

        def numbered(grid: int) -> tuple[Array, Array]:
            keys = cell_keys(xyz, queries.time_s, *GRIDS[grid])
            slot, first = number(keys)
            return keys[first], slot

        distinct, slots = zip(*in_threads(numbered, range(len(GRIDS))), strict=True)
        counts = np.array([len(own) for own in distinct])
        keys, grid = np.concatenate(distinct), np.repeat(np.arange(len(GRIDS)), counts)
        return cls(queries, keys, grid, np.array(slots) + offsets_of(counts)[:-1, None], KeyTable.of(keys, grid))

    def doubts(self) -> tuple[Array, Array]:
        """Per query record: its precision and its weight."""
        queries, ones = self.queries, np.ones(self.queries.records)
        return (
            0 * ones if queries.precision_m is None else queries.precision_m,
            ones if queries.weight is None else queries.weight,
        )

    def context(self, counts: Array) -> Array:
        """Per query record, as logs: how little it counts, how vague it is, and how crowded it is at each scale."""
        visit, _ = number(self.queries.owner, self.slot[2 * SCALES.index(BLOCK)])
        vagueness_m, belief = self.doubts()
        crowding = (counts[:, SHARES] / FIXED_POINT)[self.slot].reshape(len(SCALES), 2, -1).mean(axis=1)
        rows = [np.bincount(visit)[visit] / belief**2, 1 + vagueness_m / 50, crowding + 1e-3]
        return np.log(np.vstack(rows).T, dtype=np.float32)


@dataclass(frozen=True)
class Search:
    """The queries as an inverted index, over the keys that they can afford."""

    table: KeyTable
    askers: Postings
    """Per slot: the queries that have the key, and its weight in each."""
    rarity: Array
    """Per slot."""
    queries: int

    @classmethod
    def of(cls, keys: QueryKeys, counts: Array, people: int) -> "Search":
        query, slot, weight = _query_terms(keys, counts)
        used = np.bincount(slot, minlength=len(keys.keys)) > 0
        grid, counts = keys.grid[used], counts[used]
        rarity = people * np.where(_TIMED[grid], 1 / counts[:, VISITORS], 0.4 * FIXED_POINT / counts[:, SHARES])
        askers = Postings.of(len(grid), (used.cumsum() - 1)[slot], query, weight * _WEIGHTS[keys.grid[slot]])
        return cls(KeyTable.of(keys.keys[used], grid), askers, rarity.astype(np.float32), keys.queries.people)


def _query_terms(keys: QueryKeys, counts: Array) -> tuple[Array, Array, Array]:
    """Query, slot and weight, for each query's rarest keys within the budget of postings."""
    vagueness_m, belief = keys.doubts()
    owner = keys.queries.owner

    def terms(grid: int) -> tuple[Array, Array, Array]:
        # A record says nothing about cells that are smaller than its own precision.
        telling = GRIDS[grid][0].cell_m >= np.minimum(vagueness_m, SCALES[-1].cell_m)
        query, slot = owner[telling], keys.slot[grid][telling]
        term, first = number(query, slot)
        repeats, query, slot = np.bincount(term, belief[telling]), query[first], slot[first]
        weight = np.minimum(np.sqrt(repeats), repeats)
        held = counts[slot, VISITORS] > 0
        return query[held], slot[held], (weight / np.bincount(query, weight)[query])[held]

    query, slot, weight = map(np.concatenate, zip(*in_threads(terms, range(len(GRIDS))), strict=True))
    cost = counts[slot, VISITORS]
    # Sorting values is several times faster than sorting indexes, so the index rides in the low bits.
    by_cost = np.sort((cost << 32) + np.arange(len(cost))) & 0xFFFFFFFF
    afforded = _afforded(by_cost, query, cost, keys.queries.people, POSTINGS_PER_QUERY)
    return query[afforded], slot[afforded], weight[afforded]


@kernel
def _afforded(by_cost: Array, query: Array, cost: Array, queries: int, budget: int) -> Array:
    spent, afforded = np.zeros(queries, np.int64), np.empty(len(cost), np.bool_)
    for term in by_cost:
        afforded[term] = spent[query[term]] < budget
        spent[query[term]] += cost[term]
    return afforded


def _share_factors(shard: Traces) -> tuple[Array, Array]:
    """A person's share of a cell is the first, by visits, times the second, by person: repeats are discounted."""
    per_visit = np.arange(shard.counts.max() + 1) ** 0.7
    return per_visit.astype(np.float32), (1 / (shard.counts**0.8 + 3)).astype(np.float32)


def count_keys(shard: Traces, table: KeyTable) -> Array:
    """Per slot: the people who have the key, and the sum of their shares in it."""
    counts, seen = np.zeros((table.slots, 2), np.int64), np.zeros(table.slots, np.uint32)
    arguments = (table, shard.offsets, shard.xyz, shard.time_s, *blocks_of(shard.offsets), *_share_factors(shard))
    # Grids have slots of their own, so threads can share both arrays.
    in_chunks(_count, len(GRIDS), *arguments, seen, counts, least=1 if shard.records > 5_000 else len(GRIDS))
    return counts


@kernel
def _count(
    start: int, stop: int, table: KeyTable, offsets: Array, xyz: Array, time_s: Array, edges: Array, longest: int,
    per_visit: Array, per_person: Array, seen: Array, counts: Array,
) -> None:  # fmt: skip
    keys, passed = np.empty(longest, np.uint64), np.empty(longest + 1, np.uint64)
    slots, visits = np.empty(longest + 1, np.uint32), np.empty(longest, np.uint32)
    ends = np.zeros(longest + 1, np.uint32)
    for grid in range(start, stop):
        for block in range(len(edges) - 1):
            first, last = edges[block], edges[block + 1]
            tally_keys(table, grid, offsets[first : last + 1], xyz, time_s, keys, passed, seen, slots, visits, ends)
            for p in range(last - first):
                unit = per_person[first + p] * np.float32(FIXED_POINT)
                for n in range(ends[p], ends[p + 1]):
                    counts[slots[n], VISITORS] += 1
                    counts[slots[n], SHARES] += np.int64(per_visit[visits[n]] * unit) + 1


def search_keys(shard: Traces, search: Search, wanted: Wanted) -> Shortlists:
    edges, longest = blocks_of(shard.offsets)
    askers = (search.askers.offsets, search.askers.column.view(np.uint32), search.askers.weight, search.rarity)
    arguments = (search.table, shard.offsets, shard.xyz, shard.time_s, edges, longest, *_share_factors(shard), *askers)
    named = np.full((0, 0), -1) if wanted.among is None else shard.find(wanted.among)
    places = np.flatnonzero(named >= 0)
    naming = Postings.of(shard.people, named.ravel()[places], places, places)

    top = wanted.top if wanted.among is None else wanted.among.shape[1]

    def best(start: int, stop: int) -> Array:
        entries = np.zeros((search.queries, 2 * top + 8), np.uint64)
        _search(start, stop, *arguments, wanted.among is None, naming.offsets, naming.column, top, entries)
        return entries

    return Shortlists.in_shard(shard, *unpacked(np.hstack(in_chunks(best, len(edges) - 1, least=2, per_thread=1)), top))


@kernel
def _search(
    start: int, stop: int, table: KeyTable, offsets: Array, xyz: Array, time_s: Array, edges: Array, longest: int,
    per_visit: Array, per_person: Array, asker_offsets: Array, asker: Array, asker_weight: Array, rarity: Array,
    choose: bool, naming_offsets: Array, naming: Array, top: int, entries: Array,
) -> None:  # fmt: skip
    keys, passed = np.empty(longest, np.uint64), np.empty(longest + 1, np.uint64)
    slots, visits = np.empty((len(_TIMED), longest + 1), np.uint32), np.empty(longest, np.uint32)
    ends, seen = np.zeros((len(_TIMED), longest + 1), np.uint32), np.zeros(table.slots, np.uint32)
    weights, padded = np.empty((len(_TIMED), longest), np.float32), -(-len(entries) // SCAN) * SCAN
    total, bar, sizes = np.zeros(padded, np.float32), np.zeros(padded, np.float32), np.zeros(padded, np.uint32)
    for block in range(start, stop):
        first, last = edges[block], edges[block + 1]
        for grid in range(len(_TIMED)):
            if table.bits[grid]:
                own, until, weight = slots[grid], ends[grid], weights[grid]
                tally_keys(table, grid, offsets[first : last + 1], xyz, time_s, keys, passed, seen, own, visits, until)
                for p in range(last - first):
                    for n in range(until[p], until[p + 1]):
                        share = np.float32(1) if _TIMED[grid] else per_visit[visits[n]] * per_person[first + p]
                        weight[n] = share * rarity[own[n]]
                for n in range(until[last - first]):
                    weight[n] = log32(np.float32(1) + weight[n])
        for p in range(first, last):
            for grid in range(len(_TIMED)):
                for n in range(ends[grid, p - first], ends[grid, p - first + 1]):
                    slot, factor = slots[grid, n], weights[grid, n]
                    for i in range(np.uint64(asker_offsets[slot]), np.uint64(asker_offsets[slot + 1])):
                        total[asker[i]] += factor * asker_weight[i]
            if choose:
                offer_to_all(p, total, bar, sizes, entries, top)
            for n in range(naming_offsets[p], naming_offsets[p + 1]):
                entries[naming[n] // top, naming[n] % top] = packed(total[naming[n] // top], p)
            total[:] = 0
