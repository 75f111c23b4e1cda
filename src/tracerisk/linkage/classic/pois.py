"""`pois` (Riederer et al. 2016). The attacker has a second service's records from the same period."""

import numpy as np

from tracerisk.compute.kernels import Array
from tracerisk.data.shards import Shards
from tracerisk.data.traces import Traces
from tracerisk.linkage.assignment import AssigningAttack
from tracerisk.linkage.keyed import Keyed, Popularity
from tracerisk.linkage.shared_keys import COINCIDENCE, Rows, pair_sums

RECORDED = 0.5
"""The chance that the richer of the two sources records a visit."""


class Pois(AssigningAttack):
    """The log-likelihood ratio of one person against two, then a joint assignment.

    A person's visits to a cell in a time bin are Poisson, and each source records each visit by its own chance.
    """

    name = "pois"
    time_bins = ("4h", "1d", "2w", "none")
    keys_have_time = True
    needs_evidence = False
    query_chance = release_chance = RECORDED

    def learn(self, release: Shards, background: Traces) -> None:
        lengths = np.array([background.records / background.people, release.records / release.people])
        self.query_chance, self.release_chance = RECORDED * lengths / lengths.max()

    def rows(self, shard: Keyed, queries: Keyed, popularity: Popularity) -> Rows:
        rate = popularity.at(shard.distinct)[0] / (popularity.people * self.release_chance)
        rarity = 1 / (rate * (1 - self.query_chance) * (1 - self.release_chance))
        shared = pair_sums(queries, queries.tally.count, shard, shard.tally.count, COINCIDENCE, rarity)
        unseen = shard.traces.counts * np.log1p(-self.query_chance)
        return lambda start, stop: shared(start, stop) + unseen

    def constant(self, queries: Keyed, popularity: Popularity) -> Array:
        expected_in_both = self.query_chance * popularity.records / popularity.people
        constant: Array = queries.traces.counts * np.log1p(-self.release_chance) + expected_in_both
        return constant
