import numpy as np
import pytest
from scipy.optimize import nnls

from tracerisk.compute.mixture import nearest_mixture


@pytest.mark.parametrize("seed", range(20))
def test_the_shares_are_those_of_non_negative_least_squares(seed):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(rng.integers(1, 14), 30)) * rng.uniform(0.1, 3, 30)
    target = rng.dirichlet(np.full(len(points), 0.3)) @ points + rng.normal(0, 0.5, 30)
    heavy = 1e4  # such a row makes the shares sum to one
    expected, _ = nnls(np.vstack([points.T, np.full(len(points), heavy)]), np.append(target, heavy))
    assert nearest_mixture(points, target) == pytest.approx(expected, abs=1e-3)


def test_equal_points_share_evenly():
    assert nearest_mixture(np.ones((2, 3)), np.zeros(3)).tolist() == [0.5, 0.5]
