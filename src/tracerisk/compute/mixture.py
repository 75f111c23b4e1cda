"""Least squares over shares that sum to one. Importing SciPy's optimisers would take a tenth of a small link."""

import numpy as np

from tracerisk.compute.kernels import Array

MOST_STEPS = 5_000
"""Thirty points usually take a few hundred."""
TOLERANCE = 1e-7
"""Of the slopes' difference, against the largest squared distance. The shares are then right to about three digits."""


def nearest_mixture(points: Array, target: Array) -> Array:
    """The shares of the rows of `points` whose weighted mean lies nearest the target, by pairwise Frank-Wolfe steps."""
    products = (points - target) @ (points - target).T
    close_enough = TOLERANCE * products.max()
    shares = np.full(len(points), 1 / len(points))
    for _ in range(MOST_STEPS):
        slope = products @ shares
        best = slope.argmin()
        worst = np.where(shares > 0, slope, -np.inf).argmax()
        gap = slope[worst] - slope[best]
        if gap <= close_enough:
            break
        curvature = np.sum((points[worst] - points[best]) ** 2)
        moved = min(gap / curvature, shares[worst])
        shares[worst] -= moved
        shares[best] += moved
    return shares
