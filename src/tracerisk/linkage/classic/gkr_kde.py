"""`gkr-kde` (Chen et al. 2018). The attacker knows places that a person visits, each a little off."""

import numpy as np

from tracerisk.compute.draws import hashed
from tracerisk.compute.index import Postings
from tracerisk.compute.kernels import Array
from tracerisk.data.geo import distance_m
from tracerisk.data.grids import square_centres, squares_around
from tracerisk.errors import Refusal
from tracerisk.linkage.attack import Resolution
from tracerisk.linkage.gridded import GriddedAttack
from tracerisk.linkage.keyed import ENTROPY_ORDER, Keyed, Popularity
from tracerisk.linkage.shared_keys import Rows, sums_over

BANDWIDTH_M = 300.0
"""How far apart two services may put one place."""


class GkrKde(GriddedAttack):
    """A Gaussian kernel between neighbouring cells, times both visit shares and both cells' weights.

    A cell's weight is `exp(-H)`, with `H` the Rényi entropy of its visitors, so busy cells count for little. The sum
    is multiplied by the mean of the two people's `1 / cells visited`, and reported in thousandths.
    """

    name = "gkr-kde"

    def __init__(self, seed: int = 0, resolution: Resolution | None = None) -> None:
        super().__init__(seed, resolution)
        if self.resolution.cell and not self.cell.metres:
            raise Refusal("gkr-kde needs square cells. Pass --cell a length, such as 200m.")

    def rows(self, shard: Keyed, queries: Keyed, popularity: Popularity) -> Rows:
        def weights(keyed: Keyed) -> Array:
            visits, _, powers = popularity.at(keyed.distinct)
            weight = (np.maximum(powers, 1) / np.maximum(visits, 1) ** ENTROPY_ORDER) ** (-1 / (1 - ENTROPY_ORDER))
            weighted: Array = keyed.shares * weight[keyed.tally.slot]
            return weighted

        metres = self.cell.metres or 0.0
        traces = queries.traces
        tally = queries.tally
        [own] = self.cell.keys(traces.lat[queries.first], traces.lon[queries.first])
        around = squares_around(own, metres)
        apart_m = distance_m(*square_centres(own[:, None], metres), *square_centres(around, metres))
        closeness = np.exp(-0.5 * (apart_m / BANDWIDTH_M) ** 2)
        slots = np.where(around >= 0, shard.slots_of(hashed([around.ravel()])).reshape(around.shape), -1)
        terms = Postings(
            queries.offsets * around.shape[1],
            slots[tally.slot].ravel(),
            (weights(queries)[:, None] * closeness[tally.slot]).ravel(),
        )
        kernel_sums = sums_over(terms, shard, weights(shard))
        ours = 500 / np.diff(queries.offsets)[:, None]
        theirs = 500 / np.diff(shard.offsets)
        return lambda start, stop: kernel_sums(start, stop) * (ours[start:stop] + theirs)
