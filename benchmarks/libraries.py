"""Two jobs that a library could do, by tracerisk's own code and by that library."""

import warnings

import numpy as np
from common import header, row, timed
from scipy.spatial import KDTree
from sklearn.neural_network import MLPClassifier

from tracerisk.data.geo import to_space
from tracerisk.inference.purposes import models
from tracerisk.inference.purposes.surroundings import within
from tracerisk.simulate import City

KINDS, RADIUS_M, EPOCHS = 10, 500.0, 100

rng = np.random.default_rng(0)
header("Job", "tracerisk, s", "Library", "Library, s")

city = City.build(75_000)
points, places = (to_space(*city.degrees(spots)) for spots in (city.work, city.venue))


def by_trees():
    trees = [KDTree(places.T[city.category == kind]) for kind in range(KINDS)]
    for tree in trees:
        tree.query(points.T, distance_upper_bound=RADIUS_M, workers=-1)
    return [tree.query_ball_point(points.T, RADIUS_M, return_length=True, workers=-1) for tree in trees]


_, ours = timed(lambda: within(points, places, city.category, KINDS, RADIUS_M), 2)
row("Places near 75,000 points, of 300,000", f"{ours:.2f}", "SciPy's `KDTree`", f"{timed(by_trees)[1]:.2f}")

examples = models.Examples(rng.normal(size=(32_000, 115)).astype(np.float32), rng.integers(9, size=32_000))
_, ours = timed(lambda: models.network(examples, examples, 9, rng, EPOCHS / models.NETWORK.epochs))
library = MLPClassifier(models.HIDDEN, batch_size=models.NETWORK.batch, max_iter=EPOCHS, n_iter_no_change=EPOCHS)
with warnings.catch_warnings(action="ignore"):
    _, theirs = timed(lambda: library.fit(examples.table, examples.label))
row("The purpose network, 400 steps", f"{ours:.1f}", "scikit-learn's `MLPClassifier`", f"{theirs:.1f}")
