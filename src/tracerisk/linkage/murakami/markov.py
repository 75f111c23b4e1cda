"""`markov` (Shokri et al. 2011). The attacker knows how each person moves from one cell to the next."""

import numpy as np

from tracerisk.compute.draws import hashed
from tracerisk.compute.kernels import Array
from tracerisk.linkage.keyed import Keyed, Popularity
from tracerisk.linkage.murakami.profiles import ProfileAttack
from tracerisk.linkage.shared_keys import Rows, pair_sums

NEVER = 1e-8
"""Stands in for a probability of zero, which would let one new move rule a person out."""


class Markov(ProfileAttack):
    """The Bayesian attack: the log-likelihood of the released moves, which under a flat prior ranks as the posterior.

    A cell that the known person never left leads to all of the release's cells alike.
    """

    name = "markov"

    def fits(self, shard: Keyed, known: Keyed, popularity: Popularity) -> Rows:
        log_cells = np.log(len(popularity.keys))
        our_origins, our_moves = origins_and_moves(known)
        origins, moves = origins_and_moves(shard)
        # Every move starts as a uniform one, falls to NEVER if its origin is known, and rises if it is known itself.
        uniform = -(shard.traces.counts - 1) * log_cells
        to_never = np.full(len(our_origins.tally.slot), np.log(NEVER) + log_cells)
        left = pair_sums(our_origins, to_never, origins, origins.tally.count)
        tally = our_moves.tally
        leaving = our_origins.count_of(tally.position, known.keys[our_moves.first][tally.slot])
        made = pair_sums(our_moves, np.log(tally.count / leaving / NEVER), moves, moves.tally.count)
        return lambda start, stop: uniform + left(start, stop) + made(start, stop)


def has_next(keyed: Keyed) -> Array:
    """Per record: whether the same person has a later one."""
    later = np.ones(keyed.traces.records, bool)
    later[keyed.traces.offsets[1:] - 1] = False
    return later


def origins_and_moves(keyed: Keyed) -> tuple[Keyed, Keyed]:
    """The cells that are left, and the moves. A person's last record has neither."""
    counted = has_next(keyed)
    moves = hashed([keyed.keys, np.roll(keyed.keys, -1)])
    return Keyed(keyed.traces, keyed.keys, counted), Keyed(keyed.traces, moves, counted)
