"""Dense records, as a phone's GPS leaves them: a day's plan, sampled at a fixed rate."""

import numpy as np
import polars as pl

from tracerisk.data.traces import DAY_S, HOUR_S
from tracerisk.simulate.city import City

TRAVEL_H = 0.5


def simulate_tracks(city: City, days: int = 7, fix_s: float = 300, noise_m: float = 20) -> pl.DataFrame:
    """`id, time, lat, lon`, with a fix every `fix_s` seconds. Night workers sleep by day."""
    rng = np.random.default_rng([city.seed, 2])
    grid_s = np.arange(0, days * DAY_S, fix_s)
    local_s = grid_s + rng.random((city.people, 1)) * fix_s
    positions = np.empty(local_s.shape, complex)
    for p in range(city.people):
        hours, places = _plan(city, p, days, rng)
        positions[p] = np.interp(local_s[p] / HOUR_S, hours, places)
    positions += noise_m * (rng.normal(size=local_s.shape) + 1j * rng.normal(size=local_s.shape))
    person = np.repeat(np.arange(city.people), len(grid_s))
    return city.records(person, local_s.ravel(), *city.degrees(positions.ravel()))


def _plan(city: City, p: int, days: int, rng: np.random.Generator) -> tuple[list[float], list[complex]]:
    """The hours at which the person arrives and leaves, and where."""
    leaves_h = (21 if city.night_worker[p] else 7.5) + rng.normal(0, 0.7)
    favourites = np.searchsorted(city.cumulative_popularity[1:-1], rng.random(6))
    hours = [-48.0]
    places = [city.home[p]]
    for day in range(-1, days):
        stops = [(city.work[p], rng.normal(8.5, 0.8))] if day % 7 < 5 else []
        if rng.random() < (0.4 if stops else 0.9):
            stops.append((city.venue[rng.choice(favourites)], rng.uniform(0.5, 2.5 if stops else 5)))
        hour = 24 * day + (leaves_h if day % 7 < 5 else rng.uniform(11, 16)) + rng.normal(0, 0.25)
        hours.append(max(hour, hours[-1]))
        places.append(city.home[p])
        for place, stay_h in [*stops, (city.home[p], 0)]:
            hours += [hours[-1] + TRAVEL_H, hours[-1] + TRAVEL_H + stay_h]
            places += [place, place]
    return hours, places
