"""Random numbers that an attacker cannot predict."""

import hashlib
import os
from dataclasses import dataclass, field

import numpy as np

from tracerisk.compute.kernels import Array
from tracerisk.errors import Refusal

LEAST_BYTES = 16
"""128 bits cannot be guessed."""


@dataclass(frozen=True)
class Secret:
    """A key, stretched by SHAKE-256. An ordinary generator's state could be worked out from enough noise."""

    key: bytes = field(default_factory=lambda: os.urandom(32), repr=False)

    @classmethod
    def from_file(cls, content: bytes) -> "Secret":
        if len(content) < LEAST_BYTES:
            raise Refusal(f"it has fewer than {LEAST_BYTES} bytes. Make one with: head -c 32 /dev/urandom > secret")
        return cls(hashlib.sha256(content).digest())

    def about(self, purpose: bytes) -> "Secret":
        return Secret(hashlib.blake2b(purpose, key=self.key, digest_size=32).digest())

    def bits(self, purpose: str, count: int) -> Array:
        return np.frombuffer(hashlib.shake_256(self.key + purpose.encode()).digest(8 * count), "<u8")

    def uniform(self, purpose: str, count: int) -> Array:
        return ((self.bits(purpose, count) >> np.uint64(12)) + 0.5) / 2.0**52
