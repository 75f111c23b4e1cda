"""The interface that every linkage attack shares."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

from tracerisk.kernels import Array
from tracerisk.linkage.rehearsal.regimes import Regime
from tracerisk.linkage.shortlist import Shortlists
from tracerisk.shards import Shards
from tracerisk.tasks import Task
from tracerisk.traces import Traces

RECORDS_PER_BATCH = 300_000
Queries = TypeVar("Queries")


@dataclass(frozen=True)
class Assumptions:
    """What the attacker may take for granted."""

    top: int = 10
    """Candidates wanted per query."""
    present: float = 1.0
    """The share of the queries who are in the release at all."""
    joint: bool = True
    """One person has one id in each file, so queries compete for candidates."""

    def share_present(self, queries: int, candidates: int) -> float:
        """With one id each, no more queries can be present than there are candidates."""
        return min(self.present, candidates / queries) if self.joint else self.present


@dataclass(frozen=True)
class Hints:
    """What the attacker knows besides the two files."""

    regime: Regime | None = None
    """How their own source differs from the release, where a scenario states it."""
    present: float = 1.0
    known_pairs: Task | None = None
    """People whom they have matched already."""


class Attack(ABC, Generic[Queries]):
    """Fit once; then count in every shard, sum, search every shard, merge, and finish in one place.

    A result must not depend on the sharding: statistics are whole numbers, ties go by fingerprint, and random
    numbers come from `Draws`.
    """

    name: ClassVar[str]

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed

    @abstractmethod
    def fit(self, release: Shards, background: Traces, hints: Hints) -> None:
        """Learn from the release and the unlabelled background."""

    @abstractmethod
    def describe(self, queries: Traces) -> Queries:
        """A batch of queries in the form that is sent to every shard."""

    @abstractmethod
    def count(self, shard: Traces, queries: Queries) -> Array:
        """Statistics that add up across shards."""

    @abstractmethod
    def search(self, shard: Traces, queries: Queries, statistics: Array, top: int) -> Shortlists:
        """At least the shard's best `top` candidates per query, where it has that many with any evidence."""

    def rescore(self, release: Shards, queries: Queries, statistics: Array, found: Shortlists) -> Shortlists:
        """A closer look at the merged shortlists."""
        return found

    def finish(self, found: Shortlists, candidates: int, assumptions: Assumptions) -> Shortlists:
        """The step that needs every query at once. `candidates` is the number of people in the release."""
        return found

    def shortlist(self, release: Shards, queries: Queries, top: int) -> tuple[Array, Shortlists]:
        statistics = release.sum(self.count, queries)
        return statistics, Shortlists.merge(release.map(self.search, queries, statistics, top))

    def score(self, release: Shards, queries: Traces, top: int) -> Shortlists:
        """Each query's candidates, before the finish."""
        batches = map(self.describe, queries.batches(RECORDS_PER_BATCH))
        return Shortlists.stack(
            [self.rescore(release, batch, *self.shortlist(release, batch, top)) for batch in batches]
        )

    def link(self, release: Shards, queries: Traces, assumptions: Assumptions) -> Shortlists:
        """Each query's candidates, best first. Lists may be longer than `top`, so that ties can be seen."""
        return self.finish(self.score(release, queries, assumptions.top), release.people, assumptions).ranked()
