"""`dplink` (Feng et al.). The attacker has another service's traces, and perhaps some pairs matched already."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from tracerisk.draws import Draws
from tracerisk.kernels import Array
from tracerisk.linkage.attack import Hints
from tracerisk.linkage.classic.lrcf import Lrcf
from tracerisk.linkage.dplink.model import Encoded, Network
from tracerisk.linkage.dplink.pairs import OneSource, Triples, TwoSources
from tracerisk.linkage.keyed import Keyed, Popularity
from tracerisk.linkage.metrics import confidence
from tracerisk.linkage.neural.attack import MOST_TRAINED, TRACES_PER_BATCH, NeuralAttack
from tracerisk.linkage.neural.settings import PARTS
from tracerisk.linkage.neural.training import train
from tracerisk.linkage.neural.vocabulary import Sequences
from tracerisk.linkage.rehearsal.plan import prior_mix, rehearsals
from tracerisk.linkage.rehearsal.rounds import Stage
from tracerisk.linkage.shortlist import Shortlists, Wanted
from tracerisk.shards import Shards
from tracerisk.tasks import Task
from tracerisk.traces import Traces

BATCH = 32
WARM_UP_RATE, FINE_TUNE_RATE = 0.004, 0.001
NEXT_LOCATION_WEIGHT = 0.1
SIMULATED_PAIRS = 12_000
FIRST_ROUND_QUERIES, CONFIDENT_SHARE = 2_000, 0.2
VALIDATION_SHARE, MOST_VALIDATED = 1 / 7, 512
PAIRS_PER_BATCH = 1_024


class Dplink(NeuralAttack, Lrcf):
    """The comparator's logit, on a shortlist by `lrcf`."""

    name = "dplink"
    least_listed = 32
    warm_up_source: Traces | None = None
    """By default, whichever file has the longer traces."""

    def build(self, shapes: dict[str, tuple[int, ...]] | None = None) -> nn.Module:
        return Network(len(self.vocabulary), self.settings)

    def teach(self, release: Shards, background: Traces, hints: Hints, draws: Draws) -> None:
        crowd, rng = release.sample(MOST_TRAINED, draws)[0], draws.generator()
        if self.settings.carried:
            sample = Shards.of(background).sample(MOST_TRAINED, draws)[0]
            self._warm_up(self.warm_up_source or max(crowd, sample, key=lambda t: t.records / t.people), rng)
        if hints.known_pairs:
            pairs = TwoSources.of([hints.known_pairs], crowd, self.vocabulary, self.settings.longest)
        else:
            stage = Stage.of(Shards.of(crowd), background)
            mix = {hints.regime: 1.0} if hints.regime else prior_mix(stage)
            tasks = [task for task, _ in rehearsals(stage, mix, min(SIMULATED_PAIRS, 10 * crowd.people + 100), draws)]
            pairs = TwoSources.of(
                [*tasks, self._first_round(release, background, draws)], None, self.vocabulary, self.settings.longest
            )
        self._fine_tune(pairs, rng)

    def _warm_up(self, source: Traces, rng: np.random.Generator) -> None:
        pairs, fresh = OneSource.of(source, self.vocabulary), self.build().to(self.device)
        fresh.get_buffer("location_encoder.pois").copy_(self.model.location_encoder.pois)
        steps = self.settings.steps(source.people, BATCH)
        train(
            "Warming up",
            self.model,
            lambda: self._loss(pairs.draw(BATCH, self.settings.longest, rng)),
            steps,
            WARM_UP_RATE,
        )
        for part in set(PARTS) - set(self.settings.carried):
            setattr(self.model, part, getattr(fresh, part))

    def _first_round(self, release: Shards, background: Traces, draws: Draws) -> Task:
        """The warmed-up model's clearest first picks, taken as true."""
        queries, _ = Shards.of(background).sample(FIRST_ROUND_QUERIES, draws)
        self.model.double().eval()
        found = self.score(release, queries, Wanted(2)).ranked()
        self.model.float()
        clear = np.sort(np.argsort(-confidence(found), kind="stable")[: 1 + int(CONFIDENT_SHARE * queries.people)])
        return Task.of(release, [replace(queries.select(clear), person=found.person[clear, 0])])

    def _fine_tune(self, pairs: TwoSources, rng: np.random.Generator) -> None:
        people, person = np.unique(pairs.person[pairs.match], return_inverse=True)
        held = (rng.permutation(len(people)) < VALIDATION_SHARE * len(people))[person]
        training = np.flatnonzero(~held if not held.all() else held)
        validation = pairs.triples(rng.choice(np.flatnonzero(held), min(4 * held.sum(), MOST_VALIDATED)), rng)

        def quality() -> float:
            queries, matches, strangers = self._encode(validation)
            right, wrong = self.model(queries, matches), self.model(queries, strangers)
            f1 = 2 * (right > 0).sum() / (len(right) + (right > 0).sum() + (wrong > 0).sum())
            return float(f1 + (right[:, None] > wrong[None]).double().mean())

        steps = self.settings.steps(len(training), 4 * BATCH)
        train(
            "Fine-tuning",
            self.model,
            lambda: self._loss(pairs.triples(rng.choice(training, BATCH), rng)),
            steps,
            FINE_TUNE_RATE,
            quality,
        )

    def _encode(self, triples: Triples) -> tuple[Encoded, Encoded, Encoded]:
        queries, count = self.model.encode(*triples[0].padded(self.device)), len(triples[0])
        others = self.model.encode(*Sequences.join(triples[1:]).padded(self.device))
        return queries, others.take(slice(count)), others.take(slice(count, None))

    def _loss(self, triples: Triples) -> Tensor:
        """Binary cross-entropy, with half the negative weight on a near stranger and half on a random one."""
        queries, matches, strangers = self._encode(triples)
        shuffled = Encoded(*(part.roll(1, 0) for part in strangers))
        wrong = (softplus(self.model(queries, strangers)) + softplus(self.model(queries, shuffled))) / 2
        following = self.model.next_location_loss(triples[1].padded(self.device)[0], matches)
        loss: Tensor = (softplus(-self.model(queries, matches)) + wrong).mean() + NEXT_LOCATION_WEIGHT * following
        return loss

    def rescore(self, release: Shards, queries: Keyed, statistics: Popularity, found: Shortlists) -> Shortlists:
        logits = release.sum(self._compare, self.vocabulary.encode(queries.traces, self.settings.longest), found.person)
        return replace(found, score=np.where(found.listed, logits.round(7), -np.inf))

    @torch.no_grad()
    def _compare(self, shard: Traces, queries: Sequences, persons: Array) -> Array:
        """Each listed candidate is encoded once, and then meets every query that lists them."""
        logits, positions = np.zeros(persons.shape), shard.find(persons)
        for first in range(0, len(queries), 16 * TRACES_PER_BATCH):
            query, place = np.nonzero(positions[first : first + 16 * TRACES_PER_BATCH] >= 0)
            if not len(query):
                continue
            asked = self.model.encode(*queries.select(first + np.arange(query[-1] + 1)).padded(self.device))
            listed, candidate = np.unique(positions[first + query, place], return_inverse=True)
            candidates = self.vocabulary.encode(shard.select(listed), self.settings.longest)
            for start in range(0, len(listed), TRACES_PER_BATCH):
                batch = np.arange(start, min(start + TRACES_PER_BATCH, len(listed)))
                encoded = self.model.encode(*candidates.select(batch).padded(self.device))
                mine = np.flatnonzero(candidate // TRACES_PER_BATCH == start // TRACES_PER_BATCH)
                for pairs in np.array_split(mine, 1 + len(mine) // PAIRS_PER_BATCH):
                    ours, theirs = (
                        torch.from_numpy(which).to(self.device) for which in (query[pairs], candidate[pairs] - start)
                    )
                    logits[first + query[pairs], place[pairs]] = (
                        self.model(asked.take(ours), encoded.take(theirs)).cpu().numpy()
                    )
        return logits
