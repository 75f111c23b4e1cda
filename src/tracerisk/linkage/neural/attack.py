"""What a trained attack does besides scoring: build its vocabulary, encode traces, and be saved and loaded."""

import json
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
import torch
from torch import Tensor, nn

from tracerisk.compute.draws import Draws
from tracerisk.compute.kernels import Array
from tracerisk.data.shards import Shards
from tracerisk.data.traces import Traces
from tracerisk.errors import Refusal
from tracerisk.linkage.attack import Hints, Resolution
from tracerisk.linkage.gridded import GriddedAttack
from tracerisk.linkage.neural import settings as hyper
from tracerisk.linkage.neural.training import best_device, seeded
from tracerisk.linkage.neural.vocabulary import Sequences, Vocabulary

FORMAT = 2
"""Format 2 has further settings, which format 1 leaves at their defaults."""
MOST_TRAINED = 20_000
"""People per file."""
TRACES_PER_BATCH = 256
"""Bounds the memory, and changes no score."""


class NeuralAttack(GriddedAttack):
    """Trains in single precision. Scores in double, so that batches and shards cannot reorder candidates."""

    cells = ("200m",)
    needs_evidence = False
    trained = True
    vocabulary: Vocabulary
    model: Any

    def __init__(
        self, seed: int = 0, resolution: Resolution | None = None, settings: hyper.NeuralSettings | None = None
    ) -> None:
        super().__init__(seed, Resolution((resolution and resolution.cell) or self.cells[0]))
        if not self.cell.metres:
            raise Refusal(f"{self.name} needs square cells. Pass --cell a length, such as 200m.")
        self.settings = settings or self.default_settings()
        self.device = best_device()

    def default_settings(self) -> hyper.NeuralSettings:
        return hyper.DEFAULT

    @abstractmethod
    def build(self, shapes: dict[str, tuple[int, ...]] | None = None) -> nn.Module:
        """An untrained model with a `location_encoder`. `shapes` are those of the weights about to be loaded."""

    @abstractmethod
    def teach(self, release: Shards, background: Traces, hints: Hints, draws: Draws) -> None: ...

    def fit(self, release: Shards, background: Traces, hints: Hints) -> None:
        draws = Draws(self.seed).about(self.name)
        samples = [source.sample(MOST_TRAINED, draws)[0] for source in (release, Shards.of(background))]
        self.vocabulary = Vocabulary.of(samples, self.cell.metres or 0)
        with seeded(draws):
            self.model = self.build().to(self.device)
            pois = self.vocabulary.poi_features(hints.pois, self.settings.poi_encoding)
            self.model.location_encoder.pois.copy_(torch.from_numpy(pois))
            self.teach(release, background, hints, draws)
        self.model.double()

    def encoded(self, sequences: Sequences, encode: Callable[..., Tensor]) -> Array:
        """One vector per sequence. Similar lengths go together, to waste little on padding."""
        order = np.argsort(sequences.lengths, kind="stable")
        batches = np.array_split(order, 1 + len(order) // TRACES_PER_BATCH)
        with torch.no_grad():
            vectors = torch.cat([encode(*sequences.select(batch).padded(self.device)) for batch in batches])
        ordered: Array = vectors.cpu().numpy()[np.argsort(order)]
        return ordered

    def to_bytes(self) -> bytes:
        weights = {name: tensor.cpu().numpy() for name, tensor in self.model.state_dict().items()}
        tensors = {f"model.{name}": w.astype(np.float32) if w.dtype == np.float64 else w for name, w in weights.items()}
        tensors |= {f"vocabulary.{name}": getattr(self.vocabulary, name) for name in ("keys", "lat", "lon")}
        about = {"format": FORMAT, "attack": self.name, "cell": self.resolution.cell, "settings": asdict(self.settings)}
        tensors["tracerisk"] = np.frombuffer(json.dumps(about).encode(), np.uint8)
        return safetensors.numpy.save(tensors)

    def load(self, content: bytes) -> None:
        try:
            tensors = safetensors.numpy.load(content)
            about = json.loads(tensors["tracerisk"].tobytes())
            if about["format"] > FORMAT or about["attack"] != self.name:
                raise Refusal(
                    f"it holds {about['attack']} in format {about['format']}. Pass that --attack, or upgrade."
                )
            self.resolution = Resolution(about["cell"])
            self.settings = hyper.NeuralSettings(
                **{**about["settings"], "carried": tuple(about["settings"]["carried"])}
            )
            self.vocabulary = Vocabulary(
                self.cell.metres or 0, *(tensors[f"vocabulary.{n}"] for n in ("keys", "lat", "lon"))
            )
            weights = {name[6:]: torch.from_numpy(w.copy()) for name, w in tensors.items() if name.startswith("model.")}
            with torch.device("meta"):  # so that sizes in a damaged file allocate nothing
                self.model = self.build({name: tuple(w.shape) for name, w in weights.items()})
            self.model.load_state_dict(weights, assign=True)
        except Refusal:
            raise
        except (safetensors.SafetensorError, LookupError, RuntimeError, TypeError, ValueError) as error:
            raise Refusal("it is damaged or no model of tracerisk's. Make one with --save-model.") from error
        self.model.to(self.device).double().eval()
