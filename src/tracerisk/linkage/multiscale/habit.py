"""A fixed score for shared habits, to lean on where a release is too small to teach the network much."""

import numpy as np

from tracerisk.compute.kernels import Array
from tracerisk.linkage.multiscale.compare import RADII_M, TIMINGS
from tracerisk.linkage.multiscale.evidence import SHORTLIST, Evidence

HALF_TRUST_PEOPLE = 200
"""In a release of this size, the network and the fixed score count alike."""
SHARPNESS = 2.0
"""Brings the fixed score to about the scale of the network's log-odds."""
_HABITS = [r * len(TIMINGS) + t for r, radius_m in enumerate(RADII_M) if radius_m < 5_000 for t in (0, 1)]


def blended_with_habits(score: Array, evidence: Evidence, people: int) -> Array:
    """The network's scores, blended with the fixed ones. Each list keeps its total odds."""
    starts = evidence.offsets[:-1]
    doubt = HALF_TRUST_PEOPLE / (HALF_TRUST_PEOPLE + people)
    nearness = np.add.reduceat(evidence.records[..., _HABITS].mean(axis=-1) * evidence.weight[:, None], starts)
    habit = SHARPNESS * nearness / np.sqrt(np.add.reduceat(evidence.weight, starts))[:, None]
    blend = (1 - doubt) * score + doubt * habit.astype(np.float64).round(4)
    before, after = (np.logaddexp.reduce(own[:, :SHORTLIST], axis=1, initial=-1e3) for own in (score, blend))
    return np.asarray(blend + (before - after)[:, None])
