"""Probabilities from scores, letting queries compete for candidates where one person has one id."""

from dataclasses import replace

import numpy as np

from tracerisk.kernels import Array
from tracerisk.linkage.attack import Assumptions
from tracerisk.linkage.shortlist import Shortlists

ROUNDS = 30
LEAST_SLACK = 0.03


def with_probabilities(found: Shortlists, candidates: int, assumptions: Assumptions) -> Shortlists:
    """Scores must be log-odds against "not in the release" at even prior odds. They become log-odds outright."""
    assert found.unlisted is not None
    queries = len(found.person)
    present = min(assumptions.present, candidates / queries) if assumptions.joint else assumptions.present
    absent = np.log((1 - present) / present) if present < 1 else -np.inf
    score, nobody = found.score, np.logaddexp(found.unlisted, absent)
    if assumptions.joint and queries > 1:
        score = score + _availability(found, nobody, queries * present / candidates)
    odds = _log_odds(score, nobody)
    return replace(found, score=odds, probability=np.exp(-np.logaddexp(0, -odds)), unlisted=None)


def _log_odds(score: Array, nobody: Array) -> Array:
    """Each candidate against all the other answers to their query."""
    top = np.maximum(score.max(axis=1), nobody)[:, None]
    weight = np.exp(score - top)
    rest = np.exp(np.maximum(nobody[:, None] - top, -30))
    odds: Array = score - top - np.log(weight.sum(axis=1, keepdims=True) - weight + rest)
    return odds


def _availability(found: Shortlists, nobody: Array, claimed: float) -> Array:
    """Belief propagation: the log of how free each candidate is, given every other query's claim on them."""
    _, candidate = np.unique(found.person, return_inverse=True)
    # Nobody has to be claimed from a shortlist: they may be nobody's match, or an unlisted one.
    missed = np.exp(found.unlisted - np.logaddexp(np.logaddexp.reduce(found.score, axis=1), found.unlisted))
    slack = max(1 - claimed * (1 - missed.mean()), LEAST_SLACK)
    free = np.zeros(found.score.shape)
    for _ in range(ROUNDS):
        claim = np.exp(np.minimum(_log_odds(found.score + free, nobody) - free, 20))
        rivals = np.bincount(candidate.ravel(), claim.ravel())[candidate] - claim
        free = (free - np.log(slack + np.maximum(rivals, 0))) / 2
    return free
