"""`msq` (Ma et al. 2013). The attacker knows roughly where a person was in some hours."""

import numpy as np

from tracerisk.compute.kernels import Array, kernel
from tracerisk.linkage.classic.positions import Positions, squared_m2
from tracerisk.linkage.gridded import GriddedAttack
from tracerisk.linkage.keyed import Keyed, Popularity
from tracerisk.linkage.shared_keys import Rows

CAP_KM2 = 20.0**2
"""A city's width. Without a cap, one trip abroad would outweigh everything else."""


class Msq(GriddedAttack):
    """Minus the sum over the query's time bins of the squared distance in km, capped where far or absent."""

    name = "msq"
    cells = ()
    time_bins = ("1h", "4h", "1d")

    def rows(self, shard: Keyed, queries: Keyed, popularity: Popularity) -> Rows:
        ours = Positions.of(queries.traces, self.time_bin)
        theirs = Positions.of(shard.traces, self.time_bin).by_time()
        arrays = (ours.xyz, *theirs.within(ours.bin, 0), theirs.person, theirs.xyz)
        offsets = ours.offsets
        return lambda start, stop: _under_the_cap(offsets[start : stop + 1], *arrays, shard.traces.people)

    def constant(self, queries: Keyed, popularity: Popularity) -> Array:
        return -CAP_KM2 * np.diff(Positions.of(queries.traces, self.time_bin).offsets)


@kernel
def _under_the_cap(
    offsets: Array, ours: Array, first: Array, last: Array, person: Array, theirs: Array, people: int
) -> Array:
    block = np.zeros((len(offsets) - 1, people))
    for q in range(len(block)):
        for i in range(offsets[q], offsets[q + 1]):
            for j in range(first[i], last[i]):
                block[q, person[j]] += max(CAP_KM2 - squared_m2(ours, i, theirs, j) / 1e6, 0)
    return block
