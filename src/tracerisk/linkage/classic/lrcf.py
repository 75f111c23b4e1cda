"""`lrcf` (Goga et al. 2013). The attacker knows places that a person visits, at any time."""

import numpy as np

from tracerisk.compute.kernels import Array
from tracerisk.linkage.gridded import GriddedAttack
from tracerisk.linkage.keyed import Keyed, Popularity
from tracerisk.linkage.shared_keys import Rows, pair_sums


class Lrcf(GriddedAttack):
    """The cosine of the two vectors `n(l) / (1 + ln visits(l))`."""

    name = "lrcf"

    def rows(self, shard: Keyed, queries: Keyed, popularity: Popularity) -> Rows:
        def unit(keyed: Keyed) -> Array:
            visits = popularity.at(keyed.distinct)[0]
            tally = keyed.tally
            weights: Array = tally.count / (1 + np.log(np.maximum(visits, 1)))[tally.slot]
            weights /= np.sqrt(np.bincount(tally.position, weights**2))[tally.position]
            return weights

        return pair_sums(queries, unit(queries), shard, unit(shard))
