"""Hailed rides with purposes, under surge prices that put off some purposes more than others."""

import numpy as np
import polars as pl

from tracerisk.compute.draws import Draws, hashed
from tracerisk.compute.kernels import Array
from tracerisk.data.grids import Cell
from tracerisk.data.traces import DAY_S, HOUR_S
from tracerisk.simulate.city import CATEGORIES, City

PURPOSES = {
    # Share of rides, usual hour, how strongly a price puts it off, and the kind of venue.
    "Homing": (0.22, 19, 0.0, None),
    "Working": (0.18, 9, 0.0, None),
    "Dining": (0.13, 17, 2.5, "restaurant"),
    "Shopping": (0.14, 15, 3.5, "shop"),
    "Recreation": (0.10, 19, 3.0, "bar"),
    "Transportation": (0.08, 13, 0.0, "station"),
    "Outdoors": (0.06, 13, 3.5, "park"),
    "Education": (0.05, 10, 0.5, "school"),
    "Health": (0.04, 12, 0.0, "clinic"),
}
DROP_OFF_M = 200.0
"""So that the nearest venue does not give the purpose away."""
SURGE_CELL = Cell(2_000.0)


def simulate_rides(
    city: City, rides: int, quotes: int = 0, days: int = 14, price_effect: float = 1.0
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A trip table with `purpose` and `multiplier`, and a log of quotes. `price_effect` 0 deters nobody."""
    rng = np.random.default_rng([city.seed, 3])
    wishes = 3 * rides + 100
    share, hour, deterred, venue_kind = zip(*PURPOSES.values(), strict=True)
    # Purposes that are often put off are wished for more, so that the rides keep about the same mix.
    wished = np.array(share) / (0.5 + 0.5 * np.exp(-price_effect * np.array(deterred)))
    rider = rng.integers(city.people, size=wishes)
    purpose = rng.choice(len(PURPOSES), wishes, p=wished / wished.sum())
    start_s = rng.integers(days, size=wishes) * DAY_S + rng.normal(np.array(hour)[purpose], 3.5) % 24 * HOUR_S
    anywhere = city.venue[rng.integers(len(city.venue), size=wishes)]
    origin = np.where((rng.random(wishes) < 0.4) & (purpose > 0), city.home[rider], anywhere)
    destination = np.where(purpose == 0, city.home[rider], city.work[rider])
    for n, kind in enumerate(venue_kind):
        if kind:
            destination[purpose == n] = rng.choice(
                city.venue[city.category == list(CATEGORIES).index(kind)], np.sum(purpose == n)
            )
    origin, destination = (
        spot + DROP_OFF_M * (rng.normal(size=wishes) + 1j * rng.normal(size=wishes)) for spot in (origin, destination)
    )
    lat, lon = city.degrees(origin)
    price = _surge(city, lat, lon, start_s)
    taken = np.flatnonzero(rng.random(wishes) < np.exp(-price_effect * np.array(deterred)[purpose] * (price - 1)))[
        :rides
    ]
    end_s = start_s + 240 + np.abs(destination - origin) / rng.uniform(5, 9, wishes)
    starts = city.records(rider[taken], start_s[taken], lat[taken], lon[taken])
    ends = city.records(rider[taken], end_s[taken], *city.degrees(destination[taken]))
    trips = starts.select(trip=pl.int_range(pl.len()), rider="id", start_time="time", start_lat="lat", start_lon="lon")
    trips = trips.hstack(
        ends.select(
            end_time="time",
            end_lat="lat",
            end_lon="lon",
            multiplier=price[taken],
            purpose=pl.Series(list(PURPOSES)).gather(purpose[taken]),
        )
    )
    asked = rng.integers(wishes, size=quotes)
    asked_s = rng.random(quotes) * days * DAY_S
    log = city.records(rider[asked], asked_s, lat[asked], lon[asked]).drop("id")
    return trips, log.with_columns(multiplier=_surge(city, lat[asked], lon[asked], asked_s))


def _surge(city: City, lat: Array, lon: Array, local_s: Array) -> Array:
    """Higher in the rush hours, and otherwise by chance for each cell and hour."""
    hour = (local_s // HOUR_S).astype(np.int64)
    luck = Draws(city.seed).about("surge").uniform(hashed([*SURGE_CELL.keys(lat, lon), hour]))
    price: Array = (1 + 0.2 * np.isin(hour % 24, (8, 9, 17, 18)) + np.clip(3 * luck - 1.2, 0, 1.2)).round(1)
    return price
