import numpy as np
import pytest
from helpers import few_records, traces_of
from hypothesis import given

from tracerisk.compute.draws import Draws
from tracerisk.data.geo import distance_m
from tracerisk.data.shards import Shards
from tracerisk.data.stays import group_starts, to_visits
from tracerisk.data.tasks import Task, VisitOrder, sighted
from tracerisk.io.reader import read


def test_a_track_at_one_fix_a_second_becomes_its_stays():
    seconds = np.arange(3 * 3600)
    lat = np.interp(seconds, [0, 3600, 4200, 10_800], [50, 50, 50.05, 50.05])
    lat += np.random.default_rng(0).normal(0, 1e-4, len(lat))
    lat[1_000] += 0.02  # a stray fix must not split the stay
    visits = to_visits(traces_of([(0, second, y, 10) for second, y in zip(seconds, lat, strict=True)]))
    assert visits.lat == pytest.approx([50, 50.05], abs=1e-4)
    assert visits.time_s == pytest.approx([0, 4200], abs=60)
    assert visits.end_s == pytest.approx([3600, 10_800], abs=60)


def test_a_track_that_never_stops_keeps_its_ends_and_waypoints():
    visits = to_visits(traces_of([(0, 10 * n, 50 + n / 1_000, 10) for n in range(1_000)]), waypoint_s=600)
    assert (visits.time_s[0], visits.time_s[-1], visits.records) == (0, 9_990, 18)


def test_check_ins_are_not_thinned(checkins):
    assert to_visits(read(checkins).traces).records == len(checkins)


def test_stays_trips_and_identical_rows_are_groups():
    stay = traces_of([(0, 0, 50, 10), (0, 0, 50, 10), (0, 900, 50.0001, 10), (0, 1_000, 51, 10), (0, 90_000, 51, 10)])
    assert group_starts(stay).tolist() == [True, False, False, True, True]
    trips = traces_of([(0, 0, 50, 10), (0, 600, 51, 10), (0, 900, 51, 10), (0, 1_500, 52, 10)], trip=[7, 7, 3, 3])
    assert group_starts(trips).tolist() == [True, False, True, False]


@given(few_records(places=2, hours=12))
def test_nothing_of_a_withheld_visit_stays_in_the_release(rows):
    people = traces_of(rows)
    order = VisitOrder.of(people, Draws(0), grouped=True)
    known, release = order.known(1), order.withheld_from(Shards.of(people), 1).whole()
    assert known.records == people.people
    for person, time_s, lat in zip(known.person, known.time_s, known.lat, strict=True):
        same_stay = (np.abs(release.time_s - time_s) == 0) & (release.lat == lat)
        assert not np.any(same_stay & (release.spread(release.person) == person))


def test_queries_carry_nothing_that_says_who_they_were(checkins):
    people = read(checkins).traces
    task = Task.of(Shards.of(people), [VisitOrder.of(people, Draws(0), grouped=False).known(1)])
    assert task.background.row is None
    assert abs(np.corrcoef(task.background.person, task.truth)[0, 1]) < 0.2
    assert np.isin(task.background.fingerprint, people.fingerprint).sum() == np.sum(people.counts == 1)


def test_sightings_are_off_by_the_stated_amounts(checkins):
    people = read(checkins).traces
    seen = sighted(people, Draws(0), 500, 7_200)
    metres = distance_m(people.lat, people.lon, seen.lat, seen.lon)
    assert np.sqrt(np.mean(metres**2) / 2) == pytest.approx(500, rel=0.03)
    assert np.abs(seen.time_s - people.time_s).mean() == pytest.approx(7_200, rel=0.03)
