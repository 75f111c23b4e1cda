"""The neural attacks' hyper-parameters. A saved model lacks those that came after it, and takes these defaults."""

from dataclasses import dataclass, replace

PARTS = ("location_encoder", "sequential_encoder", "selector", "comparator")


@dataclass(frozen=True)
class NeuralSettings:
    width: int = 96
    """Of the place embedding and the recurrent state."""
    longest: int = 64
    """Records per sequence."""
    by_day: bool = False
    """Whether DPLink compares single days, or whole traces."""
    coarser_cells: bool = True
    """Whether a place's embedding includes those of the larger cells around it."""
    place_deviation: float = 0.5
    """Of the random place embeddings that training starts from."""
    recurrent: str = "gru"
    """gru or lstm."""
    pooling: str = "max"
    """max or mean."""
    attention: str = "dot"
    """dot, general or mlp."""
    matcher: bool = True
    likeness: bool = True
    """Whether the comparator sees how alike its two vectors are, or just the two."""
    embedding_dropout: float = 0.1
    encoder_dropout: float = 0.1
    dropout: float = 0.2
    """In the comparator."""
    poi_encoding: str = "multi-hot"
    """multi-hot, probability or tf-idf."""
    carried: tuple[str, ...] = PARTS
    """The parts of DPLink that keep their weights after the warm-up."""
    epochs: float = 40
    """A stage of training shows each example about this often, in at most `most_steps` batches."""
    most_steps: int = 1_500

    def steps(self, examples: int, batch: int) -> int:
        return min(max(round(self.epochs * examples / batch), 20), self.most_steps)


DEFAULT = NeuralSettings()
DPLINK_AS_PUBLISHED = NeuralSettings(
    width=200,
    by_day=True,
    place_deviation=0.1,
    coarser_cells=False,
    likeness=False,
    matcher=False,
    encoder_dropout=0.3,
    most_steps=20_000,
)
"""The paper's Table 4 and section 4.5. Its headline figures are without the matcher."""
DPLINK = replace(DPLINK_AS_PUBLISHED, coarser_cells=True, likeness=True)
