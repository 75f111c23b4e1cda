"""The distinct values of an array of numbers, faster than `numpy.unique` finds them."""

import numpy as np

from tracerisk.compute.kernels import Array

SPAN_PER_VALUE = 4
"""Up to so wide a range, marking each value in a table is faster than sorting."""


def distinct(values: Array) -> Array:
    """In order. `numpy.unique` hashes, which for a million different values takes over twenty times as long."""
    in_order = np.sort(values, axis=None)
    is_new = np.ones(len(in_order), bool)
    is_new[1:] = in_order[1:] != in_order[:-1]
    return in_order[is_new]


def distinct_with_inverse(values: Array) -> tuple[Array, Array]:
    """Of whole numbers: the distinct ones in order, and each value's place among them."""
    low = values.min()
    if values.max() - low > SPAN_PER_VALUE * len(values):
        return np.unique(values, return_inverse=True)
    values = values - low
    seen = np.zeros(values.max() + 1, bool)
    seen[values] = True
    return np.flatnonzero(seen) + low, (seen.cumsum(dtype=np.int32) - 1)[values]
