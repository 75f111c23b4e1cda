"""Where a hole's centre lies, seen from the place that it hides."""

import numpy as np

from tracerisk.compute.kernels import Array
from tracerisk.protection.secret import Secret


def off_centre(secret: Secret, name: str, radius_m: float, people: int) -> tuple[Array, Array]:
    """Per person: the metres and the bearing to a point that is drawn evenly from the circle."""
    metres = radius_m * np.sqrt(secret.uniform(f"{name} distance", people))
    bearing = 2 * np.pi * secret.uniform(f"{name} bearing", people)
    return metres, bearing
