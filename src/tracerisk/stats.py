"""Rates, their intervals, and calibration."""

from dataclasses import dataclass

import numpy as np

from tracerisk.kernels import Array

Z_95 = 1.959964


@dataclass(frozen=True)
class Rate:
    """A share of `people`, with its 95% Wilson interval and what blind guessing would reach."""

    people: int
    rate: float
    low: float
    high: float
    chance: float

    @classmethod
    def of(cls, successes: Array, chance: float = 0.0) -> "Rate":
        """`successes` has one value per person, between 0 and 1: a tie counts as its share."""
        return cls.from_share(float(np.mean(successes)), len(successes), chance)

    @classmethod
    def from_share(cls, share: float, people: int, chance: float = 0.0) -> "Rate":
        pull = Z_95**2 / people
        centre = (share + pull / 2) / (1 + pull)
        half = float(np.sqrt(max(share * (1 - share), 0) * pull + pull**2 / 4)) / (1 + pull)
        low, high = min(max(centre - half, 0.0), share), max(min(centre + half, 1.0), share)
        return cls(people, *(float(f"{value:.6g}") for value in (share, low, high, chance)))


def calibration_error(probability: Array, right: Array, bins: int = 10) -> float:
    """The mean gap between stated probability and outcome, over bins of equal width."""
    gaps = np.bincount(np.minimum(probability * bins, bins - 1).astype(int), probability - right)
    return float(np.abs(gaps).sum() / len(probability))


def threshold_for_precision(confidence: Array, right: Array, precision: float) -> float:
    """The lowest confidence such that the claims at or above it are right often enough. Infinite if none."""
    levels, level = np.unique(-confidence, return_inverse=True)
    enough = np.bincount(level, right).cumsum() >= precision * np.bincount(level).cumsum() - 1e-9
    return float(-levels[enough][-1]) if enough.any() else np.inf
