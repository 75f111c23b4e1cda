"""Step 1: a shortlist for each query. The queries are indexed at every scale, and the release streams past them.

In a large crowd, each query's commonest keys would cost most of the time. They are scored only for the people who
lead on its rarer keys.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tracerisk.compute.index import Postings
from tracerisk.compute.kernels import THREADS, Array, in_chunks, kernel, log32
from tracerisk.compute.machine import AT_ONCE
from tracerisk.data.shards import SHARD_RECORDS
from tracerisk.data.traces import Traces
from tracerisk.linkage.multiscale.crowd import FIXED_POINT, SHARES, VISITORS, share_factors
from tracerisk.linkage.multiscale.keys import LATTICES
from tracerisk.linkage.multiscale.leaders import empty_lists, offer_to_all, unpacked
from tracerisk.linkage.multiscale.lookup import KeyTable, blocks_of, points_of, tally_keys
from tracerisk.linkage.multiscale.queries import QueryKeys
from tracerisk.linkage.shortlist import Shortlists

LEAST_POSTINGS = 100_000
POSTINGS_PER_PERSON = 0.5
POSTINGS_PER_RECORD = 60
"""A query's rare keys are those that fit in the largest of three budgets. The last is shared by the whole batch, and
costs about as much as the pass over the release does anyway."""
_LATTICE_COUNT = len(LATTICES)
_PRIOR_ODDS = np.array([scale.prior_odds for scale, _ in LATTICES])


@dataclass(frozen=True)
class Terms:
    """Some of the queries' keys, with each query's weight on them."""

    table: KeyTable
    rarity: Array
    """Per slot."""
    query: Array
    slot: Array
    weight: Array
    queries: int

    @classmethod
    def of(cls, keys: QueryKeys, counts: Array, people: int, records: int) -> tuple[Terms, Terms]:
        """The rare and the common ones."""
        query, slot, weight = keys.terms(counts)
        cost = counts[slot, VISITORS]
        budget = max(LEAST_POSTINGS, POSTINGS_PER_PERSON * people, POSTINGS_PER_RECORD * records / keys.queries.people)
        # Sorting values is several times faster than sorting indexes, so the index rides in the low bits.
        by_cost = np.sort((cost << 32) + np.arange(len(cost))) & 0xFFFFFFFF
        rare = afforded(by_cost, query, cost, keys.queries.people, float(budget))

        def among(own: Array) -> Terms:
            used = np.bincount(slot[own], minlength=len(keys.keys)) > 0
            rarity = _PRIOR_ODDS[keys.lattice[used]] * people * FIXED_POINT / counts[used, SHARES]
            entries = query[own].astype(np.int32), (used.cumsum(dtype=np.int32) - 1)[slot[own]]
            table = KeyTable.of(keys.keys[used], keys.lattice[used])
            return cls(table, rarity.astype(np.float32), *entries, weight[own].astype(np.float32), keys.queries.people)

        return among(rare), among(~rare)


@kernel
def afforded(by_cost: Array, query: Array, cost: Array, queries: int, budget: float) -> Array:
    """Per term: whether its query has any budget left when its turn comes."""
    spent = np.zeros(queries, np.int64)
    fits = np.empty(len(cost), np.bool_)
    for term in by_cost:
        fits[term] = spent[query[term]] < budget
        spent[query[term]] += cost[term]
    return fits


class _Block(NamedTuple):
    """Per lattice, the slots that a block's people have and their weights; `ends` divides them by person."""

    slots: Array
    weights: Array
    ends: Array
    visits: Array
    keys: Array
    passed: Array
    seen: Array

    @classmethod
    def empty(cls, records: int, slots: int) -> _Block:
        per_lattice = (np.zeros((_LATTICE_COUNT, records + 1), kind) for kind in (np.uint32, np.float32, np.uint32))
        scratch = (np.empty(records + 1, kind) for kind in (np.uint32, np.uint64, np.uint64))
        return cls(*per_lattice, *scratch, np.zeros(slots, np.uint32))  # type: ignore[call-arg]


