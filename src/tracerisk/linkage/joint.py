"""Probabilities from scores. Where one person has one id, the queries also compete for candidates."""

from dataclasses import replace

import numpy as np

from tracerisk.compute.kernels import Array
from tracerisk.linkage.attack import Assumptions
from tracerisk.linkage.shortlist import Shortlists

ROUNDS = 30
"""Of both iterations here. Their steps are damped, so they need a few dozen."""
LEAST_SLACK = 0.03
"""Even where every candidate should be someone's, a few are free, or one error would spread to all."""


def with_probabilities(found: Shortlists, candidates: int, assumptions: Assumptions) -> Shortlists:
    """Scores come as log-odds against "not in the release" at even prior odds, and leave as log-odds outright."""
    assert found.unlisted is not None
    queries = len(found.person)
    score = found.score
    present = assumptions.share_present(queries, candidates)
    evidence = np.logaddexp(np.logaddexp.reduce(score, axis=1), found.unlisted)
    nobody = found.unlisted
    if present < 1:
        nobody = np.logaddexp(nobody, _absence(evidence, present, assumptions.joint))
    if assumptions.joint and queries > 1:
        listed = 1 - np.exp(found.unlisted - evidence).mean()
        score = score + _availability(found, nobody, 1 - listed * present * queries / candidates)
    odds = _log_odds(score, nobody)
    return replace(found, score=odds, probability=np.exp(-np.logaddexp(0, -odds)), unlisted=None)


def _absence(evidence: Array, present: float, joint: bool) -> float:
    """The log-odds that a query is absent, before its own evidence.

    Many queries together must come out present in the stated share, which corrects a scorer that is too ready
    or too slow to believe. A few queries leave the prior nearly as it is.
    """
    prior = absent = float(np.log((1 - present) / present))
    for _ in range(ROUNDS if joint else 0):
        inside = np.exp(-np.logaddexp(0, absent - evidence))
        excess = inside.sum() - present * len(inside) - 4 * (absent - prior)
        absent += float(np.clip(excess / (inside @ (1 - inside) + 4), -1, 1))
    return absent


def _log_odds(score: Array, nobody: Array) -> Array:
    """Each candidate against all the other answers to their query."""
    top = np.maximum(score.max(axis=1), nobody)[:, None]
    weight = np.exp(score - top)
    rest = np.exp(np.maximum(nobody[:, None] - top, -30))
    odds: Array = score - top - np.log(weight.sum(axis=1, keepdims=True) - weight + rest)
    return odds


def _availability(found: Shortlists, nobody: Array, unclaimed: float) -> Array:
    """Belief propagation: the log of how free each candidate is, given every other query's claim on them."""
    _, candidate = np.unique(found.person, return_inverse=True)
    free = np.zeros(found.score.shape)
    for _ in range(ROUNDS):
        claim = np.exp(np.minimum(_log_odds(found.score + free, nobody) - free, 20))
        rivals = np.bincount(candidate.ravel(), claim.ravel())[candidate] - claim
        free = (free - np.log(max(unclaimed, LEAST_SLACK) + np.maximum(rivals, 0))) / 2
    return free
