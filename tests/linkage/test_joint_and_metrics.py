import numpy as np
import pytest

from tracerisk.linkage.attack import Assumptions
from tracerisk.linkage.joint import with_probabilities
from tracerisk.linkage.metrics import Ranks
from tracerisk.linkage.shortlist import Shortlists


def lists(person, score):
    person = np.array(person)
    return Shortlists(person, person, np.array(score, float), unlisted=np.full(len(person), -9.0))


def test_a_candidate_who_is_clearly_taken_loses_to_the_runner_up():
    found = lists([[0, 1], [0, 1]], [[9, 0], [3, 2.5]])
    assert with_probabilities(found, 2, Assumptions()).ranked().person[:, 0].tolist() == [0, 1]
    assert with_probabilities(found, 2, Assumptions(joint=False)).ranked().person[:, 0].tolist() == [0, 0]


def test_present_is_the_prior_of_a_lone_query():
    found = with_probabilities(lists([[0]], [[np.log(3)]]), 50, Assumptions(present=0.25, joint=False))
    assert found.probability[0, 0] == pytest.approx(0.5, abs=1e-3)


def test_ties_count_as_their_average_and_the_unlisted_tie_for_last():
    found = lists([[0, 1, 2], [0, 1, 2], [0, -1, -1]], [[5, 5, 1], [5, 4, 4], [5, -np.inf, -np.inf]])
    ranks = Ranks.of(found, np.array([1, 2, 7]), candidates=11)
    assert ranks.within(1).tolist() == [0.5, 0, 0]
    assert ranks.within(2).tolist() == [1, 0.5, 0.1]
