"""For tracks with holes cut into them: a known place is gone, but its person's fixes gather around it."""

import numpy as np
lazy from scipy.sparse import csr_array
lazy from scipy.spatial import KDTree

from tracerisk.compute.distinct import distinct
from tracerisk.compute.kernels import Array
from tracerisk.data.geo import to_space
from tracerisk.data.grids import square_centres
from tracerisk.linkage.attack import Resolution
from tracerisk.linkage.gridded import GriddedAttack
from tracerisk.linkage.keyed import Keyed, Popularity
from tracerisk.linkage.shared_keys import Rows

CELLS_PER_RADIUS = 2
"""Finer cells add time, and the kernel would smooth them away."""
REACH = 6
"""In radii. The kernel has fallen to a quarter of a percent there."""
LEAST_DENSITY = 1e-4
"""That of a twentieth of the fixes at the reach, so that one stray known place rules nobody out."""


class Nearby(GriddedAttack):
    """The known places' log-likelihood under the candidate's fixes, each spread as far as a hole's radius."""

    name = "nearby"

    def __init__(self, radius_m: float) -> None:
        super().__init__(resolution=Resolution(f"{radius_m / CELLS_PER_RADIUS:g}m"))
        self.radius_m = radius_m

    def rows(self, shard: Keyed, queries: Keyed, popularity: Popularity) -> Rows:
        known, released = (KDTree(self._centres(keyed)) for keyed in (queries, shard))
        pairs = known.sparse_distance_matrix(released, REACH * self.radius_m, output_type="ndarray")
        closeness = csr_array((np.exp(-pairs["v"] / self.radius_m), (pairs["i"], pairs["j"])), (known.n, released.n))
        shares = csr_array((shard.shares, (shard.tally.slot, shard.tally.position)))
        visits = csr_array((queries.tally.count, (queries.tally.position, queries.tally.slot)))

        def scores(start: int, stop: int) -> Array:
            asked = visits[start:stop]
            cells = distinct(asked.indices)
            density = closeness[cells] @ shares
            likelihoods: Array = (asked[:, cells] @ (density / LEAST_DENSITY).log1p()).toarray()
            return likelihoods

        return scores

    def _centres(self, keyed: Keyed) -> Array:
        """Per slot, in space."""
        [squares] = self.cell.keys(keyed.traces.lat[keyed.first], keyed.traces.lon[keyed.first])
        return to_space(*square_centres(squares, self.cell.side_m)).T
