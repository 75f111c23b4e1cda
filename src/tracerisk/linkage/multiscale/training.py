"""Teach the ranker on simulated tasks, and adapt what it is taught to the real background."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tracerisk.compute.draws import Draws
from tracerisk.compute.kernels import Array
from tracerisk.data.shards import Shards
from tracerisk.data.tasks import Task
from tracerisk.data.traces import WEEK_S, Traces
from tracerisk.linkage.multiscale.depth import pays
from tracerisk.linkage.multiscale.evidence import Evidence
from tracerisk.linkage.multiscale.network import ABSENT, UNLISTED
from tracerisk.linkage.multiscale.ranker import Ranker, TrainingSet
from tracerisk.linkage.shortlist import Shortlists
from tracerisk.linkage.training.plan import training_tasks
from tracerisk.linkage.training.regimes import Mix, estimate_mix
from tracerisk.linkage.training.rounds import RealTask
from tracerisk.messages import progress

DECOY_RECORDS = 4_000
"""Enough queries to put the gain from dates well within its threshold."""
LEAST_GAIN = 0.15
"""What dates must add to the log-odds of a match. Sources that never meet gain about 0.05, and others 1.5 or more."""
STANDARD_ERRORS = 3
"""The gain must hold by so many, so that neither the seed nor a processor's last digits decide."""
FIRST_EFFORT = 0.6
"""Of the full training, for a first network that only has to tell which regimes the background resembles."""


@dataclass(frozen=True)
class Trained:
    ranker: Ranker
    deep: bool
    """Whether a longer shortlist pays."""
    real: Evidence | None
    """Of the sample, if there was one."""


@dataclass(frozen=True)
class Training:
    real_task: RealTask
    prior: Mix
    find: Callable[[Shards, Traces], tuple[Shortlists, Evidence]]
    sample: Traces | None
    """Of the real queries, if there are enough to adapt to."""
    present: float
    known_pairs: Task | None
    draws: Draws

    def run(self, queries: int) -> Trained:
        mix = self.prior
        real = None
        examples = self._simulate(mix, queries * 3 // 4 if self.sample else queries, "first")
        ranker = Ranker.train(
            examples, list(mix.values()), self.draws.about("train"), FIRST_EFFORT if self.sample else 1
        )
        if self.sample:
            progress("Adapting to the background")
            _, real = self.find(self.real_task.release, self.sample)
            simulated = ranker.embed(examples.evidence)
            absent = examples.answer == ABSENT
            mix = estimate_mix(mix, simulated, examples.regime, absent, ranker.embed(real), self.present)
            examples = TrainingSet.join([examples, self._simulate(mix, queries, "second")])
        shares = list(mix.values())
        if pairs := self.known_pairs:
            # Real pairs are one more regime, and the best there is; their number limits how much they count.
            examples = TrainingSet.join([examples, self._examples(pairs, np.full(len(pairs.truth), len(shares)))])
            shares.append(sum(shares) / 2)
        if self.sample or pairs:
            ranker = ranker.retrain(examples, shares, self.draws.about("retrain"))
        return Trained(ranker, pays(ranker, examples, shares), real)

    def dates_mislead(self, trained: Trained) -> bool:
        """Whether the two sources never meet in time, so that what simulation taught about dates does not hold."""
        return self.gain_from_dates(trained) <= LEAST_GAIN

    def gain_from_dates(self, trained: Trained) -> float:
        """A lower bound on how much worse the queries' matches get when each is moved to another's weeks."""
        if self.sample is None or trained.real is None or self.real_task.outside:
            return np.inf
        _, queries = next(self.sample.batches(DECOY_RECORDS))
        middle_s = queries.total(queries.time_s) / queries.counts
        weeks = np.round((self.draws.about("decoys").generator().permutation(middle_s) - middle_s) / WEEK_S)
        _, decoys = self.find(
            self.real_task.release, queries.shifted(queries.spread(np.where(weeks, weeks, 1) * WEEK_S))
        )
        ours, theirs = (
            np.logaddexp.reduce(trained.ranker.score(evidence)[0], axis=1, initial=-3)
            for evidence in (trained.real.select(np.arange(queries.people)), decoys)
        )
        gain = np.clip(ours - theirs, -5, 5)
        return float(gain.mean() - STANDARD_ERRORS * gain.std() / np.sqrt(len(gain)))

    def _simulate(self, mix: Mix, queries: int, turn: str) -> TrainingSet:
        tasks = training_tasks(self.real_task, mix, queries, self.draws.about(turn))
        return TrainingSet.join([self._examples(task, regime) for task, regime in tasks])

    def _examples(self, task: Task, regime: Array) -> TrainingSet:
        found, evidence = self.find(task.release, task.background)
        hit = found.person == task.truth[:, None]
        missed = np.where(task.release.holds(task.truth), UNLISTED, ABSENT)
        return TrainingSet(evidence, np.where(hit.any(axis=1), hit.argmax(axis=1), missed), regime)
