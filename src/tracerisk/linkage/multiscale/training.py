"""Teach the ranker on simulated tasks, and adapt what it is taught to the real background."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from tracerisk.compute.draws import Draws
from tracerisk.compute.kernels import Array
from tracerisk.data.shards import Shards
from tracerisk.data.tasks import Task
from tracerisk.data.traces import WEEK_S, Traces
from tracerisk.linkage.multiscale.depth import gain_from_depth
from tracerisk.linkage.multiscale.evidence import Evidence
from tracerisk.linkage.multiscale.network import ABSENT, UNLISTED
from tracerisk.linkage.multiscale.ranker import Ranker, TrainingSet
from tracerisk.linkage.shortlist import Shortlists
from tracerisk.linkage.training.plan import training_tasks
from tracerisk.linkage.training.regimes import Mix, estimate_mix
from tracerisk.linkage.training.rounds import RealTask
from tracerisk.messages import progress

DECOY_RECORDS = 3_000
"""Enough queries to put the gain from dates well within its threshold."""
LEAST_GAIN = 0.15
"""What dates must add to the log-odds of a match. Sources that never meet gain about 0.05, and others 1.5 or more."""
STANDARD_ERRORS = 3
"""The gain must hold by so many, so that neither the seed nor a processor's last digits decide."""
FIRST_SHARE, FIRST_EFFORT = 0.3, 0.3
"""Of the queries and the steps, for a first network that only has to tell which regimes the background resembles."""


@dataclass(frozen=True)
class Trained:
    ranker: Ranker
    gain_from_depth: float
    real: Evidence | None
    """Of the sample, if there was one."""


@dataclass(frozen=True)
class Training:
    real_task: RealTask
    prior: Mix
    find: Callable[[Shards, Traces], list[tuple[Shortlists, Evidence]]]
    """Gives the queries' lists and evidence, a batch at a time."""
    sample: Traces | None
    """Of the real queries, if there are enough to adapt to."""
    present: float
    known_pairs: Task | None
    draws: Draws

    def run(self, start: Ranker, queries: int, effort: float = 1) -> Trained:
        mix = self.prior
        real = None
        ranker = start
        parts = []
        if self.sample:
            first = self.simulate(mix, int(queries * FIRST_SHARE), "first")
            ranker = ranker.trained(first, list(mix.values()), self.draws.about("first"), FIRST_EFFORT * effort)
            progress("Adapting to the background")
            real = self._of_real(self.sample)
            simulated = ranker.embed(first.evidence)
            mix = estimate_mix(mix, simulated, first.regime, first.answer == ABSENT, ranker.embed(real), self.present)
            parts.append(first)
        parts += self._batches(mix, queries, "second")
        shares = list(mix.values())
        if pairs := self.known_pairs:
            # Real pairs are one more regime, and the best there is; their number limits how much they count.
            parts += self._examples(pairs, np.full(len(pairs.truth), len(shares)))
            shares.append(sum(shares) / 2)
        examples = TrainingSet.join(parts)
        ranker = ranker.trained(examples, shares, self.draws.about("train"), effort)
        return Trained(ranker, gain_from_depth(ranker, examples, shares), real)

    def dates_mislead(self, trained: Trained) -> bool:
        """Whether the two sources never meet in time, so that what simulation taught about dates does not hold."""
        return self.gain_from_dates(trained) <= LEAST_GAIN

    def gain_from_dates(self, trained: Trained) -> float:
        """A lower bound on how much worse the queries' matches get when each is moved to another's weeks."""
        if self.sample is None or trained.real is None or self.real_task.outside:
            return np.inf
        queries = self.sample.select(np.flatnonzero(trained.real.offsets[:-1] < DECOY_RECORDS))
        middle_s = queries.total(queries.time_s) / queries.counts
        weeks = np.round((self.draws.about("decoys").generator().permutation(middle_s) - middle_s) / WEEK_S)
        decoys = self._of_real(queries.shifted(queries.spread(np.where(weeks, weeks, 1) * WEEK_S)))
        ours, theirs = (
            np.logaddexp.reduce(trained.ranker.score(evidence)[0], axis=1, initial=-3)
            for evidence in (trained.real.run(0, queries.people), decoys)
        )
        gain = np.clip(ours - theirs, -5, 5)
        return float(gain.mean() - STANDARD_ERRORS * gain.std() / np.sqrt(len(gain)))

    def simulate(self, mix: Mix, queries: int, turn: str) -> TrainingSet:
        return TrainingSet.join(list(self._batches(mix, queries, turn)))

    def _of_real(self, queries: Traces) -> Evidence:
        return Evidence.join([evidence for _, evidence in self.find(self.real_task.release, queries)])

    def _batches(self, mix: Mix, queries: int, turn: str) -> Iterator[TrainingSet]:
        for task, regime in training_tasks(self.real_task, mix, queries, self.draws.about(turn)):
            yield from self._examples(task, regime)

    def _examples(self, task: Task, regime: Array) -> Iterator[TrainingSet]:
        release = task.release.held_if_small()
        missed = np.where(release.holds(task.truth), UNLISTED, ABSENT)
        first = 0
        for found, evidence in self.find(release, task.background):
            own = slice(first, first := first + evidence.queries)
            hit = found.person == task.truth[own, None]
            yield TrainingSet(evidence, np.where(hit.any(axis=1), hit.argmax(axis=1), missed[own]), regime[own])
