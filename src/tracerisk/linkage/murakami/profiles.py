"""What Murakami's attacks share: a model of each person whom the attacker knows, tried on every released trace."""

from abc import abstractmethod

import numpy as np

from tracerisk.compute.draws import Draws
from tracerisk.compute.kernels import Array, in_threads
from tracerisk.data.shards import Shards
from tracerisk.data.traces import Traces
from tracerisk.linkage.gridded import GriddedAttack
from tracerisk.linkage.keyed import Keyed, Popularity
from tracerisk.linkage.shared_keys import Rows

MOST_FITTED = 20_000
"""People from whom the cells' factors are learnt. Everyone's own factors are then solved from those."""
MOST_RIVALS = 256
"""Enough to put their mean within a sixteenth of a standard deviation."""

RIVALS_AT_ONCE = 32
"""Bounds the memory."""
LEAST_TO_SCALE = 10
"""Among fewer people, standard scores take so few values that most candidates would tie."""
LEAST_DEVIATION = 1e-5
"""Above rounding error, for a trace that fits all the rivals alike."""


class ProfileAttack(GriddedAttack):
    """The score is a released trace's fit to the query's profile, standardised over the background's profiles.

    The paper ranks profiles for one released trace, and that order is kept. A link also compares released traces with
    each other, and by the bare fit the shortest or the most ordinary ones would win every time.
    """

    needs_evidence = False
    rivals: Traces

    @abstractmethod
    def fits(self, shard: Keyed, known: Keyed, popularity: Popularity) -> Rows:
        """The paper's measure of how well each released trace fits each known person's profile."""

    def learn(self, release: Shards, background: Traces) -> None:
        self.rivals = self.sample_of(background, MOST_RIVALS)

    def sample_of(self, background: Traces, most: int) -> Traces:
        return Shards.of(background).sample(most, Draws(self.seed).about(self.name))[0]

    def rows(self, shard: Keyed, queries: Keyed, popularity: Popularity) -> Rows:
        ours = self.fits(shard, queries, popularity)
        if self.rivals.people == 1:
            return ours
        mean, deviation = self._rivals_fit(shard, popularity)
        scale = deviation + LEAST_DEVIATION if self.rivals.people >= LEAST_TO_SCALE else 1.0
        return lambda start, stop: (ours(start, stop) - mean) / scale

    def _rivals_fit(self, shard: Keyed, popularity: Popularity) -> tuple[Array, Array]:
        """Per released trace: the mean and the standard deviation of its fit to the rivals' profiles."""
        count = self.rivals.people
        fits = self.fits(shard, self.describe(self.rivals), popularity)
        first = fits(0, 1)[0]  # taken off before squaring, so that rounding cannot swamp a small deviation

        def moments(start: int) -> Array:
            block = fits(start, min(start + RIVALS_AT_ONCE, count)) - first
            return np.array([block.sum(axis=0), np.sum(block**2, axis=0)])

        mean, square = np.sum(in_threads(moments, range(0, count, RIVALS_AT_ONCE)), axis=0) / count
        return first + mean, np.sqrt(np.maximum(square - mean**2, 0))
