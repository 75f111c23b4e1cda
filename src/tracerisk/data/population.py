"""Everyone's visits and moves, in parts."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tracerisk.compute.distinct import distinct
from tracerisk.compute.kernels import Array, offsets_of
from tracerisk.compute.parts import Parts
from tracerisk.data.activity import Activity


@dataclass(frozen=True, eq=False)
class Population:
    """Each person is whole in one part. Their numbers do not depend on the parts."""

    parts: Parts[Activity]
    numbers: list[Array]
    """Per part, and per person of its activity."""

    @classmethod
    def of(cls, parts: Parts[Activity], keys: list[Array]) -> Population:
        """People are numbered in the order of their `keys`."""
        rank = np.argsort(np.argsort(np.concatenate(keys), kind="stable"))
        return cls(parts, np.split(rank, offsets_of(np.array([len(own) for own in keys]))[1:-1]))

    @property
    def people(self) -> int:
        return sum(map(len, self.numbers))

    @cached_property
    def visits(self) -> Array:
        """Per person."""
        visits = np.empty(self.people, np.int64)
        visits[np.concatenate(self.numbers)] = self.parts.concatenated(lambda own: np.bincount(own.person))
        return visits

    @property
    def are_trips(self) -> bool:
        return any(self.parts.map(lambda own: own.are_trips))

    def in_parts(self, values: Array) -> Parts[Array]:
        """From a value per person: those of each part's people."""
        return Parts([values[own] for own in self.numbers])

    def of_people(self, people: Array) -> Activity:
        """In one place and in this order, numbered from 0."""
        position = np.full(self.people, -1)
        position[people] = np.arange(len(people))
        positions = self.in_parts(position)
        found = self.parts.map(lambda own, at: own.of_people(np.flatnonzero(at >= 0)), positions)
        order = np.argsort(np.concatenate([at[at >= 0] for at in positions.handles]))
        return Activity.joined(found).of_people(order)

    def keep(self, marked: Callable[[Activity], Array]) -> Population:
        """The visits that `marked` gives true for. Whoever has none left is gone."""
        kept = self.parts.then(lambda own: own.keep(marked(own)))
        keys = kept.map(lambda own, numbers: numbers[distinct(own.person)], Parts(self.numbers))
        return Population.of(kept.then(lambda own: own.of_people(distinct(own.person))), keys)


def joined(*populations: Population, keys: Array) -> Population:
    """`keys` order everyone anew. They are per person, one population after another."""
    firsts = offsets_of(np.array([own.people for own in populations]))
    handles = [handle for own in populations for handle in own.parts.handles]
    numbers = [first + part for own, first in zip(populations, firsts, strict=False) for part in own.numbers]
    return Population.of(replace(populations[0].parts, handles=handles), [keys[own] for own in numbers])
