"""A release as shards of people, on one machine or on many."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import pairwise
from math import ceil
from operator import add
from typing import Any

import numpy as np

from tracerisk.assembly import content_hashes, fingerprints, join_traces
from tracerisk.compute.draws import Draws
from tracerisk.compute.kernels import Array, offsets_of
from tracerisk.compute.machine import AT_ONCE, HERE, Calls, Handle, Machine
from tracerisk.compute.parts import Parts, Shuffle
from tracerisk.data.traces import Traces

Eligible = Callable[[Traces], Array]

SHARD_RECORDS = 2_500_000
"""Small enough for a step's temporary arrays not to matter, and large enough for its overhead not to."""


@dataclass(frozen=True)
class View:
    """Changes to a shard. They are made anew at each use, so that no version of a release takes memory."""

    steps: tuple[Callable[[Traces], Traces], ...] = ()
    absent: Array = field(default_factory=lambda: np.zeros(0, np.int64))
    """People who are taken out after the steps."""

    def then(self, step: Callable[[Traces], Traces]) -> View:
        return replace(self, steps=(*self.steps, step))

    def of(self, shard: Traces) -> Traces:
        if "xyz" not in vars(shard):
            shard = replace(shard)  # so that its points in space are not left behind on the stored one
        for step in self.steps:
            shard = step(shard) if shard.people else shard
        return _keeping(shard, ~np.isin(shard.person, self.absent)) if len(self.absent) else shard


