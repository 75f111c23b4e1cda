"""`hist` (Naini et al. 2016). The attacker knows how often each of many people visits each place."""

import numpy as np

from tracerisk.linkage.assignment import AssigningAttack
from tracerisk.linkage.keyed import Keyed, Popularity
from tracerisk.linkage.shared_keys import OVERLAP, Rows, pair_sums


class Hist(AssigningAttack):
    """Minus twice the Jensen-Shannon divergence of the two histograms, then a joint assignment."""

    name = "hist"

    def rows(self, shard: Keyed, queries: Keyed, popularity: Popularity) -> Rows:
        return pair_sums(queries, queries.shares, shard, shard.shares, OVERLAP)

    def constant(self, queries: Keyed, popularity: Popularity) -> float:
        return float(-2 * np.log(2))
