"""The attacker who holds copies of some of a person's records, and knows how far off the release's are.

Under the stated errors its score is the likelihood ratio, so no attack does much better. It needs no training.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from tracerisk.compute.draws import Draws, hashed
from tracerisk.compute.index import factorize, slots_among
from tracerisk.compute.kernels import Array, count_below, in_chunks, inline_kernel, kernel, log32
from tracerisk.data.shards import Shards
from tracerisk.data.traces import Traces
from tracerisk.linkage.attack import Assumptions, Attack, Hints
from tracerisk.linkage.joint import with_probabilities
from tracerisk.linkage.shortlist import TIE_SCALE, Shortlists, Wanted, offer

NEARLY_ALL = 0.999
"""Short of all, so that one record that fits nothing does not rule out the right person."""
FIXED_POINT = 2**16
"""Weights are summed as whole numbers, so that the order of the shards cannot change a sum."""
REACH = 7.0
"""Beyond so many times an error's scale, a weight is under a thousandth, like that of a record that fits nothing."""
STEPS = 64
"""Per unit of the exponent."""
WEIGHTS = (FIXED_POINT * np.exp(-np.arange(REACH * STEPS) / STEPS)).astype(np.int64)
"""By exponent, to within 2%. Looking one up is several times faster than working it out."""
COUNTED_RECORDS = 500_000
"""With errors, how crowded a known record's surroundings are is judged from about so many."""
LEAST_GAIN = 1e-12
"""So that a gain of zero means no copy at all."""
BLOCK = 1_024
"""Records that are sifted at a time, within the processor's cache."""
HABIT_PRIOR = 4.0
"""A trace's places count as if so many records of everyone's were added. From 1 to 12 did about as well."""


@dataclass(frozen=True)
class Errors:
    """How a known record differs from its copy in the release. Zero means that they are equal."""

    gaussian_m: float = 0.0
    """The standard deviation along each axis."""
    laplace_m: float = 0.0
    """The mean distance."""
    delay_s: float = 0.0
    """The mean, of an exponential in either direction."""
    bin_s: float = 0.0
    """With a delay: each released time stands for so long a bin."""
    released: float = NEARLY_ALL
    """The chance that a known record is in the release at all."""

    @property
    def any(self) -> bool:
        return bool(self.gaussian_m or self.laplace_m or self.delay_s)


@dataclass(frozen=True)
class KnownCopies:
    """A batch of queries. Records of one `slot` agree in everything that is known without error."""

    traces: Traces
    keys: Array
    slot: Array
    repeat: Array
    """Per record: how many of the query's earlier records are just like it, and have used up a copy each."""


