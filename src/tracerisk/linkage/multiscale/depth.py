"""A second, longer shortlist for the queries whose match seems to be missing from the first.

It pays where the first score is much blunter than the ranker, as for noisy copies in a large crowd.
"""

from dataclasses import replace

import numpy as np

from tracerisk.compute.kernels import Array
from tracerisk.linkage.multiscale.evidence import SHORTLIST
from tracerisk.linkage.multiscale.ranker import Ranker, TrainingSet
from tracerisk.linkage.shortlist import Shortlists

LEAST_GAIN = 0.01
"""The share of simulated queries that must have been won from the shortlist's lower half."""
DOUBT = 0.15
"""The odds of "unlisted" against "listed" above which a query is searched again."""
DEPTH_AT_LEAST_GAIN = 200
"""It grows with the square of the gain. In simulated crowds of up to a million, longer lists won nothing more."""
CHEAP_PAIRS = 400_000
"""They take about a second to compare, so a few queries get the longest list whatever the gain."""


def gain_from_depth(ranker: Ranker, examples: TrainingSet, shares: list[float]) -> float:
    """The share of simulated queries won from the shortlist's lower half. A longer list wins about as many."""
    low = np.flatnonzero(examples.answer >= SHORTLIST // 2)
    if not len(low):
        return 0.0
    won = ranker.score(examples.evidence.select(low))[0].argmax(axis=1) == examples.answer[low]
    return float(examples.chances(shares)[low] @ won)


def depth_for(gain: float, queries: int, people: int) -> int:
    """At most a hundredth of a large crowd, and an eighth of a small one. Zero if a longer list does not pay."""
    if gain <= LEAST_GAIN or not queries:
        return 0
    useful = max(int(DEPTH_AT_LEAST_GAIN * (gain / LEAST_GAIN) ** 2), CHEAP_PAIRS // queries)
    return min(useful, max(people // 100, 400), people // 8, 4_000)


def doubtful(found: Shortlists, records: Array) -> Array:
    """A list with room to spare holds everyone who shares any evidence, and one record seldom settles a match."""
    assert found.unlisted is not None
    listed = np.logaddexp.reduce(found.score[:, :SHORTLIST], axis=1)
    return np.flatnonzero(found.listed[:, -1] & (records > 1) & (found.unlisted > listed + np.log(DOUBT)))


def with_deeper(found: Shortlists, queries: Array, deeper: Shortlists) -> Shortlists:
    """The best of the `deeper` lists take those queries' places. The rest count among the unlisted."""
    deeper = deeper.ranked()
    width = found.person.shape[1]
    assert deeper.unlisted is not None
    # About half of the matches that miss a shortlist miss the longer one too.
    unlisted = np.logaddexp(deeper.unlisted - np.log(2), np.logaddexp.reduce(deeper.score[:, width:], axis=1))
    rows = np.arange(len(found.person))
    rows[queries] = len(rows) + np.arange(len(queries))
    return Shortlists.stack([found, replace(deeper.cut(width), unlisted=unlisted)]).rows(rows)
