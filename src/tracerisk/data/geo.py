"""Distances and grids that are right anywhere on Earth, poles and antimeridian included."""

from math import factorial

import numpy as np

from tracerisk.compute.kernels import Array, frozen, in_chunks, inline_kernel, kernel

EARTH_RADIUS_M = 6_371_008.8
METRES_PER_DEGREE = EARTH_RADIUS_M * np.pi / 180
_SINE_SERIES = np.array([(-1) ** n / factorial(2 * n + 1) for n in reversed(range(10))])
_COSINE_SERIES = np.array([(-1) ** n / factorial(2 * n) for n in reversed(range(10))])
"""Taylor's, from the highest power down. Ten terms serve for half of any angle."""


@inline_kernel
def _sine_and_cosine(degrees: float) -> tuple[float, float]:
    """To thirteen digits, in arithmetic that a loop can vectorise. The library's take over four times as long."""
    half = (degrees - 360 * np.rint(degrees * (1 / 360))) * (np.pi / 360)
    square = half * half
    sine = cosine = 0.0
    for n in range(len(_SINE_SERIES)):
        sine = sine * square + _SINE_SERIES[n]
        cosine = cosine * square + _COSINE_SERIES[n]
    sine *= half
    return 2 * sine * cosine, 1 - 2 * sine * sine


@kernel
def _fill_space(start: int, stop: int, lat: Array, lon: Array, x: Array, y: Array, z: Array) -> None:
    for i in range(np.uint64(start), np.uint64(stop)):
        height, ring = _sine_and_cosine(lat[i])
        east, outward = _sine_and_cosine(lon[i])
        x[i] = EARTH_RADIUS_M * ring * outward
        y[i] = EARTH_RADIUS_M * ring * east
        z[i] = EARTH_RADIUS_M * height


def to_space(lat: Array, lon: Array) -> Array:
    """Metres from the Earth's centre, as three rows of 32-bit floats, which resolve half a metre.

    Straight lines between such points have no seam and no pole.
    """
    xyz = np.empty((3, len(lat)), np.float32)
    in_chunks(_fill_space, len(lat), frozen(lat), frozen(lon), *xyz, least=200_000)
    return xyz


def from_space(x: Array, y: Array, z: Array) -> tuple[Array, Array]:
    """Latitude and longitude of the point on the surface above or below each point."""
    return np.degrees(np.arctan2(z, np.hypot(x, y))), np.degrees(np.arctan2(y, x))


def distance_m(lat1: Array, lon1: Array, lat2: Array, lon2: Array) -> Array:
    """Great-circle distance."""
    phi1, phi2 = np.radians(lat1), np.radians(lat2)
    across = np.cos(phi1) * np.cos(phi2) * np.sin(np.radians(lon2 - lon1) / 2) ** 2
    haversine = np.minimum(np.sin((phi2 - phi1) / 2) ** 2 + across, 1)
    metres: Array = 2 * EARTH_RADIUS_M * np.arcsin(np.sqrt(haversine))
    return metres


def displace(lat: Array, lon: Array, metres: Array, bearing: Array) -> tuple[Array, Array]:
    """Where one arrives after `metres` along a great circle; `bearing` is in radians east of north."""
    phi = np.radians(lat)
    lam = np.radians(lon)
    arc = metres / EARTH_RADIUS_M
    north = np.sin(arc) * np.cos(bearing)
    east = np.sin(arc) * np.sin(bearing)
    outward = np.cos(arc) * np.cos(phi) - north * np.sin(phi)
    return from_space(
        outward * np.cos(lam) - east * np.sin(lam),
        outward * np.sin(lam) + east * np.cos(lam),
        np.cos(arc) * np.sin(phi) + north * np.cos(phi),
    )


def on_plane(lat: Array, lon: Array, middle_lat: Array, middle_lon: Array) -> Array:
    """Metres east and north of a middle, as two rows. They are true near it, which is enough for a map."""
    east = ((lon - middle_lon + 180) % 360 - 180) * np.cos(np.radians(middle_lat))
    plane: Array = np.array([east, lat - middle_lat]) * METRES_PER_DEGREE
    return plane
