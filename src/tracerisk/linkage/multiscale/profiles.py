"""For long traces: how alike two people's whole habits are, trait by trait."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tracerisk.compute.distinct import distinct
from tracerisk.compute.draws import Draws
from tracerisk.compute.index import Postings, factorize, slots_among
from tracerisk.compute.kernels import Array, in_chunks, in_threads, kernel, log32, offsets_of
from tracerisk.data.shards import Shards
from tracerisk.data.tasks import NOBODY
from tracerisk.data.traces import Traces
from tracerisk.linkage.multiscale.crowd import FIXED_POINT
from tracerisk.linkage.multiscale.evidence import SHORTLIST
from tracerisk.linkage.multiscale.leaders import empty_lists, offer_to_all, unpacked
from tracerisk.linkage.multiscale.search import afforded
from tracerisk.linkage.multiscale.traits import TRAITS, Part, Traits
from tracerisk.linkage.shortlist import Shortlists

PRIOR_ODDS = 0.7
"""That a key follows its person's habits, and not everyone's."""
OVERLAP_SCALE = 4
"""Brings the overlap of two profiles to about the size of their likelihood."""
CROWD_RECORDS = 400_000
"""How common a key is, is judged from people with about so many."""
POSTINGS_PER_PERSON = 30
"""The search takes each query's most telling keys, until they have about so many holders per person of the release."""
_TRAIT_COUNT = len(TRAITS)


