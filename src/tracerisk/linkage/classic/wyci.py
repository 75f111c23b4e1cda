"""`wyci` (Rossi and Musolesi 2014). The attacker knows a few check-ins, at any time."""

import numpy as np

from tracerisk.linkage.gridded import GriddedAttack
from tracerisk.linkage.keyed import Keyed, Popularity
from tracerisk.linkage.shared_keys import Rows, pair_sums

SMOOTHING = 0.1
"""Visits added to every cell. Well under one, because most people have been to few cells."""


class Wyci(GriddedAttack):
    """The query's log-likelihood under the candidate's smoothed frequencies of cells."""

    name = "wyci"
    needs_evidence = False

    def rows(self, shard: Keyed, queries: Keyed, popularity: Popularity) -> Rows:
        shared = pair_sums(queries, queries.tally.count, shard, np.log1p(shard.tally.count / SMOOTHING))
        unvisited = np.log(SMOOTHING / (shard.traces.counts + SMOOTHING * len(popularity.keys)))
        lengths = queries.traces.counts[:, None]
        return lambda start, stop: shared(start, stop) + lengths[start:stop] * unvisited
