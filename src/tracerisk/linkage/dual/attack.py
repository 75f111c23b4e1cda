"""`dual` (Ohka et al.). The attacker has sparse mentions of places, such as posts, from the release's period."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tracerisk.compute.draws import Draws
from tracerisk.compute.index import Postings
from tracerisk.compute.kernels import Array
from tracerisk.data.grids import Cell
from tracerisk.data.shards import Shards
from tracerisk.data.traces import DAY_S, Traces
from tracerisk.linkage.attack import Hints, Resolution
from tracerisk.linkage.classic.lrcf import Lrcf
from tracerisk.linkage.dual.frequency import COARSE, Region, Subsets, frequency_scores
from tracerisk.linkage.dual.time_aware import MOST_NEGATIVES, time_aware_scores
from tracerisk.linkage.gridded import GriddedAttack
from tracerisk.linkage.keyed import Keyed, Popularity
from tracerisk.linkage.shared_keys import Rows
from tracerisk.linkage.shortlist import Shortlists, Wanted
from tracerisk.messages import progress

MODELS = ("small-fine", "large-coarse", "time-aware")
SIDES = ("release", "background")
EVERYONE_UP_TO = 1_500
"""In a release this small, every person's models are fitted and every pair is scored, if the pairs are few enough."""
MOST_PAIRS = 200_000
"""Each pair is scored by six models, so this bounds the time."""
SHORTLIST = (30, 200)
"""The least and the most candidates per query, beyond that."""
LEAST_TO_CHOOSE = 20
"""With fewer histories, the paper's cell stays: a wrong choice of a finer one would lose them from the shortlist."""
STRANGERS = 200
"""People of the same file who supply a model's negative examples."""
OWNERS_PER_BATCH = 2_000
"""Bounds the memory."""


@dataclass(frozen=True)
class Side:
    strangers: Traces
    days: int
    """The length of a frequency model's periods."""

    def negatives(self, cell: Cell, region: Region | None) -> Subsets:
        return Subsets.of(self.strangers, cell, self.days, region).at_most(MOST_NEGATIVES // self.strangers.people)


class Dual(GriddedAttack):
    """The mean of six scores, each standardised over the query's candidates.

    `lrcf` chooses the fine cell, and makes any shortlist.
    """

    name = "dual"
    cells = ("1km", "200m", "50m", "12m")
    """The paper's comes first, so that it wins a tie."""
    needs_evidence = False
    everyone_up_to = EVERYONE_UP_TO
    region: Region
    sides: list[Side]

    def fit(self, release: Shards, background: Traces, hints: Hints) -> None:
        if background.people < LEAST_TO_CHOOSE and not self.resolution.cell:
            self.resolution = Resolution(self.cells[0])
        super().fit(release, background, hints)

    def learn(self, release: Shards, background: Traces) -> None:
        draws = Draws(self.seed).about(self.name)
        samples = [side.sample(STRANGERS, draws)[0] for side in (release, Shards.of(background))]
        # The richer side is cut into days, and the other into periods that hold as many records.
        rates = np.array([np.median(sample.counts) / (np.ptp(sample.time_s) / DAY_S + 1) for sample in samples])
        self.sides = [Side(sample, round(rates.max() / rate)) for sample, rate in zip(samples, rates, strict=True)]
        self.region = Region.of(samples[0])

    def on_trial(self, resolution: Resolution) -> Lrcf:
        return Lrcf(self.seed, resolution)

    def score(self, release: Shards, queries: Traces, wanted: Wanted) -> Shortlists:
        return super().score(release, queries, self.widened(wanted, release.people, queries.people))

    def widened(self, wanted: Wanted, candidates: int, queries: int) -> Wanted:
        if candidates <= self.everyone_up_to and candidates * queries <= MOST_PAIRS:
            return wanted.at_least(candidates)
        return wanted.at_least(int(np.clip(MOST_PAIRS // queries, *SHORTLIST)))

    def rows(self, shard: Keyed, queries: Keyed, popularity: Popularity) -> Rows:
        """The first stage, whose best candidates `rescore` looks at."""
        return Lrcf(self.seed, self.resolution).rows(shard, queries, popularity)

    def rescore(self, release: Shards, queries: Keyed, statistics: Popularity, found: Shortlists) -> Shortlists:
        return fused(found, self.six_scores(release, queries.traces, found).reshape(6, *found.score.shape))

    def six_scores(self, release: Shards, queries: Traces, found: Shortlists) -> Array:
        """By side, model, query and candidate. NaN where a model has nothing to go on."""
        return np.asarray(np.fmax.reduce(release.map(self._in_shard, queries, found.person)))

    def _in_shard(self, shard: Traces, queries: Traces, persons: Array) -> Array:
        scores = np.full((len(SIDES), len(MODELS), *persons.shape), np.nan)
        positions = shard.find(persons)
        query, place = np.nonzero(positions >= 0)
        listed, candidate = np.unique(positions[query, place], return_inverse=True)
        candidates = shard.select(listed)
        both = ((candidates, candidate), (queries, query))
        for side, ((owners, owner), (tested, other)) in enumerate((both, both[::-1])):
            if self.sides[side].strangers.people < 2:  # one history alone has no negative examples
                continue
            for first in range(0, owners.people, OWNERS_PER_BATCH):
                progress(f"Fitting the {SIDES[side]}'s models: {first:,} of {owners.people:,} people")
                batch = owners.select(np.arange(first, min(first + OWNERS_PER_BATCH, owners.people)))
                pair = np.flatnonzero((owner >= first) & (owner < first + batch.people))
                pair = pair[np.argsort(owner[pair], kind="stable")]
                pairs = Postings(np.searchsorted(owner[pair] - first, np.arange(batch.people + 1)), other[pair], pair)
                scores[side][:, query[pair], place[pair]] = self._three_scores(side, batch, tested, pairs)
        return scores

    def _three_scores(self, side: int, owners: Traces, tested: Traces, pairs: Postings) -> list[Array]:
        own = self.sides[side]
        other = self.sides[1 - side]
        scores = []
        itself = own.strangers.find(owners.person)
        for cell, region in ((self.cell, self.region), (COARSE, None)):
            ours = Subsets.of(owners, cell, own.days, region)
            asked = Subsets.of(tested, cell, other.days, region)
            scores.append(frequency_scores(ours, own.negatives(cell, region), itself, asked, pairs))
        return [*scores, time_aware_scores(owners, own.strangers, itself, tested, pairs)]


def fused(found: Shortlists, scores: Sequence[Array] | Array) -> Shortlists:
    """Standardise each score over the query's candidates, and average. What is missing counts as average."""
    known = np.isfinite(scores) & found.listed
    count = np.maximum(known.sum(axis=-1, keepdims=True), 1)
    values = np.where(known, scores, 0)
    centred = (values - values.sum(axis=-1, keepdims=True) / count) * known
    standard = centred / (np.sqrt((centred**2).sum(axis=-1, keepdims=True) / count) + 1e-9)
    return replace(found, score=np.where(found.listed, standard.mean(axis=0).round(6), -np.inf))