def _pass(shard: Traces, terms: Terms, work: Any, *arguments: Any) -> None:
    """Run a kernel over the shard's blocks of people, with a share of them for each thread."""
    edges, longest = blocks_of(shard.offsets)
    people = (terms.table, terms.rarity, points_of(shard), *share_factors(shard))

    def run(start: int, stop: int) -> None:
        work(edges[start : stop + 1], people, _Block.empty(longest, terms.table.slots), *arguments)

    # Every share fills lists of its own, so a full shard is split no further than its neighbours leave cores for.
    blocks = len(edges) - 1
    in_chunks(run, blocks, least=blocks * AT_ONCE // THREADS if shard.records > SHARD_RECORDS / 3 else 2, per_thread=1)


@kernel
def _weigh(first: int, last: int, people: tuple[Any, ...], block: _Block) -> None:
    """How much likelier each of these people is than anyone to have each key that they have, as a logarithm."""
    table, rarity, points, per_visit, per_person = people
    for lattice in range(_LATTICE_COUNT):
        if table.bits[lattice]:
            slots = block.slots[lattice]
            weights = block.weights[lattice]
            ends = block.ends[lattice]
            visits = block.visits
            tally_keys(table, lattice, points, first, last, block.keys, block.passed, block.seen, slots, visits, ends)
            for p in range(last - first):
                for n in range(ends[p], ends[p + 1]):
                    weights[n] = per_visit[visits[n]] * per_person[first + p] * rarity[slots[n]]
            for n in range(ends[last - first]):
                weights[n] = log32(np.float32(1) + weights[n])


def best_by(shard: Traces, terms: Terms, top: int, floor: Array | None = None) -> Shortlists:
    """With a `floor` per query, only higher scores are listed, and the lists are no longer than those need."""
    askers = Postings.of(terms.table.slots, terms.slot, terms.query, terms.weight)
    lists = list[Array]()

    def search(*arguments: Any) -> None:
        bar, sizes, entries = empty_lists(terms.queries, top, 0 if floor is None else floor)
        asked = (askers.offsets, askers.column.view(np.uint32), askers.weight)
        _search(*arguments, *asked, top, bar, sizes, entries)  # type: ignore[call-arg]
        lists.append(entries if floor is None else entries[:, : sizes.max()])

    _pass(shard, terms, search)
    return Shortlists.in_shard(shard, *unpacked(np.hstack(lists), top))


@kernel
def _search(
    edges: Array,
    people: tuple[Any, ...],
    block: _Block,
    offsets: Array,
    asker: Array,
    weight: Array,
    top: int,
    bar: Array,
    sizes: Array,
    entries: Array,
) -> None:
    slots = block.slots
    weights = block.weights
    ends = block.ends
    total = np.zeros(len(bar), np.float32)
    for b in range(len(edges) - 1):
        _weigh(edges[b], edges[b + 1], people, block)
        for p in range(edges[b + 1] - edges[b]):
            for lattice in range(_LATTICE_COUNT):
                for n in range(ends[lattice, p], ends[lattice, p + 1]):
                    slot = slots[lattice, n]
                    factor = weights[lattice, n]
                    for i in range(np.uint64(offsets[slot]), np.uint64(offsets[slot + 1])):
                        total[asker[i]] += factor * weight[i]
            offer_to_all(edges[b] + p, total, bar, sizes, entries, top)
            total[:] = 0


def scores_of(shard: Traces, terms: Terms, persons: Array) -> Array:
    """Each query's score for the people in its row; zero for those of other shards, so that the shards add up."""
    scores = np.zeros(persons.shape, np.float32)
    positions = shard.find(persons).ravel()
    places = np.flatnonzero(positions >= 0)
    listed = np.bincount(positions[places], minlength=shard.people) > 0
    if listed.any():
        shard = shard if listed.mean() > 0.5 else shard.select(np.flatnonzero(listed))
        position = positions[places] if len(listed) == shard.people else (listed.cumsum() - 1)[positions[places]]
        naming = Postings.of(shard.people, position, places // persons.shape[1], places, np.int64)
        own = Postings.of(terms.queries, terms.query, terms.slot, terms.weight)
        lists = (naming.offsets, naming.column, naming.weight, own.offsets, own.column.view(np.uint32), own.weight)
        _pass(shard, terms, _score_named, *lists, scores.ravel())
    return scores


@kernel
def _score_named(
    edges: Array,
    people: tuple[Any, ...],
    block: _Block,
    naming_offsets: Array,
    query: Array,
    place: Array,
    offsets: Array,
    slot: Array,
    weight: Array,
    scores: Array,
) -> None:
    held = np.zeros(len(block.seen), np.float32)
    slots = block.slots
    weights = block.weights
    ends = block.ends
    for b in range(len(edges) - 1):
        _weigh(edges[b], edges[b + 1], people, block)
        for p in range(edges[b + 1] - edges[b]):
            for lattice in range(_LATTICE_COUNT):
                for n in range(ends[lattice, p], ends[lattice, p + 1]):
                    held[slots[lattice, n]] = weights[lattice, n]
            for e in range(naming_offsets[edges[b] + p], naming_offsets[edges[b] + p + 1]):
                total = np.float32(0)
                for i in range(np.uint64(offsets[query[e]]), np.uint64(offsets[query[e] + 1])):
                    total += held[slot[i]] * weight[i]
                scores[place[e]] = total
            for lattice in range(_LATTICE_COUNT):
                for n in range(ends[lattice, p], ends[lattice, p + 1]):
                    held[slots[lattice, n]] = 0
