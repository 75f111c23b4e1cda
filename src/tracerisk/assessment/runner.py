"""The one place where attacks are run and scored against a key."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from tracerisk.compute.distinct import distinct
from tracerisk.compute.draws import Draws
from tracerisk.compute.kernels import Array
from tracerisk.data.tasks import NOBODY
from tracerisk.linkage.attack import Assumptions, Attack
from tracerisk.linkage.informed import Informed
from tracerisk.linkage.link_input import LinkInput
from tracerisk.linkage.metrics import Ranks
from tracerisk.linkage.shortlist import Shortlists, Wanted

FOLDS = 5
"""Each fifth of the people meets the attacker who did best on the other four."""
AS_GOOD = 0.5
"""In standard errors. On resampled real data, this lost less against the truly best attacker than 0 or 1 did."""
VALIDATION_PEOPLE = 2_000
"""They put each attacker's rate within about 0.02."""
PILOT_PEOPLE, FAR_BEHIND = 200, 3
"""An attacker who is so many standard errors behind the best so far on so many people is tried on no more."""
VALIDATION_CROWD = 10_000
"""Published attacks score every pair, so in a larger release the attackers are compared on a part of it."""


@dataclass(frozen=True)
class Trial:
    """A task with its key. An attack is given the task alone."""

    task: LinkInput
    truth: Array
    """Per query: its person, or `NOBODY`."""
    assumptions: Assumptions
    owner: Array | None = None
    """Per id of the release: its person. None if ids are people."""

    @cached_property
    def candidates(self) -> int:
        """People, however many ids each has."""
        crowd = self.task.candidates
        return crowd.people if self.owner is None else len(distinct(self.owner[crowd.persons()]))

    def asking(self, queries: Array) -> Trial:
        task = replace(self.task, queries=self.task.queries.select(queries))
        return replace(self, task=task, truth=self.truth[queries])

    def without(self, persons: Array) -> Trial:
        ids = persons if self.owner is None else np.flatnonzero(np.isin(self.owner, persons))
        return replace(self, task=replace(self.task, candidates=self.task.candidates.without(ids)))

    def in_crowd_of(self, people: int, draws: Draws) -> Trial:
        """The people who are asked about, and others at random."""
        crowd = self.task.candidates
        if self.candidates <= people:
            return self
        others, _ = crowd.choose(people, draws)
        persons = np.union1d(self.truth, others if self.owner is None else self.owner[others])
        ids = persons if self.owner is None else np.flatnonzero(np.isin(self.owner, persons))
        return replace(self, task=replace(self.task, candidates=crowd.only(ids).held()))

    def attempt(self, attack: Attack[Any, Any], wanted: Wanted | None = None) -> Attempt:
        """The attack must be fitted."""
        task = self.task
        return Attempt(
            self, attack, attack.score(task.candidates, task.queries, wanted or Wanted(self.assumptions.top))
        )


@dataclass(frozen=True)
class Attempt:
    trial: Trial
    attack: Attack[Any, Any]
    scored: Shortlists

    def of_queries(self, queries: Array) -> Attempt:
        return Attempt(self.trial.asking(queries), self.attack, self.scored.rows(queries))

    def assuming(self, assumptions: Assumptions) -> Attempt:
        return replace(self, trial=replace(self.trial, assumptions=assumptions))

    @cached_property
    def found(self) -> Shortlists:
        """Ids of the release, best first."""
        return self.attack.finish(self.scored, self.trial.task.candidates.people, self.trial.assumptions).ranked()

    @cached_property
    def ranks(self) -> Ranks:
        """Any id of a person stands for them, at the place of their best."""
        found = self.found
        owner = self.trial.owner
        if owner is not None:
            person = np.where(found.listed, owner[found.person], NOBODY)
            again = np.tril(person[:, :, None] == person[:, None], -1).any(axis=2)
            found = replace(found, person=np.where(again, NOBODY, person), score=np.where(again, -np.inf, found.score))
        return Ranks.of(found, self.trial.truth, self.trial.candidates)

    @property
    def first(self) -> Array:
        """Per query: the chance that its first pick is right."""
        first: Array = self.ranks.within(1) * (self.trial.truth != NOBODY)
        return first


