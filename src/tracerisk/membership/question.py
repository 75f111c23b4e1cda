"""What every membership attack is given, and what it gives."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tracerisk.compute.draws import hashed
from tracerisk.compute.index import factorize, slots_among
from tracerisk.compute.kernels import Array
from tracerisk.data.activity import Activity

LEAST_EXPECTED = 0.01
"""Of any cell. That nobody was seen there does not make it impossible."""


@dataclass(frozen=True, eq=False)
class Keys:
    """Visits or moves, each in a cell of a table. A cell has two sides, such as its place and its time."""

    person: Array
    first: Array
    second: Array

    @cached_property
    def cell(self) -> Array:
        return hashed([self.first, self.second])


@dataclass(frozen=True, eq=False)
class Tally:
    """One table of counts, as an attacker reads it."""

    keys_of: Callable[[Activity], Keys]
    shown: Keys
    records: Array | None
    people: Array | None = None
    hidden_below: int | None = None
    """A cell that is not shown has fewer people or, if those are not counted, records. None if that tells nothing."""
    noise: float = 0.0
    """The standard deviation of what was added to each count."""
    is_true: bool = True
    """Whether the counts are those of real records."""
    are_flows: bool = False

    @property
    def counts(self) -> Array:
        """Of people if the table has those."""
        counts = self.records if self.people is None else self.people
        assert counts is not None
        return counts


@dataclass(frozen=True, eq=False)
class Published:
    tallies: list[Tally]
    traces: Activity | None = None
    """Of synthetic data."""
    trees: dict[float, Any] | None = None
    """Where attacks keep their `KDTree`s of the traces. Naming that type would load SciPy for every audit."""


@dataclass(frozen=True, eq=False)
class Evidence:
    """An entry for each target and each cell in which they are known to have been."""

    tally: Tally
    person: Array
    own: Array
    """The target's records there."""
    row: Array
    """In the table, or -1."""
    records: Array
    people: Array
    """What the cell would be expected to hold without the target."""
    lumps: Array
    """The variance of its records, per record."""

    def shown(self, counts: Array) -> Array:
        own: Array = np.append(counts, 0)[self.row]
        return own


@dataclass(frozen=True, eq=False)
class Reference:
    """Real people from the same population, none of them a target."""

    activity: Activity
    scale: float
    """How many times as many people the release has."""

    @cached_property
    def _entries(self) -> dict[Tally, tuple[Keys, Array]]:
        return {}

    def entries(self, tally: Tally) -> tuple[Keys, Array]:
        if tally not in self._entries:
            self._entries[tally] = entries_of(tally.keys_of(self.activity))
        return self._entries[tally]


@dataclass(frozen=True, eq=False)
class Question:
    published: Published
    known: Activity
    """What is known of the targets, who are numbered from 0. Nothing in it tells who is a member."""
    targets: int
    reference: Reference | None

    @cached_property
    def evidence(self) -> list[Evidence]:
        return [_evidence(tally, self.known, self.reference) for tally in self.published.tallies]

    def summed(self, terms: list[tuple[Evidence, Array]]) -> list[Array]:
        """Per target: the sum of each table's terms, and of them all, also scaled by the length of the trace."""
        sums = [np.bincount(evidence.person, own, self.targets) for evidence, own in terms]
        if not sums:
            return []
        cells = sum(np.bincount(evidence.person, minlength=self.targets) for evidence, _ in terms)
        total = np.sum(sums, axis=0)
        return [total, total / np.sqrt(cells + 1), *(sums if len(sums) > 1 else [])]


MembershipAttack = Callable[[Question], list[Array]]
"""Gives any number of scores per target, each higher for a member. The best counts, as judged on other people."""


def entries_of(keys: Keys) -> tuple[Keys, Array]:
    """One for each person and cell, with its number of records."""
    entry, first = factorize(keys.person.astype(np.int64), keys.cell)
    return Keys(keys.person[first], keys.first[first], keys.second[first]), np.bincount(entry, minlength=len(first))


def _evidence(tally: Tally, known: Activity, reference: Reference | None) -> Evidence:
    asked, own = entries_of(tally.keys_of(known))
    row = slots_among(asked.cell, tally.shown.cell)
    if reference is None:
        # The table's own margins stand in for reference people.
        counts = (tally.counts if tally.records is None else tally.records, tally.counts)
        records, people = (_from_margins(asked, tally.shown, own_counts) for own_counts in counts)
        return Evidence(tally, asked.person, own, row, records, people, np.maximum(records / people, 1))
    seen, theirs = reference.entries(tally)

    def expected(weights: Array) -> Array:
        """The mean of a gamma prior around what the margins imply, after the reference people's count."""
        prior = _from_margins(asked, seen, weights)
        mean: Array = (1 + _sums_at(asked.cell, seen.cell, weights)) / (1 / prior + 1) * reference.scale
        return mean

    overall = (theirs @ theirs + 1) / (theirs.sum() + 1)
    lumps = (_sums_at(asked.cell, seen.cell, theirs**2) + overall) / (_sums_at(asked.cell, seen.cell, theirs) + 1)
    return Evidence(tally, asked.person, own, row, expected(theirs), expected(np.ones(len(theirs))), lumps)


def _from_margins(asked: Keys, table: Keys, counts: Array) -> Array:
    first, second = (_sums_at(*sides, counts) for sides in ((asked.first, table.first), (asked.second, table.second)))
    expected: Array = (first + 0.5) * (second + 0.5) / (counts.sum() + 1) + LEAST_EXPECTED
    return expected


def _sums_at(asked: Array, keys: Array, values: Array) -> Array:
    which, first = factorize(np.append(asked, keys))
    sums: Array = np.bincount(which[len(asked) :], values, len(first))[which[: len(asked)]]
    return sums
