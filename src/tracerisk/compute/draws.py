"""Random numbers that are a function of what they are drawn for.

A generator hands out numbers in sequence, so its results would depend on row order and on how people are
split into shards. Hashing a seed with a person's fingerprint does not.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tracerisk.compute.kernels import Array, frozen, kernel


def scramble(keys: Array) -> Array:
    """SplitMix64's finaliser: a bijection on 64-bit integers in which every bit affects every other."""
    return hashed([keys.ravel()]).reshape(keys.shape)


def hashed(columns: Sequence[Array]) -> Array:
    """One 64-bit key per row of 8-byte columns.

    A column that is itself the hash of one column must come first. In second place, (1, hash of 2) would equal
    (2, hash of 1). Saved models hold these keys, so the formula is fixed.
    """
    mixed = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        _mix_in(mixed, frozen(column.view(np.uint64), np.uint64))
    return mixed


@kernel
def _mix_in(mixed: Array, bits: Array) -> None:
    for i in range(len(mixed)):
        key = mixed[i] + bits[i]
        key = (key ^ (key >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        key = (key ^ (key >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        mixed[i] = key ^ (key >> np.uint64(31))


@dataclass(frozen=True)
class Draws:
    """A seeded source of draws: the same key always gets the same number. Not for secrets."""

    seed: int

    def about(self, purpose: object) -> Draws:
        """An independent source for one purpose."""
        digest = hashlib.blake2b(f"{self.seed}/{purpose}".encode(), digest_size=8).digest()
        return Draws(int.from_bytes(digest))

    def uniform(self, keys: Array) -> Array:
        """One number per key, strictly between 0 and 1."""
        bits = scramble(scramble(keys.astype(np.uint64) + np.uint64(self.seed % 2**64)))
        return ((bits >> np.uint64(12)) + 0.5) / 2.0**52

    def exponential(self, keys: Array) -> Array:
        return -np.log(self.uniform(keys))

    def log_uniform(self, keys: Array, low: float, high: float) -> Array:
        return low * (high / low) ** self.uniform(keys)

    def generator(self) -> np.random.Generator:
        """For work that happens in one place, on data that is already in a fixed order."""
        return np.random.default_rng(self.seed % 2**64)
