"""`nmf-js` (Murakami 2018). The attacker knows very few locations of each person, perhaps only one."""

import numpy as np

from tracerisk.draws import Draws
from tracerisk.index import Postings, slots_among
from tracerisk.kernels import Array
from tracerisk.linkage.gridded import GriddedAttack
from tracerisk.linkage.keyed import Keyed, Popularity
from tracerisk.linkage.murakami.nnls import RANK, fit_observed
from tracerisk.linkage.shared_keys import Rows
from tracerisk.shards import Shards
from tracerisk.traces import Traces

MOST_FITTED = 20_000
"""People from whom the cells' factors are learnt. Everyone's own factors are then solved from those."""
ALTERNATIONS = 12


class NmfJs(GriddedAttack):
    """Minus the Jensen-Shannon divergence between the query's cells and the candidate's filled-in profile."""

    name = "nmf-js"
    cells = ("200m", "800m", "3200m", "12800m")
    needs_evidence = False
    fitted_cells: Array
    cell_factors: Array
    """One row per fitted cell, and a last one of zeros for all others."""

    def learn(self, release: Shards, background: Traces) -> None:
        draws = Draws(self.seed).about(self.name)
        keyed = self.describe(release.sample(MOST_FITTED, draws)[0])
        tally, people, cells, rng = keyed.tally, keyed.traces.people, len(keyed.first), draws.generator()
        by_person = Postings.of(people, tally.position, tally.slot, tally.count, np.float64)
        by_cell = Postings.of(cells, tally.slot, tally.position, tally.count, np.float64)
        h = rng.random((cells, RANK))
        for _ in range(ALTERNATIONS):
            h = fit_observed(by_cell, fit_observed(by_person, h))
        self.fitted_cells, self.cell_factors = keyed.distinct, np.vstack([h, np.zeros(RANK)])

    def factors(self, shard: Keyed) -> tuple[Array, Array]:
        """The factors of the shard's people and of its cells."""
        h, tally = self.cell_factors[slots_among(shard.distinct, self.fitted_cells)], shard.tally
        return fit_observed(Postings(shard.offsets, tally.slot, tally.count.astype(np.float64)), h), h

    def rows(self, shard: Keyed, queries: Keyed, popularity: Popularity) -> Rows:
        (w, h), tally = self.factors(shard), shard.tally
        guessed = sum(np.bincount(tally.position, w[tally.position, k] * h[tally.slot, k]) for k in range(RANK))
        totals = w @ self.cell_factors.sum(axis=0) - guessed + shard.traces.counts
        seen = Postings.of(
            len(shard.first), tally.slot, tally.position, tally.count / totals[tally.position], np.float64
        )
        profile = np.ascontiguousarray((w / totals[:, None]).T)
        slots, asked = (
            shard.slots_of(queries.distinct),
            self.cell_factors[slots_among(queries.distinct, self.fitted_cells)],
        )
        offsets, cells, shares = queries.offsets, queries.tally.slot, queries.shares

        def rows(start: int, stop: int) -> Array:
            block = np.zeros((stop - start, shard.traces.people))
            for q in range(start, stop):
                for entry in range(offsets[q], offsets[q + 1]):
                    p, slot, share = asked[cells[entry]] @ profile, slots[cells[entry]], shares[entry]
                    if slot >= 0:
                        visitors = slice(seen.offsets[slot], seen.offsets[slot + 1])
                        p[seen.column[visitors]] = seen.weight[visitors]
                    both = p + share
                    block[q - start] += both * np.log(both) - p * np.log(p + 1e-300) - share * np.log(share)
            return block / 2

        return rows

    def constant(self, queries: Keyed, popularity: Popularity) -> float:
        return float(-np.log(2))
