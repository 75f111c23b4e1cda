"""`tuler` (Gao et al. 2017). The attacker knows short pieces of a trace, and trains a classifier on the release."""

import numpy as np
import torch
from scipy.special import log_softmax
from torch import Tensor, nn
from torch.nn import functional

from tracerisk.compute.draws import Draws
from tracerisk.compute.index import slots_among
from tracerisk.compute.kernels import Array
from tracerisk.data.shards import Shards
from tracerisk.data.traces import HOUR_S, Traces
from tracerisk.errors import Refusal
from tracerisk.linkage.attack import Hints
from tracerisk.linkage.keyed import Keyed, Popularity
from tracerisk.linkage.neural.attack import NeuralAttack
from tracerisk.linkage.neural.layers import LocationEncoder, SequentialEncoder, contrast
from tracerisk.linkage.neural.settings import NeuralSettings
from tracerisk.linkage.neural.training import train
from tracerisk.linkage.neural.vocabulary import Slices
from tracerisk.linkage.shared_keys import Rows

PIECE_S = 6 * HOUR_S
LONGEST_PIECE = 12
"""Records. Few pieces of check-ins have more."""
WINDOW = 5
"""The usual one of skip-gram embeddings."""
BATCH = 256
MOST_CLASSES = 50_000
"""Every step scores all of them."""
RATE = 0.01
"""Ten times Adam's default, because training is short."""


class Classifier(nn.Module):
    people: Tensor
    """Each class's fingerprint."""

    def __init__(self, cells: int, people: int, settings: NeuralSettings) -> None:
        super().__init__()
        self.location_encoder = LocationEncoder(cells, settings)
        self.sequential_encoder = SequentialEncoder(self.location_encoder.width, settings)
        self.classes = nn.Linear(settings.width, people)
        self.register_buffer("people", torch.zeros(people, dtype=torch.int64))

    def forward(self, tokens: Tensor, mask: Tensor) -> Tensor:
        pooled: Tensor = self.sequential_encoder(self.location_encoder(tokens, mask), mask)[1]
        return pooled


class Tuler(NeuralAttack):
    """The sum, over the query's six-hour pieces, of the candidate's log-probability."""

    name = "tuler"
    classes = 0

    def fit(self, release: Shards, background: Traces, hints: Hints) -> None:
        if release.people > MOST_CLASSES:
            raise Refusal(f"tuler has one class per person, and is limited to {MOST_CLASSES:,}. Use another --attack.")
        self.classes = release.people
        super().fit(release, background, hints)

    def build(self, shapes: dict[str, tuple[int, ...]] | None = None) -> nn.Module:
        return Classifier(len(self.vocabulary), shapes["people"][0] if shapes else self.classes, self.settings)

    def teach(self, release: Shards, background: Traces, hints: Hints, draws: Draws) -> None:
        people = release.sample(MOST_CLASSES, draws)[0]
        rng = draws.generator()
        model = self.model
        model.people.copy_(torch.from_numpy(people.fingerprint.view(np.int64)))
        tokens = torch.from_numpy(self.vocabulary.encode(people).tokens).long().to(self.device)
        owner = people.owner
        context = nn.Embedding(len(self.vocabulary), self.settings.width, sparse=True, device=self.device)
        nn.init.zeros_(context.weight)

        def skip_gram() -> Tensor:
            at = rng.integers(people.records, size=2 * BATCH)
            near = np.clip(
                at + rng.integers(-WINDOW, WINDOW + 1, len(at)),
                people.offsets[owner[at]],
                people.offsets[owner[at] + 1] - 1,
            )
            return contrast(model.location_encoder.places(tokens[at]), context(tokens[near, 0]), tokens[near, 0])

        slices = self._pieces(people)
        pieces, whose = slices.sequences, slices.owner

        def classify() -> Tensor:
            picked = rng.integers(len(pieces), size=BATCH)
            logits = model.classes(model(*pieces.select(picked).padded(self.device)))
            return functional.cross_entropy(logits, torch.from_numpy(whose[picked]).to(self.device))

        steps = self.settings.steps(len(pieces), 4 * BATCH)
        train("Embedding cells", nn.ModuleList([model.location_encoder, context]), skip_gram, steps // 4, RATE)
        train("Training the classifier", model, classify, steps, RATE)

    def _pieces(self, traces: Traces) -> Slices:
        return self.vocabulary.slices(traces, traces.time_s // PIECE_S, LONGEST_PIECE)

    def rows(self, shard: Keyed, queries: Keyed, popularity: Popularity) -> Rows:
        known = slots_among(shard.traces.fingerprint, self.model.people.cpu().numpy().view(np.uint64))
        if (known < 0).any():
            raise Refusal("This tuler model was trained on other people. Train it on this release, without --model.")
        slices = self._pieces(queries.traces)
        vectors = self.encoded(slices.sequences, self.model)
        weight, bias = (
            tensor.detach().cpu().numpy() for tensor in (self.model.classes.weight, self.model.classes.bias)
        )
        first = slices.offsets

        def rows(start: int, stop: int) -> Array:
            own = (vectors[first[q] : first[q + 1]] for q in range(start, stop))
            return np.array([log_softmax(pieces @ weight.T + bias, axis=1).sum(axis=0)[known] for pieces in own])

        return rows
