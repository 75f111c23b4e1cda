"""Any attack, in the hands of someone who knows how the release was protected."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tracerisk.assembly import build_traces
from tracerisk.compute.index import factorize
from tracerisk.compute.kernels import Array
from tracerisk.data.cohorts import Cohorts
from tracerisk.data.periods import Period
from tracerisk.data.shards import Shards
from tracerisk.data.traces import Traces
from tracerisk.linkage.attack import Assumptions, Attack, Hints
from tracerisk.linkage.metrics import confidence
from tracerisk.linkage.shortlist import Shortlists, Wanted
from tracerisk.linkage.training.regimes import Regime


@dataclass(frozen=True)
class Tactic:
    """What the attacker does about the protection. The default is nothing."""

    restored: Callable[[], Shards] | None = None
    """The release as it is attacked. Its people carry numbers of the release's own."""
    adapt: Callable[[Traces], Traces] | None = None
    """Makes known records like released ones."""
    periods: Callable[[Traces], list[Array]] | None = None
    """To ask about the known records of each pseudonym's period apart."""
    regime: Regime | None = None
    cohorts: Cohorts | None = None
    """To ask about each cohort in the part of the release that follows what is known of it."""
    second_form: Callable[[Traces], Traces] | None = None
    """To ask about each known record twice: as it is, and in this form."""


class Informed(Attack[Any, Any]):
    name = "informed"

    def __init__(self, attack: Attack[Any, Any], tactic: Tactic) -> None:
        super().__init__(attack.seed, attack.resolution)
        self.attack, self.tactic = attack, tactic

    def fit(self, release: Shards, background: Traces, hints: Hints) -> None:
        """An attack that has been fitted keeps what it learnt."""
        self.everyone = release.people
        if not self.attack.is_fitted:
            self._fit(release, background, hints)
            self.attack.is_fitted = True
        self.offset_s = self.attack.offset_s

    def _fit(self, release: Shards, background: Traces, hints: Hints) -> None:
        crowd = self._crowd(release)
        questions, _ = self._questions(background)
        if cohorts := self.tactic.cohorts:
            # One cohort's task stands for all, with everyone's known records moved to just before it.
            start_s = cohorts.later_start_s[0]
            questions = questions.shifted(questions.spread(start_s - cohorts.release_start_s(questions)))
            crowd = _from(crowd, start_s)
        self.attack.fit(crowd, questions, replace(hints, regime=self.tactic.regime or hints.regime))

    def describe(self, queries: Traces) -> Any:
        return self.attack.describe(queries)

    def count(self, shard: Traces, queries: Any) -> Any:
        return self.attack.count(shard, queries)

    def search(self, shard: Traces, queries: Any, statistics: Any, wanted: Wanted) -> Shortlists:
        return self.attack.search(shard, queries, statistics, wanted)

    def score(self, release: Shards, queries: Traces, wanted: Wanted) -> Shortlists:
        """Each query takes the answer to its surest question."""
        crowd = self._crowd(release)
        questions, query = self._questions(queries)
        scored = self._by_cohort(crowd, questions, wanted.rows(query))
        if questions.people == queries.people:
            return scored.rows(np.argsort(query))
        sure = confidence(self.attack.finish(scored, crowd.people, Assumptions(joint=False)))
        surest = np.lexsort((-sure, query))
        return scored.rows(surest[np.searchsorted(query[surest], np.arange(queries.people))])

    def finish(self, found: Shortlists, candidates: int, assumptions: Assumptions) -> Shortlists:
        return self.attack.finish(found, candidates, assumptions)

    def _by_cohort(self, crowd: Shards, questions: Traces, wanted: Wanted) -> Shortlists:
        if self.tactic.cohorts is None:
            return self.attack.score(crowd, questions, wanted)
        starts_s, cohort = np.unique(self.tactic.cohorts.release_start_s(questions), return_inverse=True)
        members = [np.flatnonzero(cohort == n) for n in range(len(starts_s))]
        parts = [
            self.attack.score(_from(crowd, start_s), questions.select(own), wanted.rows(own))
            for start_s, own in zip(starts_s, members, strict=True)
        ]
        return Shortlists.stack(parts).rows(np.argsort(np.concatenate(members)))

    def _crowd(self, release: Shards) -> Shards:
        """The release is restored once. Later it may be given with some of its people taken out."""
        if self.tactic.restored is None:
            return release
        restored = self.tactic.restored()
        fewer = restored.only(release.persons()) if release.people < self.everyone else restored
        return fewer if fewer.people else release

    def _questions(self, queries: Traces) -> tuple[Traces, Array]:
        """What is asked, and the query that each question belongs to."""
        if self.tactic.second_form:
            queries = _in_both_forms(queries, self.tactic.second_form(queries))
        if not self.tactic.adapt and not self.tactic.periods:
            return queries, np.arange(queries.people)
        known = self.tactic.adapt(queries) if self.tactic.adapt else queries
        owner = queries.owner
        question, first = factorize(owner, *(self.tactic.periods(queries) if self.tactic.periods else []))
        questions, numbers = build_traces(question, zoned=known.zoned, **known.columns())
        return questions, owner[first][numbers]


def _in_both_forms(one: Traces, other: Traces) -> Traces:
    """People keep their positions."""
    columns = {name: np.append(values, getattr(other, name)) for name, values in one.columns().items()}
    if one.trip is not None:
        columns["trip"] = np.append(2 * one.trip, 2 * one.trip + 1)
    both, owners = build_traces(np.tile(one.owner, 2), zoned=one.zoned, **columns)
    return both.select(np.argsort(owners))


def _from(crowd: Shards, start_s: float) -> Shards:
    later = crowd.keep_for_many_passes(Period(start_s, np.inf).holds)
    return later if later.people else crowd