@dataclass(frozen=True)
class Shards:
    """Every person is whole in one shard. Work goes to the shards; only small results come back."""

    parts: Sequence[tuple[Handle, View]]
    machine: Machine = HERE

    @classmethod
    def of(cls, traces: Traces, count: int | None = None) -> Shards:
        """The shards share the traces' memory."""
        full = traces.records / SHARD_RECORDS
        count = count or (AT_ONCE * ceil(full / AT_ONCE) if full > 1 / 3 else 1)
        runs = [run for _, run in traces.batches(-(-traces.records // count))] if count > 1 else [traces]
        return cls.held_by(HERE, runs)

    @classmethod
    def held_by(cls, machine: Machine, handles: Sequence[Handle]) -> Shards:
        return cls([(handle, View()) for handle in handles], machine)

    @classmethod
    def of_parts(cls, parts: Parts[Traces]) -> Shards:
        is_whole = parts.machine is HERE and len(parts) == 1
        return cls.of(parts.only) if is_whole else cls.held_by(parts.machine, parts.handles)

    @cached_property
    def _size(self) -> list[int]:
        size: list[int] = np.sum([(0, 0), *self.map(_size)], axis=0).tolist()
        return size

    @property
    def people(self) -> int:
        return self._size[0]

    @property
    def records(self) -> int:
        return self._size[1]

    def map[Result](self, work: Callable[..., Result], *arguments: Any) -> list[Result]:
        """`work(shard, *arguments)` for every shard that holds anyone."""
        return [one for result in self.machine.map(_if_anyone, self.parts, work, *arguments) for one in result]

    def reduce[Result](
        self, combine: Callable[[Result, Result], Result], work: Callable[..., Result], *arguments: Any
    ) -> Result:
        total: Result = self.machine.reduce(partial(_combined, combine), _if_anyone, self.parts, work, *arguments)[0]
        return total

    def sum[Result](self, work: Callable[..., Result], *arguments: Any) -> Result:
        total: Result = self.reduce(add, work, *arguments)
        return total

    def transform(self, step: Callable[[Traces], Traces]) -> Shards:
        """`step` must treat each person by themselves."""
        return replace(self, parts=[(handle, view.then(step)) for handle, view in self.parts])

    def held(self) -> Shards:
        """With the changes made once and kept, for a release that many passes will read."""
        held = Shards.held_by(self.machine, self.machine.start(_viewed, self.parts))
        return Shards.held_by(HERE, HERE.start(_with_points, held.parts)) if held.is_small else held

    @property
    def is_small(self) -> bool:
        """Whether a copy of it costs no memory to speak of."""
        return self.machine is HERE and self.records <= SHARD_RECORDS

    def held_if_small(self) -> Shards:
        has_changes = any(view.steps or len(view.absent) for _, view in self.parts)
        return self.held() if has_changes and self.is_small else self

    def without(self, persons: Array) -> Shards:
        parts = [(handle, replace(view, absent=np.append(view.absent, persons))) for handle, view in self.parts]
        return replace(self, parts=parts)

    def keep(self, marked: Eligible) -> Shards:
        """The records that `marked` gives true for. People stay in their shards, which say nothing about them."""
        return self.transform(partial(_marked_records, marked))

    def keep_for_many_passes(self, marked: Eligible) -> Shards:
        """As `keep`, but the marks are worked out once. Of a large release only they are held, and no copy."""
        if self.is_small:
            return self.keep(marked).held()
        return self.transform(partial(_with_marks, marked)).held().transform(_by_marks)

    def only(self, persons: Array) -> Shards:
        """This comes before any other change, because it is cheap and leaves little for them to do."""
        first = partial(_with_persons, persons=persons)
        parts = [(handle, replace(view, steps=(first, *view.steps))) for handle, view in self.parts]
        return replace(self, parts=parts)

    def gather(self, persons: Array) -> Traces:
        """A few people's traces, in one place."""
        return self.only(persons).whole()

    def whole(self) -> Traces:
        return _joined(self.machine.map(_viewed, self.parts))

    def in_turn(self) -> Iterator[Traces]:
        """Each shard that holds anyone comes here, one at a time."""
        for part in self.parts:
            [shard] = self.machine.map(_viewed, [part])
            if shard.people:
                yield shard

    def as_parts(self) -> Parts[Traces]:
        return Parts(self.machine.start(_viewed, self.parts), self.machine)

    def regrouped(self, part: Array, count: int) -> Parts[Traces]:
        """In so many parts, of which some may be empty. `part` is per person number."""
        return Shuffle(partial(_split, part), _joined).of(self.as_parts(), count)

    def per_person(self, work: Callable[..., Array], *arguments: Any) -> Array:
        """The values that `work` gives for each shard's people, in the order of their numbers."""
        return np.concatenate(self.map(work, *arguments), axis=-1)[..., np.argsort(self.persons())]

    def persons(self) -> Array:
        return np.concatenate([np.zeros(0, np.int64), *self.map(lambda shard: shard.person)])

    def counts_of(self, persons: Array) -> Array:
        """Each of these people's records; zero for those who are not here."""
        return self.sum(_counts_of, persons)

    def holds(self, persons: Array) -> Array:
        return self.counts_of(persons) > 0

    def choose(self, most: int, draws: Draws, eligible: Eligible | None = None) -> tuple[Array, int]:
        """Up to `most` eligible people at random, the same for any sharding, and how many were eligible."""
        persons, priorities, counts = zip(*self.map(_lowest_priorities, most, draws, eligible), strict=True)
        return np.concatenate(persons)[np.argsort(np.concatenate(priorities))[:most]], sum(counts)

    def sample(self, most: int, draws: Draws, eligible: Eligible | None = None) -> tuple[Traces, int]:
        """As `choose`, with their traces."""
        chosen, count = self.choose(most, draws, eligible)
        return self.gather(chosen), count

    def renumbered(self, precedence: Array) -> tuple[Shards, Array]:
        """Fingerprints and numbers as if all people had been read in one place, for shards that were built apart.

        People are counted shard after shard; `precedence` is their order among those with the same records. Also
        returns who has each new number.
        """
        hashes = self.machine.map(_hashes, self.parts)
        fingerprint = np.empty(len(precedence), np.uint64)
        fingerprint[precedence] = fingerprints(np.concatenate(hashes)[precedence])
        order = np.argsort(fingerprint)
        edges = offsets_of(np.array([len(own) for own in hashes]))[1:-1]
        shares = zip(self.parts, np.split(fingerprint, edges), np.split(np.argsort(order), edges), strict=True)
        calls: Calls = [(*part, own, person) for part, own, person in shares]
        return Shards.held_by(self.machine, self.machine.start(_renumbered, calls)), order


def _viewed(source: Traces, view: View) -> Traces:
    return view.of(source)


def _joined(shards: list[Traces]) -> Traces:
    return join_traces([shard for shard in shards if shard.people] or shards[:1])


def _split(part: Array, shard: Traces, edges: list[int]) -> list[Traces]:
    own = part[shard.person]
    return [_keeping(shard, (own >= start) & (own < stop)) for start, stop in pairwise(edges)]


def _if_anyone[Result](source: Traces, view: View, work: Callable[..., Result], *arguments: Any) -> list[Result]:
    shard = view.of(source)
    return [work(shard, *arguments)] if shard.people else []


def _combined[Result](
    combine: Callable[[Result, Result], Result], left: list[Result], right: list[Result]
) -> list[Result]:
    return [combine(*left, *right)] if left and right else left or right


def _with_points(source: Traces, view: View) -> Traces:
    shard = view.of(source)
    _ = shard.xyz  # cached, so that every later view inherits it
    return shard


def _size(shard: Traces) -> tuple[int, int]:
    return shard.people, shard.records


def _counts_of(shard: Traces, persons: Array) -> Array:
    return np.append(shard.counts, 0)[shard.find(persons)]


def _marked_records(marked: Eligible, shard: Traces) -> Traces:
    return shard.keep(marked(shard))


def _with_marks(marked: Eligible, shard: Traces) -> Traces:
    return replace(shard, marked=marked(shard))


def _by_marks(shard: Traces) -> Traces:
    assert shard.marked is not None
    return replace(shard, marked=None).keep(shard.marked)


def _keeping(shard: Traces, people: Array) -> Traces:
    return shard if people.all() else shard.select(np.flatnonzero(people))


def _with_persons(shard: Traces, persons: Array) -> Traces:
    return _keeping(shard, np.isin(shard.person, persons))


def _lowest_priorities(shard: Traces, most: int, draws: Draws, eligible: Eligible | None) -> tuple[Array, Array, int]:
    positions = np.flatnonzero(eligible(shard)) if eligible else np.arange(shard.people)
    priorities = draws.uniform(shard.fingerprint[positions])
    lowest = np.argsort(priorities)[:most]
    return shard.person[positions[lowest]], priorities[lowest], len(positions)


def _hashes(source: Traces, view: View) -> Array:
    return content_hashes(view.of(source))


def _renumbered(source: Traces, view: View, fingerprint: Array, person: Array) -> Traces:
    return replace(view.of(source), fingerprint=fingerprint, person=person).select(np.argsort(person))
