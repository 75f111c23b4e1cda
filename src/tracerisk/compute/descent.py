"""Gradient descent for the small networks that are written on NumPy."""

from collections.abc import Callable, Sequence

import numpy as np

from tracerisk.compute.kernels import Array

Weights = dict[str, Array]
MEAN_RATE, SQUARE_RATE = 0.1, 0.02
"""One less Adam's two betas. The second forgets faster than usual, as there are only a few hundred steps."""
WARM_UP_STEPS = 20
"""Until then, the running squares are too rough to divide by."""


def descend(
    start: Weights,
    gradients: Callable[[Weights, Array], Weights],
    batches: Sequence[Array] | Array,
    rate: float,
    decay: float,
) -> Weights:
    """AdamW, with a rate that warms up and then falls to zero."""
    flat = np.concatenate([values.ravel() for values in start.values()])
    pieces = np.split(flat, np.cumsum([values.size for values in start.values()])[:-1])
    weights = {name: piece.reshape(start[name].shape) for name, piece in zip(start, pieces, strict=True)}
    mean = np.zeros_like(flat)
    square = np.zeros_like(flat)
    steps = len(batches)
    for step, batch in enumerate(batches, 1):
        found = gradients(weights, batch)
        gradient = np.concatenate([found[name].ravel() for name in weights])
        mean += MEAN_RATE * (gradient - mean)
        square += SQUARE_RATE * (gradient * gradient - square)
        direction = mean / (1 - (1 - MEAN_RATE) ** step) / (np.sqrt(square / (1 - (1 - SQUARE_RATE) ** step)) + 1e-6)
        flat -= rate * min(step / WARM_UP_STEPS, (steps - step + 1) / steps) * (direction + decay * flat)
    return weights


def softmax(logits: Array) -> Array:
    # The floor keeps gradients clear of denormal numbers, which are slow.
    weight: Array = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -30))
    weight /= weight.sum(axis=1, keepdims=True)
    return weight
