"""One stage of DPLink's training: binary cross-entropy, until F1 and AUC on held-out people stop rising."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from tracerisk.linkage.dplink.model import Encoded, Network
from tracerisk.linkage.dplink.pairs import PairSampler, Triples
from tracerisk.linkage.neural.settings import NeuralSettings
from tracerisk.linkage.neural.training import train_to_convergence
from tracerisk.linkage.neural.vocabulary import Sequences

BATCH = 32
"""The paper's."""
NEXT_LOCATION_WEIGHT = 0.1
"""The paper gives none. This makes the two losses about equal at the start."""
VALIDATION_SHARE = 1 / 7
"""The paper has six parts for training to one for validation."""
VALIDATION_BATCHES = 32
"""A thousand examples put the AUC within about 0.01."""


@dataclass(frozen=True)
class Trainer:
    model: Network
    settings: NeuralSettings
    device: torch.device
    rng: np.random.Generator

    def run(self, name: str, pairs: PairSampler, rate: float) -> int:
        """The number of steps taken. There are none if nobody gives a positive example."""
        usable = np.flatnonzero(pairs.combinations)
        if not len(usable):
            return 0
        people, person = np.unique(pairs.person[pairs.match[usable]], return_inverse=True)
        held = (self.rng.permutation(len(people)) < VALIDATION_SHARE * len(people))[person]
        training = usable if held.all() else usable[~held]
        examples = int(pairs.queries.counts[training].sum())
        batches = min(VALIDATION_BATCHES, 1 + examples // BATCH)
        validation = [pairs.draw(BATCH, usable[held], self.rng) for _ in range(batches)]
        return train_to_convergence(
            name,
            self.model,
            lambda: self.loss(pairs.draw(BATCH, training, self.rng)),
            lambda: self._quality(validation),
            self.settings.steps(examples, BATCH),
            rate,
        )

    def loss(self, triples: Triples) -> Tensor:
        tokens, encoded = self._encode(triples)
        right, wrong = self._logits(encoded)
        linking = (softplus(-right) + softplus(wrong)).mean()
        return linking + NEXT_LOCATION_WEIGHT * self.model.next_location_loss(tokens, encoded)

    def _quality(self, batches: list[Triples]) -> float:
        logits = [self._logits(self._encode(triples)[1]) for triples in batches]
        right, wrong = (torch.cat(side) for side in zip(*logits, strict=True))
        f1 = 2 * (right > 0).sum() / (len(right) + (right > 0).sum() + (wrong > 0).sum())
        auc = (right[:, None] > wrong[None]).double().mean()
        return float(f1 + auc)

    def _encode(self, triples: Triples) -> tuple[Tensor, Encoded]:
        tokens, mask = Sequences.join([triples.queries, triples.matches, triples.strangers]).padded(self.device)
        return tokens, self.model.encode(tokens, mask)

    def _logits(self, encoded: Encoded) -> tuple[Tensor, Tensor]:
        """For the matches, and for the strangers."""
        queries, matches, strangers = (
            Encoded(*parts) for parts in zip(*(own.chunk(3) for own in encoded), strict=True)
        )
        return self.model(queries, matches), self.model(queries, strangers)