class Copies(Attack[KnownCopies, Array]):
    name = "copies"
    least_listed = 48  # so that a tie among a few dozen is seen whole

    def __init__(self, errors: Errors, *, habits: bool = False) -> None:
        """With `habits`, the candidates who hold a copy are also judged by how often they visit each known place.

        That pays where an id is a short piece of its person, and so holds only one of the known records.
        """
        super().__init__()
        self.errors, self.habits = errors, habits

    def fit(self, release: Shards, background: Traces, hints: Hints) -> None:
        """There is nothing to learn."""

    def _keys(self, traces: Traces, like: Traces) -> Array:
        """Of the fields that the queries, which are `like` this, have."""
        columns = [np.zeros(traces.records)]
        if not self.errors.gaussian_m and not self.errors.laplace_m:
            columns += _place(traces)
        if not self.errors.delay_s:
            columns += [np.rint(time_s * 1e3) for time_s in (traces.time_s, traces.until_s)]
        if like.attributes is not None and traces.attributes is not None:
            columns.append(traces.attributes)
        if like.arrival is not None and traces.arrival is not None:
            columns.append(traces.arrival.astype(np.int64))
        return hashed(columns)

    def describe(self, queries: Traces) -> KnownCopies:
        keys = self._keys(queries, queries)
        slot, first = factorize(keys)
        repeat = np.zeros(queries.records, np.int64)
        if not self.errors.any:
            alike, _ = factorize(queries.owner, slot)
            order = np.argsort(alike, kind="stable")
            repeat[order] = np.arange(queries.records) - np.searchsorted(alike[order], alike[order])
        return KnownCopies(queries, keys[first], slot, repeat)

    def count(self, shard: Traces, queries: KnownCopies) -> Array:
        """Per known record: the weight of all the records that it could be a copy of, and the records at its place."""
        totals = np.zeros(queries.traces.records, np.int64)
        in_chunks(_total, len(totals), self._pairs(shard, queries), shard.people, totals)
        ours, theirs = self._places(shard, queries)
        return np.array([totals, np.bincount(theirs[theirs >= 0], minlength=len(ours))[ours]])

    def statistics(self, release: Shards, queries: KnownCopies) -> Array:
        """For both counts: how much likelier one such record makes the known one. Zero where nobody has any."""
        share = COUNTED_RECORDS / release.records
        if self.errors.any and share < 1:
            some = release.keep(partial(_some_records, share))
            totals = some.sum(self.count, queries) / share + [[FIXED_POINT], [1]]  # the sample may miss the true copy
        else:
            totals = release.sum(self.count, queries)
        worth: Array = np.where(totals > 0, release.records / np.maximum(totals, 1), 0)
        worth[0] *= self.errors.released / (1 - self.errors.released)
        return worth

    def search(self, shard: Traces, queries: KnownCopies, statistics: Array, wanted: Wanted) -> Shortlists:
        positions, scores = wanted.blank(shard, queries.traces.people)
        ours, theirs = self._places(shard, queries)
        in_order = theirs[np.lexsort((theirs, shard.owner))] if self.habits else theirs
        habits = (ours, statistics[1], shard.offsets, in_order)
        known = (queries.traces.offsets, queries.repeat * FIXED_POINT, statistics[0])
        arguments = (self._pairs(shard, queries), habits, *known, shard.counts, wanted.among is None, positions, scores)
        in_chunks(_search, len(scores), *arguments)
        return Shortlists.in_shard(shard, positions, scores)

    def _places(self, shard: Traces, queries: KnownCopies) -> tuple[Array, Array]:
        """A number for each known record's place, and for those of the shard's records that are at one; or -1."""
        if not self.habits:
            return np.zeros(queries.traces.records, np.int64), np.zeros(0, np.int32)
        keys = hashed(_place(queries.traces))
        ours, first = factorize(keys)
        return ours, slots_among(hashed(_place(shard)), keys[first])

    def rescore(self, release: Shards, queries: KnownCopies, statistics: Array, found: Shortlists) -> Shortlists:
        """As log-odds against "not in the release". So far, a score is the gain over someone who holds no copy."""
        without_copies = queries.traces.total(statistics[0] > 0) * np.log1p(-self.errors.released)
        score = found.score + without_copies[:, None] - np.log(release.people)
        return replace(found, score=score, unlisted=without_copies)

    def finish(self, found: Shortlists, candidates: int, assumptions: Assumptions) -> Shortlists:
        return with_probabilities(found, candidates, assumptions)

    def _pairs(self, shard: Traces, queries: KnownCopies) -> tuple[Array | float, ...]:
        """For `_add_weights`: the shard's records by slot and time, and the run of them that each known one needs."""
        known = queries.traces
        errors = self.errors
        slot = slots_among(self._keys(shard, known), queries.keys)
        records = np.flatnonzero(slot >= 0)
        records = records[np.argsort(shard.time_s[records])]
        records = records[np.argsort(slot[records], kind="stable")] if len(queries.keys) > 1 else records
        slot = slot[records]
        start_s = shard.time_s[records]
        stop_s = np.maximum(shard.until_s[records], start_s + errors.bin_s)
        first, last = (np.searchsorted(slot, queries.slot, side=side) for side in ("left", "right"))
        longest_s = float(np.max(stop_s - start_s, initial=0))
        # The weight is Gaussian near its centre and exponential in its tail: a hyperbola in the logarithm.
        tail_m = max(errors.laplace_m / 2, errors.gaussian_m / 4)
        core_m = errors.gaussian_m**2 / tail_m if tail_m else 0.0
        ours = (known.xyz, known.time_s.copy(), first, last)
        theirs = (shard.owner[records], shard.xyz.take(records, axis=1), start_s, stop_s)
        return (*ours, *theirs, longest_s, float(errors.delay_s), float(core_m), float(tail_m))


def _some_records(share: float, shard: Traces) -> Array:
    return Draws(0).about("copies").uniform(shard.record_keys) < share


def _place(traces: Traces) -> list[Array]:
    return [np.rint(axis * 1e6) + 0.0 for axis in (traces.lat, traces.lon)]  # formats differ beyond that


@kernel
def _habit(first: int, last: int, p: int, habits: tuple[Any, ...]) -> float:
    """The log of how much likelier known records `first:last` are at candidate `p`'s places than at everyone's."""
    place, worth, offsets, in_order = habits
    own = in_order[offsets[p] : offsets[p + 1]]
    total = 0.0
    for i in range(first, last):
        if worth[i]:
            visits = count_below(own, place[i] + 1) - count_below(own, place[i])
            total += np.log((HABIT_PRIOR + visits * worth[i]) / (HABIT_PRIOR + len(own)))
    return total


