"""The likelihood ratio for large or noisy counts, in which heavy users make the other people's records vary more."""

from tracerisk.compute.kernels import Array
from tracerisk.membership.question import Evidence, Question


def gaussian(question: Question) -> list[Array]:
    return question.summed([(one, _terms(one)) for one in question.evidence if one.tally.records is not None])


def _terms(evidence: Evidence) -> Array:
    tally = evidence.tally
    assert tally.records is not None
    variance = (evidence.records + 1) * evidence.lumps + tally.noise**2
    excess = evidence.shown(tally.records) - evidence.records
    is_known = (evidence.row >= 0) | (tally.hidden_below == 1)
    terms: Array = is_known * evidence.own * (excess - evidence.own / 2) / variance
    return terms
