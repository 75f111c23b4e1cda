"""Step 3: train the network on simulated tasks, and score real shortlists with it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from tracerisk.compute.descent import Weights, descend, softmax
from tracerisk.compute.draws import Draws
from tracerisk.compute.kernels import Array, in_threads
from tracerisk.linkage.multiscale.evidence import Evidence
from tracerisk.linkage.multiscale.network import ABSENT, UNLISTED, Pass, initial_weights

MEMBERS = 2
"""Networks whose logits are averaged. Six added under half a point."""
BATCH_QUERIES = 32
BATCH_RECORDS = 160
"""Long queries come in smaller batches, so that a step takes the same time."""
STEPS = 500
EPOCHS = 5
"""A small training set gets fewer steps, or it would be learnt by heart."""
RATE = 0.01
DECAY = 0.1
"""Both are high, as suits a small network with few steps."""
LEAST_DEVIATION = 0.3
"""Added to each input's, so that one that hardly varied in training is not blown up."""


@dataclass(frozen=True)
class TrainingSet:
    """Simulated queries with their answers: a place on the shortlist, `UNLISTED` or `ABSENT`."""

    evidence: Evidence
    answer: Array
    regime: Array

    @classmethod
    def join(cls, parts: Sequence["TrainingSet"]) -> "TrainingSet":
        if len(parts) == 1:
            return parts[0]
        answer, regime = (np.concatenate([getattr(p, name) for p in parts]) for name in ("answer", "regime"))
        return cls(Evidence.join([part.evidence for part in parts]), answer, regime)

    def chances(self, shares: Sequence[float]) -> Array:
        """How often to train on each query so that the regimes come in these shares."""
        seen = np.bincount(self.regime, minlength=len(shares))
        # A regime with few queries does not get its full share, or the network would learn them by heart.
        chance: Array = (np.array(shares) / (seen + len(self.regime) / 25))[self.regime] + 1e-12
        chance /= chance.sum()
        return chance


@dataclass(frozen=True)
class Scaling:
    """Centres and scales the inputs, and keeps real ones within the range that training saw."""

    tables: dict[str, tuple[Array, Array, Array, Array]]

    @classmethod
    def of(cls, evidence: Evidence) -> "Scaling":
        tables = {"context": evidence.context, "pairs": evidence.pairs.reshape(-1, evidence.pairs.shape[-1])}
        return cls(
            {name: (t.min(0), t.max(0), t.mean(0), 1 / (t.std(0) + LEAST_DEVIATION)) for name, t in tables.items()}
        )

    def apply(self, evidence: Evidence) -> Evidence:
        context, pairs = (
            (np.clip(getattr(evidence, name), low, high) - centre) * factor
            for name, (low, high, centre, factor) in self.tables.items()
        )
        return replace(evidence, context=context, pairs=pairs)


@dataclass(frozen=True)
class Ranker:
    scaling: Scaling
    members: list[Weights]
    absent_odds: float = 1.0
    """How often the training queries were absent from the release, against present."""

    @classmethod
    def train(cls, examples: TrainingSet, shares: Sequence[float], draws: Draws, effort: float = 1) -> "Ranker":
        members = [initial_weights(examples.evidence, draws.about(("start", m)).generator()) for m in range(MEMBERS)]
        return cls(Scaling.of(examples.evidence), members).retrain(examples, shares, draws, effort)

    def retrain(self, examples: TrainingSet, shares: Sequence[float], draws: Draws, effort: float = 1) -> "Ranker":
        chance = examples.chances(shares)
        scaled = self.scaling.apply(examples.evidence)

        def train(member: int) -> Weights:
            return _trained(self.members[member], scaled, examples.answer, chance, effort, draws.about(member))

        with threadpool_limits(1, "blas"):
            members = in_threads(train, range(MEMBERS))
        absent = float(np.clip(chance[examples.answer == ABSENT].sum(), 0.01, 0.99))
        return Ranker(self.scaling, members, absent / (1 - absent))

    def score(self, evidence: Evidence) -> tuple[Array, Array]:
        """Log-odds against "not in the release", at even prior odds: per candidate, and for the unlisted."""
        logits = self._in_batches(evidence, lambda b: np.mean([Pass(m, b).logits for m in self.members], axis=0))
        # Rounding lets candidates with the same evidence tie, whatever order their sums were taken in.
        logits = (logits.astype(np.float64) + np.log(self.absent_odds)).round(4)
        return np.where(evidence.listed, logits[:, :UNLISTED], -np.inf), logits[:, UNLISTED]

    def embed(self, evidence: Evidence) -> Array:
        """Per query: the evidence for its likely match, which shows how the two sources differ."""

        def embedding(batch: Evidence) -> Array:
            result = Pass(self.members[0], batch)
            likely: Array = np.einsum("qk,qkf->qf", softmax(result.logits[:, :UNLISTED]), result.plain)
            return likely

        return self._in_batches(evidence, embedding).astype(np.float64)

    def _in_batches(self, evidence: Evidence, work: Callable[[Evidence], Array]) -> Array:
        count = min(evidence.queries, 1 + len(evidence.weight) // BATCH_RECORDS + evidence.queries // 64)
        batches = np.array_split(np.arange(evidence.queries), count)
        with threadpool_limits(1, "blas"):
            return np.concatenate(in_threads(lambda b: work(self.scaling.apply(evidence.select(b))), batches))


def _trained(start: Weights, evidence: Evidence, answers: Array, chance: Array, effort: float, draws: Draws) -> Weights:
    size = int(np.clip(BATCH_RECORDS / (chance @ np.diff(evidence.offsets)), 12, BATCH_QUERIES))
    steps = int(effort * np.clip(EPOCHS / (chance @ chance) / size, 80, STEPS))
    batches = draws.generator().choice(len(answers), (steps, size), p=chance)
    return descend(
        start, lambda weights, own: Pass(weights, evidence.select(own)).gradient(answers[own]), batches, RATE, DECAY
    )