@kernel
def _add_weights(i: int, pairs: tuple[Any, ...], weights: Array, touched: Array, scratch: tuple[Array, ...]) -> int:
    """Each candidate's weight for known record `i`. Returns how many have any; they are at the front of `touched`."""
    ours, time_s, first, last, owner, theirs, start_s, stop_s, longest_s, delay_s, core_m, tail_m = pairs
    low = first[i]
    high = last[i]
    if delay_s:
        run = start_s[low:high]
        high = low + count_below(run, time_s[i] + REACH * delay_s)
        low = low + count_below(run, time_s[i] - REACH * delay_s - longest_s)
    reach_m2 = np.float32((core_m + REACH * tail_m) ** 2 - core_m**2 if tail_m else np.inf)
    x = ours[0, i]
    y = ours[1, i]
    z = ours[2, i]
    when_s = time_s[i]
    per_m = 1 / tail_m if tail_m else 0.0
    per_s = 1 / delay_s if delay_s else 0.0
    apart_m2, near, steps = scratch
    size = 0
    for block in range(low, high, BLOCK):
        # Most records are too far away. Loops without a branch pass over them several times faster than one with.
        first_record = np.uint64(block)
        records = np.uint64(min(BLOCK, high - block))
        count = within = np.uint64(0)
        for n in range(records):
            j = first_record + n
            apart_m2[n] = (theirs[0, j] - x) ** 2 + (theirs[1, j] - y) ** 2 + (theirs[2, j] - z) ** 2
        for n in range(records):
            near[count] = n
            count += np.uint64(apart_m2[n] <= reach_m2)
        for k in range(count):
            j = first_record + near[k]
            exponent = (np.sqrt(apart_m2[near[k]] + core_m**2) - core_m) * per_m
            exponent += max(start_s[j] - when_s, when_s - stop_s[j], 0) * per_s
            near[within] = near[k]
            steps[within] = np.int64(min(max(exponent, 0), REACH) * STEPS)
            within += np.uint64(exponent < REACH)
        for k in range(within):
            p = np.uint64(owner[first_record + near[k]])
            touched[size] = p
            size += weights[p] == 0
            weights[p] += WEIGHTS[steps[k]]
    return size


@inline_kernel
def _buffers(people: int) -> tuple[Array, Array, tuple[Array, Array, Array]]:
    """What `_add_weights` writes to."""
    scratch = np.empty(BLOCK, np.float32), np.empty(BLOCK, np.uint64), np.empty(BLOCK, np.uint64)
    return np.zeros(people, np.int64), np.empty(people + 1, np.int64), scratch


@kernel
def _total(start: int, stop: int, pairs: tuple[Any, ...], people: int, totals: Array) -> None:
    weights, touched, scratch = _buffers(people)
    for i in range(start, stop):
        for p in touched[: _add_weights(i, pairs, weights, touched, scratch)]:
            totals[i] += weights[p]
            weights[p] = 0


@kernel
def _search(
    start: int,
    stop: int,
    pairs: tuple[Any, ...],
    habits: tuple[Any, ...],
    offsets: Array,
    used_up: Array,
    worth: Array,
    lengths: Array,
    choose: bool,
    positions: Array,
    scores: Array,
) -> None:
    people = len(lengths)
    weights, touched, scratch = _buffers(people)
    gain = np.zeros(people)
    gainers = np.empty(people, np.int64)
    has_habits = len(habits[3]) > 0
    for q in range(start, stop):
        size = 0
        for i in range(offsets[q], offsets[q + 1]):
            for p in touched[: _add_weights(i, pairs, weights, touched, scratch)]:
                if weights[p] > used_up[i]:
                    if not gain[p]:
                        gainers[size] = p
                        size += 1
                    gain[p] += log32(np.float32(1 + worth[i] * (weights[p] - used_up[i]) / lengths[p])) + LEAST_GAIN
                weights[p] = 0
        for p in gainers[: size if has_habits else 0]:
            gain[p] += _habit(offsets[q], offsets[q + 1], p, habits)
        for k in range(0 if choose else positions.shape[1]):
            scores[q, k] = gain[positions[q, k]]
        for p in gainers[:size]:
            if choose and gain[p] > scores[q, -1] - 1 / TIE_SCALE:  # few are, and the call costs more than the test
                offer(positions[q], scores[q], p, np.rint(gain[p] * TIE_SCALE) / TIE_SCALE)
            gain[p] = 0
