"""`nmf-js` (Murakami 2018). The attacker knows very few locations of each person, perhaps only one."""

import numpy as np

from tracerisk.compute.draws import Draws
from tracerisk.compute.index import Postings, slots_among
from tracerisk.compute.kernels import Array, kernel
from tracerisk.data.shards import Shards
from tracerisk.data.traces import Traces
from tracerisk.linkage.keyed import Keyed, Popularity
from tracerisk.linkage.murakami.nnls import RANK, fit_nmf, fit_observed
from tracerisk.linkage.murakami.profiles import MOST_FITTED, ProfileAttack
from tracerisk.linkage.shared_keys import Rows


class NmfJs(ProfileAttack):
    """Minus the Jensen-Shannon divergence between a known person's filled-in profile and a released trace's cells."""

    name = "nmf-js"
    fitted_cells: Array
    cell_factors: Array
    """The paper's H: one row per cell of the background, and a last one of zeros for all others."""

    def learn(self, release: Shards, background: Traces) -> None:
        super().learn(release, background)
        keyed = self.describe(self.sample_of(background, MOST_FITTED))
        tally = keyed.tally
        rng = Draws(self.seed).about(self.name).generator()
        by_person = Postings(keyed.offsets, tally.slot, tally.count.astype(np.float64))
        by_cell = Postings.of(len(keyed.first), tally.slot, tally.position, tally.count, np.float64)
        self.fitted_cells = keyed.distinct
        self.cell_factors = np.vstack([fit_nmf(by_person, by_cell, rng), np.zeros(RANK)])

    def factors_of(self, cells: Array) -> Array:
        factors: Array = self.cell_factors[slots_among(cells, self.fitted_cells)]
        return factors

    def fits(self, shard: Keyed, known: Keyed, popularity: Popularity) -> Rows:
        tally = known.tally
        h = self.factors_of(known.distinct)
        w = fit_observed(Postings(known.offsets, tally.slot, tally.count.astype(np.float64)), h)
        replaced = np.bincount(tally.position, np.einsum("ek,ek->e", w[tally.position], h[tally.slot]))
        totals = w @ self.cell_factors.sum(axis=0) - replaced + known.traces.counts
        seen = (known.offsets, shard.slots_of(known.distinct)[tally.slot], tally.count / totals[tally.position])
        filled = (w / totals[:, None], self.factors_of(shard.distinct))
        released = _by_cell_and_share(shard)
        return lambda start, stop: _minus_divergence(start, stop, seen, filled, released, shard.traces.people)


def _by_cell_and_share(shard: Keyed) -> tuple[Array, ...]:
    """Per cell, its visitors in the order of its share of their visits, so that equal shares lie together."""
    tally, shares = shard.tally, shard.shares
    order = np.lexsort((shares, tally.slot))
    offsets = np.searchsorted(tally.slot[order], np.arange(len(shard.first) + 1))
    return offsets, tally.position[order], shares[order], (shares * np.log(shares))[order]


@kernel
def _minus_divergence(
    start: int, stop: int, seen: tuple[Array, ...], filled: tuple[Array, ...], released: tuple[Array, ...], people: int
) -> Array:
    """The divergence is ln 2, less a term for each cell that both distributions have."""
    seen_offsets, seen_cell, seen_share = seen
    w, h = filled
    offsets, person, share, share_log_share = released
    block = np.full((stop - start, people), -np.log(2))
    for q in range(start, stop):
        profile = (h * w[q]).sum(axis=1)
        for entry in range(seen_offsets[q], seen_offsets[q + 1]):
            if seen_cell[entry] >= 0:
                profile[seen_cell[entry]] = seen_share[entry]
        for cell in np.flatnonzero(profile):
            p = profile[cell]
            term = 0.0
            p_log_p = p * np.log(p)
            for i in range(offsets[cell], offsets[cell + 1]):
                if i == offsets[cell] or share[i] != share[i - 1]:
                    term = ((p + share[i]) * np.log(p + share[i]) - p_log_p - share_log_share[i]) / 2
                block[q - start, person[i]] += term
    return block
