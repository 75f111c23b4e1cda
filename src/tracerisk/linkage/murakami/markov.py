"""`markov` (Shokri et al. 2011). The attacker knows how each person moves from one cell to the next."""

import numpy as np

from tracerisk.draws import hashed
from tracerisk.kernels import Array
from tracerisk.linkage.gridded import GriddedAttack
from tracerisk.linkage.keyed import Keyed, Popularity
from tracerisk.linkage.shared_keys import Rows, pair_sums

NEVER = 1e-8
"""Stands in for a probability of zero, which would let one new move rule a person out."""


def steps(keyed: Keyed) -> Array:
    """Per record: whether the same person has a next one."""
    has_next = np.ones(keyed.traces.records, bool)
    has_next[keyed.traces.offsets[1:] - 1] = False
    return has_next


class Markov(GriddedAttack):
    """The Bayesian attack: the log-likelihood of the query's moves, which under a flat prior ranks as the posterior.

    A cell that the candidate never left leads everywhere alike.
    """

    name = "markov"
    needs_evidence = False

    def rows(self, shard: Keyed, queries: Keyed, popularity: Popularity) -> Rows:
        (our_cells, our_moves), (cells, moves) = _moves(queries), _moves(shard)
        left = pair_sums(
            our_cells,
            our_cells.tally.count,
            cells,
            np.full(len(cells.tally.slot), np.log(NEVER * len(popularity.keys))),
        )
        # Per move and person: the same person's count of leaving its first cell.
        leaving = cells.count_of(moves.tally.position, shard.keys[moves.first][moves.tally.slot])
        made = pair_sums(our_moves, our_moves.tally.count, moves, np.log(moves.tally.count / leaving / NEVER))
        return lambda start, stop: left(start, stop) + made(start, stop)

    def constant(self, queries: Keyed, popularity: Popularity) -> Array:
        constant: Array = -(queries.traces.counts - 1) * np.log(len(popularity.keys))
        return constant


def _moves(keyed: Keyed) -> tuple[Keyed, Keyed]:
    """The cells that are left, and the moves. A person's last record has neither."""
    has_next = steps(keyed)
    return Keyed(keyed.traces, keyed.keys, has_next), Keyed(
        keyed.traces, hashed([keyed.keys, np.roll(keyed.keys, -1)]), has_next
    )
