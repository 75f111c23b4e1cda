"""The two encoders that DPLink, TULER and t2vec all start with."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from tracerisk.linkage.neural.settings import NeuralSettings
from tracerisk.linkage.neural.vocabulary import POI_KINDS, UNKNOWN

CONTEXT_WIDTH = 10
"""Of the hour and the PoIs, as in DPLink's Table 4."""


class LocationEncoder(nn.Module):
    """`tanh` of a record's place, hour and PoI embeddings, side by side."""

    pois: Tensor

    def __init__(self, cells: int, settings: NeuralSettings) -> None:
        super().__init__()
        self.place = nn.Embedding(cells, settings.width, padding_idx=UNKNOWN, sparse=True)
        self.hour = nn.Embedding(24, CONTEXT_WIDTH)
        self.poi = nn.Linear(POI_KINDS, CONTEXT_WIDTH)
        self.register_buffer("pois", torch.zeros(cells, POI_KINDS))
        self.embedding_dropout = settings.embedding_dropout
        self.dropout = nn.Dropout(settings.encoder_dropout)
        self.coarser_cells = settings.coarser_cells
        self.width = settings.width + 2 * CONTEXT_WIDTH
        with torch.no_grad():
            self.place.weight.mul_(settings.place_deviation)
            self.hour.weight.mul_(0.2)

    def places(self, tokens: Tensor) -> Tensor:
        cells = tokens[..., :-1] if self.coarser_cells else tokens[..., :1]
        vectors: Tensor = self.place(cells)
        if self.training and self.embedding_dropout:  # a dropped cell is dropped wherever it occurs
            kept = functional.dropout(torch.ones_like(self.pois[:, 0]), self.embedding_dropout)
            vectors = vectors * kept[cells, None]
        return vectors.sum(dim=-2)

    def forward(self, tokens: Tensor, mask: Tensor) -> Tensor:
        """Padding is most of a batch of days, so it is left at zero."""
        real = tokens[mask]
        parts = (self.places(real), self.hour(real[:, -1]), self.poi(self.pois[real[:, 0]]))
        encoded: Tensor = self.dropout(torch.cat(parts, dim=-1).tanh())
        return encoded.new_zeros((*mask.shape, self.width)).index_put_((mask,), encoded)


class SequentialEncoder(nn.Module):
    """A recurrent network's state at each step, and those states pooled."""

    def __init__(self, inputs: int, settings: NeuralSettings) -> None:
        super().__init__()
        self.recurrent = {"gru": nn.GRU, "lstm": nn.LSTM}[settings.recurrent](inputs, settings.width, batch_first=True)
        self.pooling = settings.pooling

    def forward(self, steps: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        packed = pack_padded_sequence(steps, mask.sum(dim=1).cpu(), batch_first=True, enforce_sorted=False)
        states = pad_packed_sequence(self.recurrent(packed)[0], batch_first=True)[0]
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
