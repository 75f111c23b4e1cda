"""`gm` (Wang et al. 2018). The attacker has records from the same period that are off in both place and time."""

from typing import Any

import numpy as np

from tracerisk.compute.draws import Draws
from tracerisk.compute.kernels import Array, kernel
from tracerisk.data.shards import Shards
from tracerisk.data.traces import Traces
from tracerisk.linkage.classic.positions import Positions, squared_m2
from tracerisk.linkage.gridded import GriddedAttack
from tracerisk.linkage.keyed import Keyed, Popularity
from tracerisk.linkage.shared_keys import Rows
from tracerisk.linkage.shortlist import Wanted

REACH = 6
"""Time bins to either side."""
LAGS = np.arange(-REACH, REACH + 1)
OUTLIER_DENSITY = 1 / (2 * np.pi * 20_000.0**2)
"""Per square metre: that at the centre of a Gaussian as wide as a city."""
LEAST_WIDTH_M = 30.0
"""A phone's own error. Without a floor, exact copies would shrink a component to nothing."""
ROUNDS, EM_STEPS, SAMPLE = 2, 20, 500
"""The second round fits on better picks. So many queries are ample for 26 parameters."""


class Gm(GriddedAttack):
    """Each query position's log-likelihood under Gaussians around the candidate's positions at nearby lags."""

    name = "gm"
    cells = ()
    time_bins = ("1h", "6h")
    weight = 0.7 / (1 + np.abs(LAGS)) / np.sum(1 / (1 + np.abs(LAGS)))
    """Per lag. What is left of 1 is the outliers' share."""
    width_m = np.full(len(LAGS), 500.0)

    @property
    def floor(self) -> float:
        return float((1 - self.weight.sum()) * OUTLIER_DENSITY)

    def rows(self, shard: Keyed, queries: Keyed, popularity: Popularity) -> Rows:
        ours = Positions.of(queries.traces, self.time_bin)
        theirs = Positions.of(shard.traces, self.time_bin).by_time()
        peak = self.weight / (2 * np.pi * self.width_m**2) / self.floor
        first, last = theirs.within(ours.bin, REACH)
        asked = (ours.xyz, ours.bin, first, last)
        offsets = ours.offsets
        model: tuple[Any, ...] = (
            theirs.person,
            theirs.xyz,
            theirs.bin,
            peak,
            0.5 / self.width_m**2,
            shard.traces.people,
        )
        return lambda start, stop: _above_the_floor(offsets[start : stop + 1], *asked, *model)

    def constant(self, queries: Keyed, popularity: Popularity) -> Array:
        constant: Array = np.log(self.floor) * np.diff(Positions.of(queries.traces, self.time_bin).offsets)
        return constant

    def learn(self, release: Shards, background: Traces) -> None:
        """There are no true pairs to fit on, so EM runs on the clearer half of the attack's own first picks."""
        sample, _ = Shards.of(background).sample(SAMPLE, Draws(self.seed).about("gm"))
        for _ in range(ROUNDS):
            found = self.score(release, sample, Wanted(2))
            matched = np.flatnonzero(found.listed[:, 0])
            if len(matched) < 20:
                return
            lead = found.score[matched, 0] - found.score[matched, 1]
            clear = matched[np.argsort(-lead, kind="stable")[: len(matched) // 2]]
            matches = release.gather(found.person[clear, 0])
            self._maximise(self._gaps_m2(sample.select(clear), matches.select(matches.find(found.person[clear, 0]))))

    def _gaps_m2(self, queries: Traces, matches: Traces) -> Array:
        """Per query position and lag: the squared distance to its match, or infinity where the match is not seen."""
        ours, theirs = Positions.of(queries, self.time_bin), Positions.of(matches, self.time_bin)
        keys = (theirs.person << 44) + theirs.bin
        wanted = ((ours.person << 44) + ours.bin)[:, None] + LAGS
        at = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
        return np.where(keys[at] == wanted, ((ours.xyz[:, None] - theirs.xyz[at]) ** 2).sum(axis=-1), np.inf)

    def _maximise(self, gaps_m2: Array) -> None:
        finite = np.where(np.isfinite(gaps_m2), gaps_m2, 0)
        for _ in range(EM_STEPS):
            density = self.weight / (2 * np.pi * self.width_m**2) * np.exp(-0.5 * gaps_m2 / self.width_m**2)
            share = density / (density.sum(axis=1, keepdims=True) + self.floor)
            # One imagined record per lag, and one outlier, keep a component with little data from collapsing.
            mass = share.sum(axis=0) + 1
            self.weight = mass / (len(gaps_m2) + len(LAGS) + 1)
            self.width_m = np.maximum(np.sqrt(((share * finite).sum(axis=0) / 2 + 500**2) / mass), LEAST_WIDTH_M)


@kernel
def _above_the_floor(
    offsets: Array,
    ours: Array,
    our_bin: Array,
    first: Array,
    last: Array,
    person: Array,
    theirs: Array,
    their_bin: Array,
    peak: Array,
    falloff: Array,
    people: int,
) -> Array:
    block = np.zeros((len(offsets) - 1, people))
    density = np.zeros(people)
    for q in range(len(block)):
        for i in range(offsets[q], offsets[q + 1]):
            for j in range(first[i], last[i]):
                lag = their_bin[j] - our_bin[i] + REACH
                exponent = falloff[lag] * squared_m2(ours, i, theirs, j)
                if exponent < 45:
                    density[person[j]] += peak[lag] * np.exp(-exponent)
            for p in person[first[i] : last[i]]:
                if density[p]:
                    block[q, p] += np.log1p(density[p])
                    density[p] = 0
    return block
