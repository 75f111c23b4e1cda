"""`dplink` (Feng et al.). The attacker has another service's traces, and perhaps some pairs matched already."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from torch import nn

from tracerisk.compute.draws import Draws
from tracerisk.compute.kernels import Array
from tracerisk.data.shards import Shards
from tracerisk.data.tasks import Task
from tracerisk.data.traces import DAY_S, Traces
from tracerisk.linkage.attack import Hints
from tracerisk.linkage.classic.lrcf import Lrcf
from tracerisk.linkage.dplink.model import Network
from tracerisk.linkage.dplink.pairs import PairSampler
from tracerisk.linkage.dplink.scoring import score_pairs
from tracerisk.linkage.dplink.training import Trainer
from tracerisk.linkage.keyed import Keyed, Popularity
from tracerisk.linkage.metrics import confidence
from tracerisk.linkage.neural import settings as hyper
from tracerisk.linkage.neural.attack import MOST_TRAINED, NeuralAttack
from tracerisk.linkage.neural.vocabulary import Slices
from tracerisk.linkage.shared_keys import Rows
from tracerisk.linkage.shortlist import Shortlists, Wanted
from tracerisk.linkage.training.plan import prior_mix, training_tasks
from tracerisk.linkage.training.rounds import RealTask

WARM_UP_RATE, FINE_TUNE_RATE = 1e-3, 5e-4
"""The paper's Table 4."""
SIMULATED_PAIRS = 12_000
"""More than fine-tuning sees before it converges."""
FIRST_ROUND_QUERIES, CONFIDENT_SHARE = 2_000, 0.2
"""Only the clearest picks are right often enough to learn from."""


class Dplink(NeuralAttack):
    """The comparator's logit, on a shortlist by `lrcf`."""

    name = "dplink"
    least_listed = 32
    steps_taken = 0

    def default_settings(self) -> hyper.NeuralSettings:
        return hyper.DPLINK

    def build(self, shapes: dict[str, tuple[int, ...]] | None = None) -> nn.Module:
        return Network(len(self.vocabulary), self.settings)

    def teach(self, release: Shards, background: Traces, hints: Hints, draws: Draws) -> None:
        sources = [source.sample(MOST_TRAINED, draws)[0] for source in (release, Shards.of(background))]
        self.warm_up(max(sources, key=lambda source: source.records / source.people), draws)
        if hints.known_pairs:
            self.fine_tune([hints.known_pairs], draws)
            return
        real_task = RealTask.of(Shards.of(sources[0]), background)
        mix = {hints.regime: 1.0} if hints.regime else prior_mix(real_task)
        queries = min(SIMULATED_PAIRS, 10 * sources[0].people + 100)
        simulated = [task for task, _ in training_tasks(real_task, mix, queries, draws)]
        self.fine_tune([*simulated, self._first_round(release, background, draws)], draws)

    def warm_up(self, dense: Traces, draws: Draws) -> None:
        """Learn whether two days of one source are one person's."""
        if not self.settings.carried:
            return
        fresh = self.build().to(self.device)
        fresh.get_buffer("location_encoder.pois").copy_(self.model.location_encoder.pois)
        self._train("Warming up", PairSampler.within(self._days(dense)), WARM_UP_RATE, draws)
        for part in set(hyper.PARTS) - set(self.settings.carried):
            setattr(self.model, part, getattr(fresh, part))

    def fine_tune(self, tasks: Sequence[Task], draws: Draws) -> None:
        """Learn whether a day of each source is one person's."""
        queries = []
        candidates = []
        for task in tasks:
            matches = task.release.gather(task.truth)
            position = matches.find(task.truth)
            if matches.people:
                queries.append(task.background.select(np.flatnonzero(position >= 0)))
                candidates.append(matches.select(position[position >= 0]))
        person = np.concatenate([part.person for part in candidates])
        ours, theirs = (Slices.join([self._slices(part) for part in side]) for side in (queries, candidates))
        self._train("Fine-tuning", PairSampler(ours, theirs, np.arange(len(person)), person), FINE_TUNE_RATE, draws)

    def _train(self, name: str, pairs: PairSampler, rate: float, draws: Draws) -> None:
        trainer = Trainer(self.model, self.settings, self.device, draws.about(name).generator())
        self.steps_taken += trainer.run(name, pairs, rate)

    def _first_round(self, release: Shards, background: Traces, draws: Draws) -> Task:
        """The warmed-up model's clearest first picks, taken as true."""
        queries, _ = Shards.of(background).sample(FIRST_ROUND_QUERIES, draws)
        self.model.double().eval()
        found = self.score(release, queries, Wanted(2)).ranked()
        self.model.float()
        clear = np.sort(np.argsort(-confidence(found), kind="stable")[: 1 + int(CONFIDENT_SHARE * queries.people)])
        return Task.of(release, [replace(queries.select(clear), person=found.person[clear, 0])])

    def _days(self, traces: Traces) -> Slices:
        return self.vocabulary.slices(traces, traces.local_s // DAY_S, self.settings.longest)

    def _slices(self, traces: Traces) -> Slices:
        if self.settings.by_day:
            return self._days(traces)
        return Slices(self.vocabulary.encode(traces, self.settings.longest), np.arange(traces.people + 1))

    def rows(self, shard: Keyed, queries: Keyed, popularity: Popularity) -> Rows:
        """The first stage, whose best candidates `rescore` looks at."""
        return Lrcf(self.seed, self.resolution).rows(shard, queries, popularity)

    def rescore(self, release: Shards, queries: Keyed, statistics: Popularity, found: Shortlists) -> Shortlists:
        logits = release.sum(self._compare, self._slices(queries.traces), found.person)
        return replace(found, score=np.where(found.listed, logits.round(7), -np.inf))

    def _compare(self, shard: Traces, queries: Slices, persons: Array) -> Array:
        logits = np.zeros(persons.shape)
        positions = shard.find(persons)
        query, place = np.nonzero(positions >= 0)
        if len(query):
            listed, candidate = np.unique(positions[query, place], return_inverse=True)
            candidates = self._slices(shard.select(listed))
            logits[query, place] = score_pairs(self.model, queries, candidates, query, candidate, self.device)
        return logits
