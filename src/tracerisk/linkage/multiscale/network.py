"""A small network that weighs each record's evidence, pools it over the query and scores each candidate.

Its outputs are logits for every place on the shortlist, for "present but not listed" and, fixed at zero, for
"not in the release". It is written on NumPy so that the core install needs no deep-learning library.
"""

import numpy as np

from tracerisk.compute.descent import Weights, softmax
from tracerisk.compute.kernels import Array
from tracerisk.linkage.multiscale.evidence import SHORTLIST, Evidence

UNLISTED, ABSENT = -2, -1
"""The last two logits."""
RECORD_UNITS, PAIR_UNITS = 24, 32
"""Small, because the network is trained anew for every task on a few thousand queries."""
IMPOSSIBLE = np.float32(-1e4)
"""A logit for an empty place. Minus infinity would make gradients undefined."""
MOST_MASS = 40
"""Confidence grows with a query's length only as far as training can check it."""


def initial_weights(evidence: Evidence, rng: np.random.Generator) -> Weights:
    records, context, pairs = (table.shape[-1] for table in (evidence.records, evidence.context, evidence.pairs))
    pooled = 2 * RECORD_UNITS + records + pairs
    # Inputs, outputs, and a deviation that keeps the outputs of each layer well under 1 at the start.
    shapes = {
        "record": (records, RECORD_UNITS, 0.1),
        "context": (context, RECORD_UNITS, 0.03),
        "pair": (pairs, RECORD_UNITS, 0.05),
        "record_bias": (1, RECORD_UNITS, 0),
        "top": (pooled, PAIR_UNITS, 0.07),
        "top_bias": (1, PAIR_UNITS, 0),
        "heads": (PAIR_UNITS, 3, 0.05),
        "direct": (pooled, 3, 0),
        "heads_bias": (1, 3, 0),
    }
    return {name: rng.normal(0, size, shape).astype(np.float32) for name, (*shape, size) in shapes.items()}


class Pass:
    """One batch through the network, keeping what the gradient needs."""

    def __init__(self, weights: Weights, batch: Evidence) -> None:
        self.weights, self.batch = weights, batch
        queries, width = batch.listed.shape
        rows = len(batch.weight)
        self.member = np.repeat(np.eye(queries, dtype=np.float32), np.diff(batch.offsets), axis=1)
        self.pool = self.member * batch.weight
        self.mass = self.pool.sum(axis=1)[:, None, None]

        self.flat = batch.records.reshape(rows * width, -1)
        self.flat_pairs = batch.pairs.reshape(queries * width, -1)
        hidden = self.member.T @ (self.flat_pairs @ weights["pair"]).reshape(queries, -1)
        hidden = hidden.reshape(rows, width, -1)
        hidden += (self.flat @ weights["record"]).reshape(hidden.shape)
        hidden += (batch.context @ weights["context"] + weights["record_bias"])[:, None]
        self.hidden = np.maximum(hidden, 0, out=hidden)

        # The mean says how typical the evidence is; the sum keeps one coincidence from drowning in a long query.
        self.sums = (self.pool @ hidden.reshape(rows, -1)).reshape(queries, width, -1)
        self.plain = (self.pool / self.mass[:, 0] @ batch.records.reshape(rows, -1)).reshape(queries, width, -1)
        pooled = [self.sums / self.mass, np.log(self.sums + 1), self.plain, batch.pairs]
        self.pooled = np.concatenate(pooled, axis=-1).reshape(queries * width, -1)

        self.top = np.maximum(self.pooled @ weights["top"] + weights["top_bias"], 0)
        heads = self.top @ weights["heads"] + self.pooled @ weights["direct"] + weights["heads_bias"]
        base, per_record, unlisted = heads.T.reshape(3, queries, width)
        self.sharpness = np.sqrt(np.minimum(self.mass[:, 0], MOST_MASS)) / 2
        usual = batch.listed & (np.arange(width) < SHORTLIST)
        self.share = usual / np.maximum(usual.sum(axis=1, keepdims=True), 1).astype(np.float32)
        score = base + self.sharpness * per_record
        self.logits = np.zeros((queries, width + 2), hidden.dtype)
        self.logits[:, :width] = np.where(batch.listed, score, IMPOSSIBLE)
        self.logits[:, UNLISTED] = ((unlisted + score) * self.share).sum(axis=1)

    def gradient(self, answers: Array) -> Weights:
        """Of the mean cross-entropy."""
        weights, batch = self.weights, self.batch
        queries, width = batch.listed.shape
        error = softmax(self.logits)
        error[np.arange(queries), answers] -= 1
        error /= queries
        unlisted = error[:, UNLISTED, None] * self.share
        score = error[:, :width] + unlisted
        heads = np.stack([score, score * self.sharpness, unlisted], axis=-1).reshape(-1, 3)
        top = (heads @ weights["heads"].T) * (self.top > 0)
        units = RECORD_UNITS
        pooled = top @ weights["top"][: 2 * units].T + heads @ weights["direct"][: 2 * units].T
        pooled = pooled.reshape(queries, width, -1)
        sums = pooled[..., :units] / self.mass + pooled[..., units:] / (1 + self.sums)
        hidden = (self.pool.T @ sums.reshape(queries, -1)).reshape(self.hidden.shape)
        hidden *= self.hidden > 0
        per_record = np.ones(width, np.float32) @ hidden
        per_pair = (self.member @ hidden.reshape(len(hidden), -1)).reshape(-1, units)
        return {
            "record": self.flat.T @ hidden.reshape(-1, units),
            "context": batch.context.T @ per_record,
            "pair": self.flat_pairs.T @ per_pair,
            "record_bias": per_record.sum(axis=0, keepdims=True),
            "top": self.pooled.T @ top,
            "top_bias": top.sum(axis=0, keepdims=True),
            "heads": self.top.T @ heads,
            "direct": self.pooled.T @ heads,
            "heads_bias": heads.sum(axis=0, keepdims=True),
        }