@dataclass(frozen=True)
class Selection:
    """Several attackers on one trial."""

    attempts: list[Attempt]
    """Of those who were chosen for anyone."""
    chosen: Array
    """Per query: a place in `attempts`."""
    validations: list[Attempt]
    """Of every attacker, on the people whom they were compared on."""

    @classmethod
    def of(
        cls, trial: Trial, deciding: Array, standard: Sequence[Informed], own: Sequence[Informed], draws: Draws
    ) -> Selection:
        """The attackers are compared on the `deciding` queries. The user's `own` count only if they raise the rate."""
        priorities = draws.about("tryout").uniform(trial.truth[deciding])
        asked = np.sort(deciding[np.argsort(priorities, kind="stable")[:VALIDATION_PEOPLE]])
        validation = trial if len(asked) == len(trial.truth) else trial.asking(asked)
        validation = validation.in_crowd_of(VALIDATION_CROWD, draws.about("crowd"))
        pilot = np.argsort(draws.about("pilot").uniform(validation.task.queries.fingerprint))[:PILOT_PEOPLE]
        validations, given_up = _tried_in_turn(validation, standard, np.sort(pilot))
        entered = len(validations)
        validations += _tried_in_turn(validation, own, None)[0]

        fold = folds(
            np.where(trial.truth == NOBODY, trial.task.queries.fingerprint, trial.truth.astype(np.uint64)), draws
        )
        successes = np.array([attempt.first for attempt in validations])
        choices = [best_on_others(successes[:count], fold[asked])[fold] for count in (entered, len(validations))]
        winners, places = np.unique(choices, return_inverse=True)
        attempts = [validations[n] if validation is trial else trial.attempt(validations[n].attack) for n in winners]
        selections = [cls(attempts, chosen, validations + given_up) for chosen in places.reshape(2, -1)]
        return max(selections, key=lambda selection: selection.ranks.within(1)[deciding].sum())

    def of_queries(self, queries: Array) -> Selection:
        used, chosen = np.unique(self.chosen[queries], return_inverse=True)
        return Selection([self.attempts[n].of_queries(queries) for n in used], chosen, self.validations)

    @property
    def trial(self) -> Trial:
        return self.attempts[0].trial

    @property
    def leader(self) -> Attempt:
        return self.attempts[int(np.bincount(self.chosen).argmax())]

    def picked(self, per_attempt: Sequence[Array]) -> Array:
        """Each query's value from the attempt that was chosen for it."""
        picked: Array = np.array(per_attempt)[self.chosen, np.arange(len(self.chosen))]
        return picked

    @cached_property
    def ranks(self) -> Ranks:
        all_ranks = [attempt.ranks for attempt in self.attempts]
        above = self.picked([own.above for own in all_ranks])
        tied = self.picked([own.tied for own in all_ranks])
        return Ranks(above, tied, self.trial.candidates)


def _tried_in_turn(
    validation: Trial, attackers: Sequence[Informed], pilot: Array | None
) -> tuple[list[Attempt], list[Attempt]]:
    """Those who tried everyone, and those who stopped after the `pilot` queries. Nobody follows one who finds all."""
    attempts: list[Attempt] = []
    given_up = []
    piloted = None if pilot is None or 2 * len(pilot) > len(validation.truth) else validation.asking(pilot)
    to_beat = None
    for attacker in attackers:
        validation.task.fit(attacker)
        if piloted and to_beat is not None:
            attempt = piloted.attempt(attacker)
            behind = to_beat - attempt.first
            if behind.sum() > FAR_BEHIND * np.sqrt(behind @ behind):
                given_up.append(attempt)
                continue
        attempts.append(validation.attempt(attacker))
        if attempts[-1].first.min() == 1:
            break
        if piloted and pilot is not None:
            # Judged among the pilot's queries alone, as its rivals are.
            to_beat = max(attempts, key=lambda own: own.first.sum()).of_queries(pilot).first
    return attempts, given_up


def folds(people: Array, draws: Draws) -> Array:
    return (draws.about("folds").uniform(people) * FOLDS).astype(np.int64)


def best_on_others(successes: Array, fold: Array) -> Array:
    """Per fold: the first row of `successes` that is as good as any, among the people of all other folds."""
    chosen = np.zeros(FOLDS, np.int64)
    for own in np.arange(FOLDS):
        others = successes[:, fold != own].astype(np.float32)
        behind = others[others.sum(axis=1).argmax()] - others
        error = np.sqrt(np.sum(behind**2, axis=1))
        chosen[own] = np.argmax(behind.sum(axis=1) <= AS_GOOD * error)
    return chosen