@dataclass(frozen=True)
class Profiles:
    """Of a batch of queries. A slot numbers one key of one trait."""

    keys: list[Array]
    """Per trait."""
    shares: Postings
    """Per query: its slots, with each one's share of the trait."""
    records: Array

    @classmethod
    def of(cls, queries: Traces) -> Profiles:
        traits = Traits(queries)
        every_key = (np.concatenate([part.keys for part in trait(traits)]) for trait in TRAITS)
        keys = [own[factorize(own)[1]] for own in every_key]
        return cls(keys, _shares(queries, keys), queries.counts)

    @property
    def trait(self) -> Array:
        """Per slot."""
        return np.repeat(np.arange(_TRAIT_COUNT, dtype=np.int8), [len(own) for own in self.keys])

    def in_crowd(self, release: Shards) -> CountedProfiles:
        people = max(CROWD_RECORDS * release.people // release.records, 1)
        if people < release.people:
            release = release.only(release.choose(people, Draws(0).about("crowd"))[0])
        holders, shares = release.sum(_totals, self.keys)
        people = min(people, release.people)
        return CountedProfiles(self, holders / people, (shares / FIXED_POINT / people).astype(np.float32), 1 / people)


@dataclass(frozen=True)
class CountedProfiles:
    queries: Profiles
    held: Array
    usual: Array
    """Per slot: the share of the people who have it, and their mean share in it."""
    one_person: float
    """Their part of the crowd that was counted."""

    def best(self, release: Shards, top: int) -> Shortlists:
        """By a fixed blend of the traits."""
        shares, trait = self.queries.shares, self.queries.trait
        query = np.repeat(np.arange(len(shares.offsets) - 1), np.diff(shares.offsets))
        root = np.sqrt(shares.weight)
        of_trait = query * _TRAIT_COUNT + trait[shares.column]
        weight = np.array(list(TRAITS.values()))[trait[shares.column]] * root / np.bincount(of_trait, root)[of_trait]
        cost = self.held[shares.column] + self.one_person
        # A key is worth its weight, and more the rarer it is.
        by_worth = np.argsort(cost / (weight * np.log1p(1 / cost)), kind="stable")
        used = afforded(
            by_worth,
            query,
            (cost * FIXED_POINT).astype(np.int64),
            query[-1] + 1,
            POSTINGS_PER_PERSON * float(FIXED_POINT),
        )
        askers = Postings.of(len(trait), shares.column[used], query[used], weight[used])
        return release.reduce(Shortlists.merge, self._best_in, askers, top).ranked()

    def _best_in(self, shard: Traces, askers: Postings, top: int) -> Shortlists:
        theirs = _shares(shard, self.queries.keys)
        gains = self._gains(theirs)
        lists = []

        def search(start: int, stop: int) -> None:
            bar, sizes, entries = empty_lists(len(self.queries.records), top)
            asked = (askers.offsets, askers.column.view(np.uint32), askers.weight)
            _search(start, stop, theirs.offsets, theirs.column, gains, *asked, top, bar, sizes, entries)
            lists.append(entries)

        in_chunks(search, shard.people, per_thread=1)
        return Shortlists.in_shard(shard, *unpacked(np.hstack(lists), top))

    def _gains(self, theirs: Postings) -> Array:
        """Per entry, as a logarithm: how much likelier the candidate makes the key than anyone does."""
        return _gains(theirs.column, theirs.weight, self.usual, np.float32(self.one_person))

    def compared(self, release: Shards, persons: Array) -> Array:
        """Per query and place on its shortlist: each trait's likelihood and overlap, against the rest of the list."""
        listed = distinct(persons[persons != NOBODY])
        alike = (release.only(listed) if len(listed) else release).sum(self._alike_in, persons)
        alike[..., 1] *= OVERLAP_SCALE
        best = alike[:, :SHORTLIST, :, 1].max(axis=1, keepdims=True)
        alike -= alike[:, :SHORTLIST].mean(axis=1, keepdims=True)
        of_query = np.dstack([best, np.log(self.queries.records, dtype=np.float32)[:, None, None]])
        return np.dstack([alike.reshape(*persons.shape, -1), np.repeat(of_query, persons.shape[1], axis=1)])

    def _alike_in(self, shard: Traces, persons: Array) -> Array:
        """Zero for the people of other shards, so that the shards add up."""
        ours, theirs = self.queries.shares, _shares(shard, self.queries.keys)
        alike = np.zeros((*persons.shape, _TRAIT_COUNT, 2), np.float32)
        asked = (ours.offsets, ours.column, np.sqrt(ours.weight), self.queries.trait)
        held = (theirs.offsets, theirs.column, np.sqrt(theirs.weight), self._gains(theirs))
        in_chunks(_measure, len(persons), *asked, *held, shard.find(persons), alike, per_thread=2)
        return alike


def _shares(traces: Traces, keys: list[Array]) -> Postings:
    """Per person: which of these keys they have. All their records count towards a trait's total."""
    traits = Traits(traces)
    owner = traces.owner

    def entries(job: tuple[Callable[[Traits], list[Part]], Array, int]) -> list[tuple[Array, Array, Array]]:
        trait, wanted, first_slot = job
        parts = trait(traits) if len(wanted) else []
        return [
            _summed(
                owner[part.records],
                slots_among(part.keys, wanted),
                np.zeros(0) if part.weight is None else part.weight,
                len(wanted),
                first_slot,
                1 / len(parts),
            )
            for part in parts
        ]

    jobs = zip(TRAITS, keys, offsets_of(np.array([len(own) for own in keys])).tolist(), strict=False)
    columns = zip(*(own for of_trait in in_threads(entries, jobs) for own in of_trait), strict=True)
    person, slot, share = map(np.concatenate, columns)
    return Postings.of(traces.people, person, slot, share)


@kernel
def _summed(
    owner: Array, slot: Array, weight: Array, slots: int, first_slot: int, whole: float
) -> tuple[Array, Array, Array]:
    """Person, slot and share, once for each. A person's shares in all keys, wanted or not, add up to `whole`."""
    person, own_slot = np.empty(len(slot), np.int32), np.empty(len(slot), np.int32)
    share = np.empty(len(slot), np.float32)
    latest = np.full(slots, -1, np.int32)
    size = first = 0
    total = 0.0
    for i in range(len(slot)):
        own = weight[i] if len(weight) else 1.0
        total += own
        if slot[i] >= 0:
            if latest[slot[i]] < first:
                latest[slot[i]] = size
                person[size] = owner[i]
                own_slot[size] = first_slot + slot[i]
                share[size] = 0
                size += 1
            share[latest[slot[i]]] += own
        if i + 1 == len(slot) or owner[i + 1] != owner[i]:
            for n in range(first, size):
                share[n] *= whole / total
            first = size
            total = 0.0
    return person[:size], own_slot[:size], share[:size]


def _totals(shard: Traces, keys: list[Array]) -> Array:
    """Per slot: its holders, and the sum of their shares as whole numbers, which no order of shards can change."""
    theirs = _shares(shard, keys)
    slots = sum(map(len, keys))
    return np.array(
        [np.bincount(theirs.column, own, slots) for own in (None, np.rint(theirs.weight * FIXED_POINT))], np.int64
    )


@kernel
def _gains(slot: Array, share: Array, usual: Array, one_person: np.float32) -> Array:
    gains = np.empty(len(slot), np.float32)
    for j in range(len(slot)):
        # The candidate may be missing from the crowd that was counted, so they are added to it.
        gains[j] = share[j] / (usual[slot[j]] + one_person * share[j])
    for j in range(len(slot)):
        gains[j] = log32(np.float32(1) + np.float32(PRIOR_ODDS) * gains[j])
    return gains


@kernel
def _search(
    start: int,
    stop: int,
    their_offsets: Array,
    slot: Array,
    gains: Array,
    offsets: Array,
    asker: Array,
    weight: Array,
    top: int,
    bar: Array,
    sizes: Array,
    entries: Array,
) -> None:
    total = np.zeros(len(bar), np.float32)
    for p in range(start, stop):
        for j in range(their_offsets[p], their_offsets[p + 1]):
            for i in range(np.uint64(offsets[slot[j]]), np.uint64(offsets[slot[j] + 1])):
                total[asker[i]] += gains[j] * weight[i]
        offer_to_all(p, total, bar, sizes, entries, top)
        total[:] = 0


@kernel
def _measure(
    start: int,
    stop: int,
    offsets: Array,
    slot: Array,
    root: Array,
    trait: Array,
    their_offsets: Array,
    their_slot: Array,
    their_root: Array,
    gains: Array,
    positions: Array,
    alike: Array,
) -> None:
    """A root is that of a share."""
    asked = np.zeros(len(trait), np.float32)
    totals = np.empty(_TRAIT_COUNT, np.float32)
    for q in range(start, stop):
        totals[:] = 1e-9
        for i in range(offsets[q], offsets[q + 1]):
            asked[slot[i]] = root[i]
            totals[trait[slot[i]]] += root[i]
        for k in range(positions.shape[1]):
            p = positions[q, k]
            for j in range(their_offsets[p], their_offsets[p + 1] if p >= 0 else 0):
                own = asked[np.uint32(their_slot[j])]
                if own > 0:
                    t = trait[their_slot[j]]
                    alike[q, k, t, 0] += own * gains[j] / totals[t]
                    alike[q, k, t, 1] += own * their_root[j]
        for i in range(offsets[q], offsets[q + 1]):
            asked[slot[i]] = 0
