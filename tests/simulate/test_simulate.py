from helpers import finding

from tracerisk.simulate import City, simulate_checkins


def test_a_seed_gives_one_city(checkins):
    assert simulate_checkins(City.build(300, seed=1)).equals(checkins)
    assert not simulate_checkins(City.build(300, seed=2)).equals(checkins)


def test_activity_and_popularity_are_heavy_tailed(checkins):
    activity, popularity = checkins["id"].unique_counts(), checkins["lat"].unique_counts()
    assert activity.max() > 8 * activity.median()
    assert popularity.max() > 30 * popularity.median()


def test_attacks_neither_always_succeed_nor_always_fail(report):
    assert 0.7 < finding(report.linkage, "same-period").rate < 0.97
    assert 0.4 < finding(report.linkage, "other-period").rate < 0.85
