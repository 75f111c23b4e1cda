"""Non-negative least squares for the rows of one factor, the step that alternating factorisations repeat."""

import numpy as np

from tracerisk.compute.index import Postings
from tracerisk.compute.kernels import Array, in_chunks, kernel

RANK = 16
PENALTY = 1e-3
"""Both are the paper's."""
TOLERANCE = 1e-4
"""A factorisation has converged once a round lowers its loss by less than this share."""
MOST_ROUNDS = 100
"""Bounds the time where the loss falls slowly."""
START = 0.01
"""Small starting values reach the least loss soonest. From 1, it takes thousands of rounds."""


def fit_nmf(by_row: Postings, by_column: Postings, rng: np.random.Generator) -> Array:
    """H for the paper's equation 1, from one sparse matrix given both ways."""
    row = np.repeat(np.arange(len(by_row.offsets) - 1), np.diff(by_row.offsets))
    h = START * rng.random((len(by_column.offsets) - 1, RANK))
    before = np.inf
    for _ in range(MOST_ROUNDS):
        w = fit_observed(by_row, h)
        h = fit_observed(by_column, w)
        # Giving both factors the same length keeps their product and lowers the penalty, which alternation is slow to.
        balance = ((np.sum(w**2, axis=0) + 1e-12) / (np.sum(h**2, axis=0) + 1e-12)) ** 0.25
        w = w / balance
        h = h * balance
        error = by_row.weight - np.einsum("ek,ek->e", w[row], h[by_row.column])
        loss = error @ error + PENALTY * (np.sum(w**2) + np.sum(h**2))
        if loss > (1 - TOLERANCE) * before:
            break
        before = loss
    return h


def fit_observed(observed: Postings, other: Array, penalty: float = PENALTY) -> Array:
    """The factor `own` for which `own @ other.T` best fits the observed entries. The rest are missing, not zero."""
    own = np.empty((len(observed.offsets) - 1, RANK))
    in_chunks(
        _fit_observed, len(own), observed.offsets, observed.column, observed.weight, other, penalty, own, least=200
    )
    return own


@kernel
def _fit_observed(
    start: int, stop: int, offsets: Array, column: Array, value: Array, other: Array, penalty: float, own: Array
) -> None:
    gram = np.empty((RANK, RANK))
    pull = np.empty(RANK)
    scratch = np.empty((RANK + 1, RANK))
    for row in range(start, stop):
        gram[:], pull[:] = 0, 0
        for i in range(offsets[row], offsets[row + 1]):
            for k in range(RANK):
                factor = other[column[i], k]
                pull[k] += value[i] * factor
                for j in range(RANK):
                    gram[k, j] += factor * other[column[i], j]
        for k in range(RANK):
            gram[k, k] += penalty
        _pivot(gram, pull, own[row], scratch)


@kernel
def _pivot(gram: Array, pull: Array, x: Array, lower: Array) -> None:
    """Block principal pivoting (Kim and Park 2011): exact, and here because SciPy's solver takes one row a call."""
    free = (1 << RANK) - 1
    members = np.empty(RANK, np.int64)
    y = lower[RANK]
    fewest = RANK + 1
    patience = 3
    for _ in range(500):
        size = 0
        for k in range(RANK):
            members[size] = k
            size += free >> k & 1
        for a in range(size):  # Cholesky and forward substitution on the free variables
            y[a] = pull[members[a]]
            for b in range(a + 1):
                total = gram[members[a], members[b]]
                for c in range(b):
                    total -= lower[a, c] * lower[b, c]
                lower[a, b] = np.sqrt(max(total, 1e-30)) if a == b else total / lower[b, b]
                y[a] = y[a] / lower[a, a] if a == b else y[a] - lower[a, b] * y[b]
        x[:] = 0
        for a in range(size - 1, -1, -1):
            for b in range(a + 1, size):
                y[a] -= lower[b, a] * x[members[b]]
            x[members[a]] = y[a] / lower[a, a]
        wrong = count = last = 0
        for k in range(RANK):
            gradient = -pull[k]
            for j in range(RANK):
                gradient += gram[k, j] * x[j]
            if (x[k] if free >> k & 1 else gradient + 1e-12 * abs(pull[k])) < 0:
                wrong = wrong | 1 << k
                count = count + 1
                last = 1 << k
        if not count:
            return
        fewest, patience = min(fewest, count), 3 if count < fewest else patience - 1
        free ^= wrong if patience >= 0 else last
    for k in range(RANK):
        x[k] = max(x[k], 0)


def fit_complete(gram: Array, pull: Array, own: Array, repeats: Array | float = 1.0) -> None:
    """Improve each parameter of `own` in turn, where rows are observed in full, `repeats` times each."""
    for k in range(RANK):
        alone = pull[:, k] - repeats * (own @ gram[k] - own[:, k] * gram[k, k])
        own[:, k] = np.maximum(alone / (repeats * gram[k, k] + PENALTY), 0)
