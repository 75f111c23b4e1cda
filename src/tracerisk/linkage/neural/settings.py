"""The neural attacks' hyper-parameters."""

from dataclasses import dataclass

PARTS = ("location_encoder", "sequential_encoder", "selector", "comparator")


@dataclass(frozen=True)
class NeuralSettings:
    width: int = 96
    """Of the place embedding and the recurrent state."""
    longest: int = 64
    """Records per trace."""
    recurrent: str = "gru"
    """gru or lstm."""
    pooling: str = "max"
    """max or mean."""
    attention: str = "dot"
    """dot, general or mlp."""
    matcher: bool = True
    embedding_dropout: float = 0.1
    dropout: float = 0.2
    poi_encoding: str = "multi-hot"
    """multi-hot, probability or tf-idf."""
    carried: tuple[str, ...] = PARTS
    """The parts of DPLink that keep their weights after the warm-up."""
    epochs: float = 40
    """A stage of training shows each person about this often, in at most `most_steps` batches."""
    most_steps: int = 1_500

    def steps(self, people: int, batch: int) -> int:
        return min(max(round(self.epochs * people / batch), 20), self.most_steps)


DEFAULT = NeuralSettings()
