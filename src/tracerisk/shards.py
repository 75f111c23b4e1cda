"""A release as shards of people. One machine is the case of one shard."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any, TypeVar

import numpy as np

from tracerisk.draws import Draws
from tracerisk.kernels import Array
from tracerisk.traces import Traces, join_traces

Result = TypeVar("Result")


@dataclass(frozen=True)
class Shards:
    """Every person is whole in one shard. Work goes to the shards; only small results come back."""

    parts: Sequence[Traces]

    @classmethod
    def of(cls, traces: Traces, count: int = 1) -> "Shards":
        if count == 1:
            return cls([traces])
        return cls([traces.select(np.arange(first, traces.people, count)) for first in range(count)])

    @property
    def people(self) -> int:
        return sum(part.people for part in self.parts)

    @property
    def records(self) -> int:
        return sum(part.records for part in self.parts)

    def map(self, work: Callable[..., Result], *arguments: Any) -> list[Result]:
        """`work(shard, *arguments)` for every shard that holds anyone."""
        return [work(part, *arguments) for part in self.parts if part.people]

    def sum(self, work: Callable[..., Result], *arguments: Any) -> Result:
        total: Result = reduce(add, self.map(work, *arguments))
        return total

    def transform(self, work: Callable[..., Traces], *arguments: Any) -> "Shards":
        return Shards(self.map(work, *arguments))

    def gather(self, persons: Array) -> Traces:
        """A few people's traces, in one place."""
        return join_traces(self.map(_with_persons, persons))

    def holds(self, persons: Array) -> Array:
        return np.isin(persons, np.concatenate(self.map(_persons_among, persons)))

    def without(self, persons: Array) -> "Shards":
        return self.transform(_without_persons, persons) if len(persons) else self

    def with_changed(self, persons: Array, changed: Traces) -> "Shards":
        """Swap these people for `changed`, which becomes a shard of its own."""
        return Shards([*self.without(persons).parts, changed])

    def sample(self, most: int, draws: Draws, eligible: Callable[[Traces], Array] | None = None) -> tuple[Traces, int]:
        """Up to `most` eligible people at random, the same for any sharding, and how many were eligible."""
        persons, lots, counts = zip(*self.map(_lowest_lots, most, draws, eligible), strict=True)
        chosen = np.concatenate(persons)[np.argsort(np.concatenate(lots))[:most]]
        return self.gather(chosen), sum(counts)


def _persons_among(shard: Traces, persons: Array) -> Array:
    among: Array = shard.person[np.isin(shard.person, persons)]
    return among


def _with_persons(shard: Traces, persons: Array) -> Traces:
    return shard.select(np.flatnonzero(np.isin(shard.person, persons)))


def _without_persons(shard: Traces, persons: Array) -> Traces:
    return shard.keep(shard.spread(~np.isin(shard.person, persons)))


def _lowest_lots(
    shard: Traces, most: int, draws: Draws, eligible: Callable[[Traces], Array] | None
) -> tuple[Array, Array, int]:
    positions = np.flatnonzero(eligible(shard)) if eligible else np.arange(shard.people)
    lots = draws.uniform(shard.fingerprint[positions])
    lowest = np.argsort(lots)[:most]
    return shard.person[positions[lowest]], lots[lowest], len(positions)
