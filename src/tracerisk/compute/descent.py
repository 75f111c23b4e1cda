"""Gradient descent for the small networks that are written on NumPy."""

from collections.abc import Callable, Sequence

import numpy as np

from tracerisk.compute.kernels import Array

Weights = dict[str, Array]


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
    mean, square, steps = np.zeros_like(flat), np.zeros_like(flat), len(batches)
    for step, batch in enumerate(batches, 1):
        found = gradients(weights, batch)
        gradient = np.concatenate([found[name].ravel() for name in weights])
        mean += 0.1 * (gradient - mean)
        square += 0.02 * (gradient * gradient - square)
        direction = mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.98**step)) + 1e-6)
        flat -= rate * min(step / 20, (steps - step + 1) / steps) * (direction + decay * flat)
    return weights


def softmax(logits: Array) -> Array:
    # The floor keeps gradients clear of denormal numbers, which are slow.
    weight: Array = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -30))
    weight /= weight.sum(axis=1, keepdims=True)
    return weight
