import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tracerisk.compute.kernels import floor64
from tracerisk.compute.stats import Rate, calibration_error, threshold_for_precision
from tracerisk.data.geo import EARTH_RADIUS_M, displace, distance_m, to_space


def test_a_degree_across_the_antimeridian_is_111_km():
    assert distance_m(0, 179.5, 0, -179.5) == pytest.approx(111_195, abs=1)


@given(st.floats(-90, 90), st.floats(-180, 180), st.floats(0, 5_000), st.floats(0, 6.28))
def test_displacing_moves_by_that_distance_anywhere(lat, lon, metres, bearing):
    to_lat, to_lon = displace(lat, lon, metres, bearing)
    assert distance_m(lat, lon, to_lat, to_lon) == pytest.approx(metres, abs=0.01)
    xyz = to_space(np.array([lat, to_lat]), np.array([lon, to_lon]))
    assert np.linalg.norm(xyz[:, 0] - xyz[:, 1]) == pytest.approx(metres, abs=1)


def test_ten_of_ten_has_wilsons_interval():
    rate = Rate.of(np.ones(10))
    assert (rate.rate, rate.low, rate.high) == (1, pytest.approx(0.7225, abs=1e-4), 1)


def test_intervals_cover_the_truth_about_95_times_in_100():
    rates = [Rate.of(row) for row in np.random.default_rng(0).random((1_000, 80)) < 0.3]
    assert 0.93 < np.mean([rate.low <= 0.3 <= rate.high for rate in rates]) < 0.97


def test_calibration_error_is_the_mean_gap():
    assert calibration_error(np.array([0.95, 0.95, 0.15, 0.15]), np.array([1, 0, 0, 0])) == pytest.approx(0.3)


def test_a_threshold_never_splits_a_tie():
    confidence, right = np.repeat([3, 2, 2, 1.0], 50), np.repeat([1, 1, 0, 0], 50)
    assert threshold_for_precision(confidence, right, 0.9) == 3
    assert threshold_for_precision(confidence, right, 0.55) == 2
    assert threshold_for_precision(confidence, 0 * right, 0.9) == np.inf


def test_two_lucky_claims_do_not_show_a_precision_and_six_do():
    right = np.append(np.ones(6), np.zeros(500))
    assert threshold_for_precision(-np.arange(502.0), right[4:], 0.9) == np.inf
    assert threshold_for_precision(-np.arange(506.0), right, 0.9) == -5


@given(st.lists(st.tuples(st.floats(-90, 90), st.floats(-360, 360)), min_size=1, max_size=30))
def test_points_in_space_are_those_of_the_library_sine(points):
    lat, lon = np.array(points).T
    phi, lam = np.radians(lat), np.radians(lon)
    exact = EARTH_RADIUS_M * np.array([np.cos(phi) * np.cos(lam), np.cos(phi) * np.sin(lam), np.sin(phi)])
    assert to_space(lat, lon) == pytest.approx(exact, rel=2**-24, abs=1e-5)


@given(st.floats(-1e15, 1e15))
def test_the_floor_for_vectors_is_the_floor(number):
    assert floor64(number) == math.floor(number)
