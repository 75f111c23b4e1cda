import numpy as np
import pytest
from helpers import few_records, held_out, traces_of
from hypothesis import given
from sklearn.linear_model import LogisticRegression

from tracerisk.geo import distance_m
from tracerisk.index import Postings
from tracerisk.io.reader import read
from tracerisk.linkage.attack import Assumptions, Hints
from tracerisk.linkage.dual.attack import fused
from tracerisk.linkage.dual.frequency import FINE, Region, Subsets, frequency_scores
from tracerisk.linkage.dual.time_aware import days_of, matrices
from tracerisk.linkage.metrics import Standing
from tracerisk.linkage.registry import make_attack
from tracerisk.linkage.shortlist import Shortlists, Wanted
from tracerisk.shards import Shards
from tracerisk.simulate import City, simulate_checkins


@given(few_records(people=3, hours=100, most=60))
def test_a_frequency_model_is_a_logistic_regression_on_daily_counts(rows):
    people = traces_of([*rows, (0, 0, 50, 10), (1, 0, 50, 10)])
    days = sorted(set(zip(people.owner, people.time_s // 86_400, strict=True)))
    counts = [
        [
            np.sum((people.owner == p) & (people.time_s // 86_400 == day) & (people.lat == lat))
            for lat in np.unique(people.lat)
        ]
        for p, day in days
    ]
    owner, everyone, subsets = np.array(days)[:, 0], np.arange(people.people), Subsets.of(people, FINE, 1, None)
    pairs = Postings(np.arange(people.people + 1) * people.people, np.tile(everyone, people.people), everyone)
    scores = frequency_scores(subsets, subsets, everyone, subsets, pairs).reshape(people.people, -1)
    for p in everyone:
        model = LogisticRegression(solver="liblinear", tol=1e-8).fit(counts, owner == p)
        expected = [model.predict_proba(counts)[owner == other, 1].mean() for other in everyone]
        assert scores[p] == pytest.approx(expected, abs=0.02)


@given(few_records(people=1, places=12, hours=60), few_records(people=1, places=12, hours=60))
def test_the_time_distance_matrix_counts_a_days_pairs(our_rows, their_rows):
    found, _ = matrices(days_of(traces_of(our_rows)), 0, days_of(traces_of(their_rows)), np.array([0]), 1_000)
    expected = {}
    for _, a_s, *a in our_rows:
        for _, b_s, *b in their_rows:
            if a_s // 86_400 == b_s // 86_400:
                row = np.digitize(abs(a_s - b_s) / 60, [10, 20, 30, 60, 120, 180, 360])
                column = np.digitize(distance_m(*a, *b) / 1e3, [1, 2, 4, 8, 16])
                expected.setdefault(a_s // 86_400, np.zeros((8, 6)))[row, column] += 1
    assert found.tolist() == [expected[day].ravel().tolist() for day in sorted(expected)]


def test_scores_are_standardised_before_they_are_averaged():
    person = np.arange(3)[None]
    scores = np.array([[[1, 2, 3.0]], [[200, np.nan, 100]]])
    assert fused(Shortlists(person, person, 0.0 * person), scores).score[0] == pytest.approx(
        [-0.1124, 0, 0.1124], abs=1e-4
    )


def test_the_region_is_where_most_people_are():
    people = traces_of([(0, n, 10, 10) for n in range(50)] + [(p, 0, -33, 151) for p in range(1, 4)])
    assert Region.of(people).holds(people).sum() == 3


def test_one_history_has_three_models_and_a_shortlist_loses_little():
    release, background = (read(frame) for frame in held_out(simulate_checkins(City.build(80, 1), 100, 30), 15))
    truth = np.array([release.ids.index_of(who[1:]) for who in background.ids])
    shards, attack, one = Shards.of(release.local), make_attack("dual"), background.local.select(np.arange(1))
    attack.fit(shards, one, Hints())
    scores = attack.six_scores(shards, one, attack.shortlist(shards, attack.describe(one), Wanted(20))[1])
    assert np.isfinite(scores).any(axis=(2, 3)).tolist() == [[True] * 3, [False] * 3]

    attack.fit(shards, background.local, Hints())
    everyone = attack.link(shards, background.local, Assumptions())
    described = attack.describe(background.local)
    short = attack.rescore(shards, described, *attack.shortlist(shards, described, Wanted(10)))
    assert everyone.listed.all()
    assert everyone.person.shape[1] == 80
    assert Standing.of(short, truth, 80).within(1).mean() > Standing.of(everyone, truth, 80).within(1).mean() - 0.1
