"""Long lists from many shards. A sample tells what score it takes, so that no shard fills a whole list in vain."""

from functools import partial

import numpy as np

from tracerisk.compute.draws import Draws
from tracerisk.compute.kernels import Array
from tracerisk.data.shards import Shards
from tracerisk.linkage.multiscale.search import Terms, best_by
from tracerisk.linkage.shortlist import Shortlists

SAMPLED_SHARE = 1 / 50
"""Of the people. Searching them costs little, and leaves the shards about twice a list's length to find."""
STANDARD_ERRORS = 5
"""So that a floor is too high for fewer than one query in a million."""


def long_lists(release: Shards, terms: Terms, top: int) -> Shortlists:
    """The same as the best `top` of every shard, merged."""
    floor = _floor(release, terms, top)
    found = _above(release, terms, top, floor)
    is_too_high = (floor > 0) & ~found.listed[:, -1]
    return _above(release, terms, top, floor * ~is_too_high) if is_too_high.any() else found


def _floor(release: Shards, terms: Terms, top: int) -> Array:
    """Per query: a score that very likely over `top` people beat, or zero."""
    sample, _ = release.choose(int(SAMPLED_SHARE * release.people) + 1, Draws(0).about("floor"))
    expected = SAMPLED_SHARE * top
    rank = int(expected + STANDARD_ERRORS * (np.sqrt(expected) + 1))
    score = _above(release.only(sample), terms, rank, np.zeros(terms.queries)).score[:, -1]
    floor: Array = np.nextafter(score.clip(0).astype(np.float32), np.float32(0))  # so that a tie beats it
    return floor


def _above(release: Shards, terms: Terms, top: int, floor: Array) -> Shortlists:
    found: Shortlists = release.reduce(partial(_together, top), best_by, terms, top, floor)
    return found.ranked().cut(top).padded(top)


def _together(top: int, one: Shortlists, other: Shortlists) -> Shortlists:
    """Sorting costs the most, so lists may grow to twice their length first."""
    both = one.beside(other)
    return both if both.person.shape[1] <= 2 * top else both.ranked().cut(top)
