"""`t2vec` (Li et al. 2018). The attacker has a thinner, noisier copy of a trace."""

import numpy as np
import torch
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from torch import Tensor, nn

from tracerisk.compute.draws import Draws
from tracerisk.compute.kernels import Array, offsets_of
from tracerisk.data.geo import to_space
from tracerisk.data.shards import Shards
from tracerisk.data.traces import Traces
from tracerisk.linkage.attack import Hints
from tracerisk.linkage.keyed import Keyed, Popularity
from tracerisk.linkage.neural.attack import MOST_TRAINED, NeuralAttack
from tracerisk.linkage.neural.layers import LocationEncoder, SequentialEncoder
from tracerisk.linkage.neural.settings import NeuralSettings
from tracerisk.linkage.neural.training import train
from tracerisk.linkage.neural.vocabulary import Sequences
from tracerisk.linkage.shared_keys import Rows

BATCH = 64
LONGEST_TARGET = 24
"""Both keep a step short: the decoder runs once per record."""
NEIGHBOURS = 5
NOISE_CELLS = 256
"""They stand in for a softmax over every cell."""
MOST_DROPPED, MOST_DISTORTED = 0.8, 0.4
"""Each example draws its own shares up to these, so that all degrees of damage are learnt."""
RATE = 0.005
"""Several times Adam's default, because training is short."""


class EncoderDecoder(nn.Module):
    def __init__(self, cells: int, settings: NeuralSettings) -> None:
        super().__init__()
        self.location_encoder = LocationEncoder(cells, settings)
        self.sequential_encoder = SequentialEncoder(self.location_encoder.width, settings)
        self.decoder = nn.GRU(self.location_encoder.width, settings.width, batch_first=True)
        self.output = nn.Embedding(cells, settings.width, sparse=True)
        nn.init.normal_(self.output.weight, std=0.05)

    def forward(self, tokens: Tensor, mask: Tensor) -> Tensor:
        pooled: Tensor = self.sequential_encoder(self.location_encoder(tokens, mask), mask)[1]
        return pooled

    def decode(self, vector: Tensor, target: Tensor, mask: Tensor) -> Tensor:
        """The state that predicts each step of the target, having seen the steps before it."""
        seen = nn.functional.pad(self.location_encoder(target, mask)[:, :-1], (0, 0, 1, 0))
        states: Tensor = self.decoder(seen, vector[None].contiguous())[0] + vector[:, None]
        return states


class T2vec(NeuralAttack):
    """Minus the distance between the two traces' encodings."""

    name = "t2vec"

    def build(self, shapes: dict[str, tuple[int, ...]] | None = None) -> nn.Module:
        return EncoderDecoder(len(self.vocabulary), self.settings)

    def teach(self, release: Shards, background: Traces, hints: Hints, draws: Draws) -> None:
        sources = (release.sample(MOST_TRAINED, draws)[0], Shards.of(background).sample(MOST_TRAINED, draws)[0])
        traces = Sequences.join([self.vocabulary.encode(source, self.settings.longest) for source in sources])
        rng = draws.generator()
        model = self.model
        near, closeness = self._neighbours(np.unique(traces.tokens[:, 0]))
        softened = torch.from_numpy(closeness).float().to(self.device)

        def denoise() -> Tensor:
            picked = rng.integers(len(traces), size=BATCH)
            whole = traces.select(picked)
            lengths = np.minimum(traces.lengths[picked], LONGEST_TARGET)
            owner = np.repeat(np.arange(BATCH), whole.lengths)
            kept = rng.random(len(owner)) >= MOST_DROPPED * rng.random(BATCH)[owner]
            kept[rng.integers(whole.offsets[:-1], whole.offsets[1:])] = True
            tokens = whole.tokens.copy()
            moved = rng.random(len(owner)) < MOST_DISTORTED * rng.random(BATCH)[owner]
            tokens[moved, 0] = near[tokens[moved, 0], rng.integers(near.shape[1], size=moved.sum())]
            source = Sequences(offsets_of(np.bincount(owner[kept])), tokens[kept])
            starts = whole.offsets[:-1] + rng.integers(whole.lengths - lengths + 1)
            target, mask = whole.pieces(starts, lengths).padded(self.device)
            states = model.decode(model(*source.padded(self.device)), target, mask)[mask]
            cells = target[mask][:, 0]
            # The true cell's neighbours share its credit, against a sample of other cells.
            right = (model.output(torch.from_numpy(near).to(self.device)[cells]) @ states[..., None])[..., 0]
            noise = torch.from_numpy(traces.tokens[rng.integers(len(traces.tokens), size=NOISE_CELLS), 0]).to(
                self.device
            )
            everything = torch.cat([right, states @ model.output(noise).T], dim=1).logsumexp(dim=1)
            loss: Tensor = (everything - (softened[cells] * right).sum(dim=1)).mean()
            return loss

        train("Learning to restore traces", model, denoise, self.settings.steps(len(traces), 2 * BATCH), RATE)

    def _neighbours(self, used: Array) -> tuple[Array, Array]:
        """Per token: the nearest cells in use, itself first, and weights that fall with distance."""
        points = np.pad(to_space(self.vocabulary.lat, self.vocabulary.lon).T, ((1, 0), (0, 0)))
        metres, nearest = KDTree(points[used]).query(points, list(range(1, min(NEIGHBOURS, len(used)) + 1)))
        weights = np.exp((metres[:, :1] - metres) / (self.vocabulary.cell_m / 2))
        return used[nearest].astype(np.int64), weights / weights.sum(axis=1, keepdims=True)

    def rows(self, shard: Keyed, queries: Keyed, popularity: Popularity) -> Rows:
        ours, theirs = (
            self.encoded(self.vocabulary.encode(k.traces, self.settings.longest), self.model) for k in (queries, shard)
        )
        return lambda start, stop: -cdist(ours[start:stop], theirs)
