"""DPLink's protocol: the true match among a few others who share a place with the query."""

import numpy as np

from tracerisk.compute.draws import Draws
from tracerisk.compute.kernels import Array
from tracerisk.data.shards import Shards
from tracerisk.data.traces import Traces
from tracerisk.linkage.attack import Resolution
from tracerisk.linkage.gridded import GriddedAttack
from tracerisk.linkage.keyed import Keyed, Popularity
from tracerisk.linkage.shared_keys import Rows, pair_sums
from tracerisk.linkage.shortlist import Wanted


class _Lottery(GriddedAttack):
    """Ranks at random, with those who share a cell first."""

    name = "lineup"

    def rows(self, shard: Keyed, queries: Keyed, popularity: Popularity) -> Rows:
        shared = pair_sums(queries, queries.tally.count, shard, shard.tally.count)
        priorities = Draws(self.seed).about(self.name)
        ours = queries.traces.fingerprint[:, None] * np.uint64(3)
        return lambda start, stop: (
            (shared(start, stop) > 0) + priorities.uniform(ours[start:stop] + shard.traces.fingerprint)
        )


def lineups(release: Shards, queries: Traces, truth: Array, size: int, seed: int, cell: str = "100m") -> Array:
    """`size` different people per query, in an order that says nothing. Where too few share a place, others fill up."""
    drawn = _Lottery(seed, Resolution(cell)).score(release, queries, Wanted(size)).person
    missing = (truth >= 0) & ~(drawn == truth[:, None]).any(axis=1)
    drawn[missing, -1] = truth[missing]
    return np.sort(drawn, axis=1)
