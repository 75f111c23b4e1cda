"""Who becomes a simulated query, and with how many records. It is sent to the shards, so it holds no traces."""

from dataclasses import dataclass

import numpy as np

from tracerisk.compute.draws import Draws
from tracerisk.compute.kernels import Array
from tracerisk.data.periods import Period
from tracerisk.data.traces import Traces


@dataclass(frozen=True)
class QuerySampler:
    sizes: Array
    """Of the real queries, sorted."""
    draws: Draws
    short_share: float
    """People with too few records for their query are mostly passed over, but a release may hold no others."""

    def draw(self, purpose: str, people: Traces) -> Array:
        return self.draws.about(purpose).uniform(people.fingerprint)

    def pick(self, values: Array, purpose: str, people: Traces) -> Array:
        return values[(self.draw(purpose, people) * len(values)).astype(np.int64)]

    def size(self, people: Traces) -> Array:
        return self.pick(self.sizes, "size", people)

    def long_enough(self, shard: Traces) -> Array:
        return self._has_enough(shard, shard.counts)

    def in_both(self, known: Period, released: Period, shard: Traces) -> Array:
        both: Array = shard.total(released.holds(shard)) > 0
        return both & self._has_enough(shard, shard.total(known.holds(shard)))

    def _has_enough(self, people: Traces, counts: Array) -> Array:
        enough: Array = (counts >= self.size(people)) | (self.draw("short", people) < self.short_share)
        return enough & (counts > 0)
