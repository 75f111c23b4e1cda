"""The two encoders that DPLink, TULER and t2vec all start with."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from tracerisk.linkage.neural.settings import NeuralSettings
from tracerisk.linkage.neural.vocabulary import POI_KINDS, UNKNOWN

CONTEXT_WIDTH = 10


class LocationEncoder(nn.Module):
    """`tanh` of a record's place, hour and PoI embeddings, side by side."""

    pois: Tensor

    def __init__(self, cells: int, settings: NeuralSettings) -> None:
        super().__init__()
        self.place = nn.Embedding(cells, settings.width, padding_idx=UNKNOWN)
        self.hour = nn.Embedding(24, CONTEXT_WIDTH)
        self.poi = nn.Linear(POI_KINDS, CONTEXT_WIDTH)
        self.register_buffer("pois", torch.zeros(cells, POI_KINDS))
        self.embedding_dropout, self.dropout = settings.embedding_dropout, nn.Dropout(settings.dropout / 2)
        self.width = settings.width + 2 * CONTEXT_WIDTH
        with torch.no_grad():
            self.place.weight.mul_(0.5)
            self.hour.weight.mul_(0.2)

    def places(self, tokens: Tensor) -> Tensor:
        cells = tokens[..., :-1]
        vectors: Tensor = self.place(cells)
        if self.training and self.embedding_dropout:  # a dropped cell is dropped wherever it occurs
            kept = functional.dropout(torch.ones_like(self.pois[:, 0]), self.embedding_dropout)
            vectors = vectors * kept[cells, None]
        return vectors.sum(dim=-2)

    def forward(self, tokens: Tensor) -> Tensor:
        parts = (self.places(tokens), self.hour(tokens[..., -1]), self.poi(self.pois[tokens[..., 0]]))
        encoded: Tensor = self.dropout(torch.cat(parts, dim=-1).tanh())
        return encoded


class SequentialEncoder(nn.Module):
    """A recurrent network's state at each step, and those states pooled."""

    def __init__(self, inputs: int, settings: NeuralSettings) -> None:
        super().__init__()
        self.recurrent = {"gru": nn.GRU, "lstm": nn.LSTM}[settings.recurrent](inputs, settings.width, batch_first=True)
        self.pooling = settings.pooling

    def forward(self, steps: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        states = self.recurrent(steps)[0]  # padding comes last, so it cannot reach a real step
        if self.pooling == "max":
            return states, states.masked_fill(~mask[..., None], -torch.inf).amax(dim=1)
        return states, (states * mask[..., None]).sum(dim=1) / mask.sum(dim=1, keepdim=True)


def weighted_sum(logits: Tensor, values: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """The values averaged by a softmax over the real steps, and its weights."""
    weights = logits.masked_fill(~mask, -torch.inf).softmax(dim=-1)
    return (weights[:, None] @ values)[:, 0], weights


def contrast(guesses: Tensor, targets: Tensor, labels: Tensor) -> Tensor:
    """Cross-entropy of each guess picking its own target among the batch's, which stands in for all of them."""
    same = (labels[:, None] == labels[None]) & ~torch.eye(len(labels), dtype=torch.bool, device=labels.device)
    logits = (guesses @ targets.T).masked_fill(same, -torch.inf)
    return functional.cross_entropy(logits, torch.arange(len(labels), device=labels.device))
