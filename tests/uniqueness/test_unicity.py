from collections import Counter
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from helpers import few_records, finding, traces_of
from hypothesis import given
from hypothesis import strategies as st

import tracerisk
from tracerisk.assessment.sampling import Sampling
from tracerisk.assessment.singling_out import assess_singling_out
from tracerisk.compute.draws import Draws
from tracerisk.data.grids import Cell, TimeBin
from tracerisk.data.shards import Shards
from tracerisk.io.columns.further import FurtherColumns
from tracerisk.io.reader import read
from tracerisk.simulate import City, simulate_checkins
from tracerisk.uniqueness.crowd import extrapolate, unique_in_subset
from tracerisk.uniqueness.unicity import KnownPoints, matching_people


def singling_out(frame, population=None, also_known=()):
    visits = read(frame, further=FurtherColumns(also_known)).local
    return assess_singling_out(Sampling(Shards.of(visits), 4, 2_000, Draws(0)), population, visits.trip is not None)


@given(few_records(people=40, places=3, hours=3, most=150), st.integers(1, 3))
def test_matches_equal_a_plain_count_for_any_sharding(rows, shards):
    people = traces_of(rows)
    draw = KnownPoints.of(people, 5, Draws(0))
    found = matching_people(Shards.of(people, shards), draw, [Cell()], [TimeBin(3600)])[0, 0]
    held = [Counter((time_s, lat) for who, time_s, lat, _ in rows if who == person) for person in people.person]
    for p, points in np.ndindex(found.shape):
        drawn = (draw.records.owner == p) & (draw.turn <= points)
        known = Counter(zip(draw.records.time_s[drawn], draw.records.lat[drawn], strict=True))
        assert found[p, points] == sum(known <= other for other in held)


def test_unicity_rises_with_points_and_falls_with_coarseness(report):
    table = {
        (entry.cell, entry.time_bin, entry.points): entry.rate
        for entry in finding(report.singling_out, "unicity").table
    }
    assert len(table) == 125
    assert all(rate <= table[cell, bin_, points + 1] for (cell, bin_, points), rate in table.items() if points < 5)
    assert table["exact", "15min", 1] > 0.95 > table["1km", "1w", 2] > 0.05 > table["25km", "none", 2]


def test_unicity_in_a_smaller_crowd_is_the_mean_over_all_subsets():
    for others in range(7):
        alone = [not set(subset) & set(range(others)) for subset in combinations(range(6), 2)]
        assert unique_in_subset(np.array([others]), 7, 3)[0] == pytest.approx(np.mean(alone))


def test_a_tenth_predicts_the_whole():
    unicity = finding(singling_out(simulate_checkins(City.build(6_000, seed=7), 20), population=60_000), "unicity")
    for curve in unicity.by_crowd:
        assert curve.backtest.predicted.estimate == pytest.approx(curve.backtest.measured, abs=0.08)
        assert (
            curve.in_population.low <= curve.in_population.estimate < curve.measured[-1].rate < curve.measured[0].rate
        )


def test_a_sample_in_which_all_are_unique_promises_little():
    estimate, low, high = extrapolate(np.zeros(200, int), 200, 200_000, np.random.default_rng(0))
    assert low < 0.5 < estimate <= high <= 1


def test_trips_are_unique_by_both_ends_the_start_and_further_columns():
    trips = pl.DataFrame(
        {
            "start_time": ["2024-03-14 08:05", "2024-03-14 08:50", "2024-03-14 09:10", "2024-03-14 08:20"],
            "start_lat": 50.0, "start_lon": 9.0, "end_lat": [51, 51, 51, 52], "end_lon": 9.0,
            "fare": ["adult", "child", "adult", "adult"],
        }
    )  # fmt: skip
    for frame in (trips, trips.with_columns(rider=pl.Series(list("aabb")))):
        found = finding(singling_out(frame), "trips")
        assert (found.people, found.rate) == (4, 0.5)
        assert next(entry.rate for entry in found.table if (entry.cell, entry.time_bin) == ("1km", "1d")) == 0.25
        assert finding(singling_out(frame, also_known=["fare"]), "trips").rate == 1


def test_a_population_smaller_than_the_release_is_refused(checkins):
    with pytest.raises(tracerisk.Refusal, match="`population`"):
        tracerisk.audit(checkins, population=10)
