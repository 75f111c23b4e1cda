"""Where the true match stands. Ties count as the average over the tied positions."""

from dataclasses import dataclass

import numpy as np

from tracerisk.kernels import Array
from tracerisk.linkage.shortlist import Shortlists


@dataclass(frozen=True)
class Standing:
    """Per query: how many candidates score above the true match, and how many the same, itself included."""

    above: Array
    tied: Array
    candidates: int

    @classmethod
    def of(cls, found: Shortlists, truth: Array, candidates: int) -> "Standing":
        """A match that missed the list ties with everyone else who did."""
        hit = found.listed & (found.person == truth[:, None])
        own = np.where(hit, found.score, -np.inf).max(axis=1, keepdims=True)
        above = (found.score > own).sum(axis=1)
        return cls(above, np.where(hit.any(axis=1), (found.score == own).sum(axis=1), candidates - above), candidates)

    def within(self, k: int) -> Array:
        """Per query: the chance that the true match is among the first `k`."""
        chance: Array = np.clip((k - self.above) / np.maximum(self.tied, 1), 0, 1)
        return chance

    def chance(self, k: int) -> float:
        return min(k / self.candidates, 1.0)
