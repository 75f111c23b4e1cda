"""`nflx` (Narayanan and Shmatikov 2008, as adapted by Riederer et al. 2016).

The attacker knows some places of a person, roughly how often they were visited and roughly when.
"""

from dataclasses import dataclass, replace

import numpy as np

from tracerisk.compute.kernels import Array, kernel, offsets_of
from tracerisk.data.traces import Traces
from tracerisk.linkage.attack import Assumptions
from tracerisk.linkage.gridded import GriddedAttack
from tracerisk.linkage.keyed import Keyed, Popularity
from tracerisk.linkage.shared_keys import Rows
from tracerisk.linkage.shortlist import Shortlists, Wanted

COUNT_SCALE = 2.0
GAP_SCALE_BINS = 10.0
"""The differences at which each likeness has fallen to 1/e."""
ECCENTRICITY = 1.5
"""Narayanan and Shmatikov's threshold."""


@dataclass(frozen=True, kw_only=True)
class WithMoments(Shortlists):
    total: Array
    total_squares: Array
    """Per query: sums over all candidates' scores, listed or not."""
    eccentric: Array | None = None
    """Per query, once finished: whether its best score stands out from the rest."""


class Nflx(GriddedAttack):
    """Over shared cells, `(exp(-|n_q - n_c| / 2) + exp(-mean gap / 10 bins)) / ln(1 + visitors)`."""

    name = "nflx"
    time_bins = ("1h", "1d")
    least_listed = 2

    def rows(self, shard: Keyed, queries: Keyed, popularity: Popularity) -> Rows:
        def bins(keyed: Keyed) -> Array:
            return [*self.time_bin.keys(keyed.traces), np.zeros(keyed.traces.records, np.int64)][0]

        theirs = shard.slots_of(shard.keys)
        ours = shard.slots_of(queries.keys)
        by_cell = np.argsort(theirs, kind="stable")
        by_query = np.lexsort((queries.keys, queries.traces.owner))
        weight = 1 / np.log1p(popularity.at(shard.distinct)[1])
        index = (offsets_of(np.bincount(theirs)), shard.traces.owner[by_cell], bins(shard)[by_cell], weight)
        asked = (ours[by_query], bins(queries)[by_query])
        offsets = queries.traces.offsets
        return lambda start, stop: _score(offsets[start : stop + 1], *asked, *index, shard.traces.people)

    def search(self, shard: Traces, queries: Keyed, statistics: Popularity, wanted: Wanted) -> WithMoments:
        rows = self.rows(self.describe(shard), queries, statistics)
        total, squares = np.zeros((2, queries.traces.people))

        def summed_rows(start: int, stop: int) -> Array:
            block = rows(start, stop)
            total[start:stop] = block.sum(axis=1)
            squares[start:stop] = np.einsum("qp,qp->q", block, block)
            return block

        best = self.best_of(summed_rows, shard, queries, statistics, wanted)
        return WithMoments(best.person, best.fingerprint, best.score, total=total, total_squares=squares)

    def finish(self, found: Shortlists, candidates: int, assumptions: Assumptions) -> WithMoments:
        """A match is claimed only if the best leads the second by 1.5 standard deviations of all scores."""
        assert isinstance(found, WithMoments)
        variance = found.total_squares / candidates - (found.total / candidates) ** 2
        best = np.pad(np.maximum(found.ranked().score, 0), ((0, 0), (0, 1)))
        lead = best[:, 0] - best[:, 1]
        return replace(found, eccentric=(lead > 0) & (lead >= ECCENTRICITY * np.sqrt(np.maximum(variance, 0))))

    def claimed(self, found: Shortlists) -> Array | None:
        assert isinstance(found, WithMoments)
        return found.eccentric


@kernel
def _score(
    query_offsets: Array,
    slots: Array,
    query_bins: Array,
    offsets: Array,
    person: Array,
    bins: Array,
    weight: Array,
    people: int,
) -> Array:
    """Both sides come in runs of one person's visits to one cell, in time order."""
    block = np.zeros((len(query_offsets) - 1, people))
    for q in range(len(block)):
        first = last = query_offsets[q]
        while last < query_offsets[q + 1]:
            first = last
            slot = slots[last]
            while last < query_offsets[q + 1] and slots[last] == slot:
                last += 1
            end = offsets[slot]
            while slot >= 0 and end < offsets[slot + 1]:
                start = nearest = end
                while end < offsets[slot + 1] and person[end] == person[start]:
                    end += 1
                gaps = 0
                for when in query_bins[first:last]:
                    while nearest + 1 < end and abs(bins[nearest + 1] - when) <= abs(bins[nearest] - when):
                        nearest += 1
                    gaps += abs(bins[nearest] - when)
                alike = np.exp(-abs((last - first) - (end - start)) / COUNT_SCALE)
                block[q, person[start]] += weight[slot] * (alike + np.exp(-gaps / (last - first) / GAP_SCALE_BINS))
    return block
