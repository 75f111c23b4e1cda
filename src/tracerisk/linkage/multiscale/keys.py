"""Place keys and place-and-time keys at several scales.

Unlike the map cells of `data/grids.py`, these are cubes in space, cut by the Earth's surface.
They need no trigonometry per scale and have no seam.
"""

from dataclasses import dataclass

import numpy as np

from tracerisk.compute.kernels import Array, floor64, kernel
from tracerisk.data.traces import DAY_S, HOUR_S


@dataclass(frozen=True)
class Scale:
    cube_m: float
    bin_s: float = np.inf
    weight: float = 1.0
    """In the first score."""
    prior_odds: float = 0.4
    """The odds that a query's key at this scale follows its person's habits, and not everyone's."""

    @property
    def dated(self) -> bool:
        """Whether it is about being around at the same time, as opposed to a habit or a meeting."""
        return HOUR_S < self.bin_s < np.inf


BLOCK = Scale(120, weight=0.6, prior_odds=0.05)
SCALES = (
    Scale(24, weight=5.0, prior_odds=0.025),
    BLOCK,
    Scale(480, weight=0.8),
    Scale(1_900, weight=1.9),
    Scale(7_700, weight=2.6, prior_odds=0.02),
    Scale(60_000, weight=1.4),
    Scale(24, 60, 1.0),
    Scale(1_900, 3 * HOUR_S, 0.5),
    Scale(3_000, 8 * HOUR_S, 1.8),
    Scale(1_900, DAY_S, 1.2),
    Scale(7_700, 30 * DAY_S, 1.6),
    Scale(60_000, 3 * DAY_S, 3.7),
)
"""Weights were fitted to keep true matches on the shortlist, over simulated tasks of every regime.

Sizes grow about fourfold, so that one is near any level of noise. `benchmarks/fitted_weights.py` fits the weights and
the prior odds again.
"""
LATTICES = tuple((scale, shift) for scale in SCALES for shift in (0.25, 0.75))
"""A lattice is space cut into cubes. Every scale has two, half a cube apart, so that no border hides a near miss."""


def cube_keys(xyz: Array, time_s: Array, scale: Scale, shift: float) -> Array:
    keys = np.empty(len(time_s), np.uint64)
    fill_keys(xyz[0], xyz[1], xyz[2], time_s, 1 / scale.cube_m, 1 / scale.bin_s, shift, keys)
    return keys


@kernel
def fill_keys(
    x: Array, y: Array, z: Array, time_s: Array, per_m: float, per_s: float, shift: float, keys: Array
) -> None:
    for i in range(len(x)):
        cube = floor64(x[i] * per_m + shift)
        cube = (cube << 21) + floor64(y[i] * per_m + shift)
        cube = (cube << 21) + floor64(z[i] * per_m + shift)
        key = np.uint64(cube) * np.uint64(0xBF58476D1CE4E5B9)
        key = (key ^ (key >> np.uint64(32))) + np.uint64(floor64(time_s[i] * per_s + shift))
        keys[i] = key * np.uint64(0x9E3779B97F4A7C15)
