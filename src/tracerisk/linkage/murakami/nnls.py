"""Non-negative least squares for the rows of one factor, the step that alternating factorisations repeat."""

import numpy as np

from tracerisk.index import Postings
from tracerisk.kernels import Array, in_chunks, vector_kernel

RANK = 16
PENALTY = 1e-3


def fit_observed(observed: Postings, other: Array, own: Array, penalty: float = PENALTY, sweeps: int = 3) -> None:
    """Improve `own` so that `own @ other.T` fits the observed entries. Other entries are missing, not zero."""
    in_chunks(
        _fit_observed,
        len(own),
        observed.offsets,
        observed.column,
        observed.weight,
        other,
        own,
        penalty,
        sweeps,
        least=2_000,
    )


@vector_kernel
def _fit_observed(
    start: int,
    stop: int,
    offsets: Array,
    column: Array,
    value: Array,
    other: Array,
    own: Array,
    penalty: float,
    sweeps: int,
) -> None:
    """Each parameter in turn is set to its exact optimum with the others fixed."""
    for row in range(start, stop):
        first, count = offsets[row], offsets[row + 1] - offsets[row]
        basis, residual, size = np.empty((RANK, count)), np.empty(count), np.zeros(RANK)
        for i in range(count):
            residual[i] = value[first + i]
            for k in range(RANK):
                basis[k, i] = other[column[first + i], k]
                residual[i] -= own[row, k] * basis[k, i]
                size[k] += basis[k, i] ** 2
        for _ in range(sweeps):
            for k in range(RANK):
                pull = own[row, k] * size[k]
                for i in range(count):
                    pull += residual[i] * basis[k, i]
                change = max(pull / (size[k] + penalty), 0.0) - own[row, k]
                own[row, k] += change
                for i in range(count):
                    residual[i] -= change * basis[k, i]


def fit_complete(gram: Array, pull: Array, own: Array, repeats: Array | float = 1.0) -> None:
    """The same where rows are observed in full, `repeats` times each, so that they share one Gram matrix."""
    for k in range(RANK):
        alone = pull[:, k] - repeats * (own @ gram[k] - own[:, k] * gram[k, k])
        own[:, k] = np.maximum(alone / (repeats * gram[k, k] + PENALTY), 0)
