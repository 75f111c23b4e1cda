"""How much likelier a person's cells are in the release than among other people. It assumes no generator."""

import numpy as np

from tracerisk.compute.kernels import Array
from tracerisk.membership.question import Evidence, Question

SMOOTHING = 0.2
"""Records added to both sides, so that one empty cell does not rule a person out."""


def likelihood(question: Question) -> list[Array]:
    return question.summed([(one, _terms(one)) for one in question.evidence if one.tally.records is not None])


def _terms(evidence: Evidence) -> Array:
    assert evidence.tally.records is not None
    shown = evidence.shown(evidence.tally.records).clip(0)
    terms: Array = np.sqrt(evidence.own) * np.log((shown + SMOOTHING) / (evidence.records + SMOOTHING))
    return terms
