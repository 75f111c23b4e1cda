"""The paper's Table III, and what a stronger attacker adds to it."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from tracerisk.compute.draws import hashed
from tracerisk.compute.index import factorize, slots_among
from tracerisk.compute.kernels import Array
from tracerisk.data.geo import distance_m
from tracerisk.data.grids import Cell
from tracerisk.data.traces import DAY_S, HOUR_S
from tracerisk.inference.purposes.surroundings import points_of, within
from tracerisk.text.purposes import by_keywords

RADIUS_M = 500.0
POI_KINDS = 14
"""Both are the paper's."""
PRICE_CELL = Cell(2_000.0)
"""About the paper's 0.02 degrees."""
PRECEDENT_M = 120.0
"""One building, with the error of a drop-off."""
ENDS = {"origin": "", "destination": "end_"}
DAY_STARTS_S = 4 * HOUR_S
"""The paper's first time slot starts at four, when the fewest people travel."""

Features = dict[tuple[str, str], Array]
"""Columns by context and name."""


@dataclass(frozen=True)
class TripContext:
    """The attacker's context. Each is optional."""

    pois: pl.DataFrame | None = None
    transit: pl.DataFrame | None = None
    quotes: pl.DataFrame | None = None


def table_three(trips: pl.DataFrame, sources: TripContext) -> Features:
    """All of it but the prices."""
    start_s = trips["local_s"].to_numpy()
    end_s = trips["end_local_s"].to_numpy()
    features = {("trip", "minutes"): (end_s - start_s) / 60, ("trip", "km"): _apart_m(trips, "", trips, "end_") / 1e3}
    features |= {("time", f"weekday {n + 1}"): (start_s // DAY_S + 3) % 7 == n for n in range(7)}
    for side, end in ENDS.items():
        slot = (trips[f"{end}local_s"].to_numpy() - DAY_STARTS_S) % DAY_S // (6 * HOUR_S)
        points = points_of(trips, end)
        features |= {("time", f"{side} slot {n}"): slot == n for n in range(4)}
        if sources.transit is not None:
            features |= {
                ("transit", f"{side} {name}"): column for name, column in _transit(points, sources.transit).items()
            }
        if sources.pois is not None:
            features |= {("PoI", f"{side} {name}"): column for name, column in _pois(points, sources.pois).items()}
    return features


def _apart_m(one: pl.DataFrame, end: str, other: pl.DataFrame, other_end: str) -> Array:
    return distance_m(
        *(
            table[prefix + axis].to_numpy()
            for table, prefix in ((one, end), (other, other_end))
            for axis in ("lat", "lon")
        )
    )


def _transit(points: Array, transit: pl.DataFrame) -> dict[str, Array]:
    columns: dict[str, Array] = {}
    for name, what in (("stations", "stop"), ("lines", "line")):
        own = transit.drop_nulls(what)
        own = own.unique([what, "lat", "lon", "rail"])
        group = None if own[what].is_unique().all() else own[what].rank("dense").to_numpy()
        counts = within(points, points_of(own), own["rail"].to_numpy(), 2, RADIUS_M, group)[0]
        columns |= {f"bus {name}": counts[:, 0], f"metro {name}": counts[:, 1]}
    return columns


def _pois(points: Array, pois: pl.DataFrame) -> dict[str, Array]:
    category = pois["category"]
    if category.n_unique() > POI_KINDS:
        category = by_keywords(category).fill_null(category)
    common = category.value_counts().sort("count", "category", descending=[True, False])["category"]
    names = common.to_list() if len(common) <= POI_KINDS else [*common[: POI_KINDS - 1], "other categories"]
    kind = category.replace_strict(names, range(len(names)), default=len(names) - 1).to_numpy()
    counts, nearest_m = within(points, points_of(pois), kind, len(names), RADIUS_M)
    rarity = np.log2(len(kind) / (1 + np.bincount(kind)))
    closeness = -np.log2(np.maximum(nearest_m, 1) / np.float32(RADIUS_M))
    measures = {"count": counts, "uniqueness": counts * rarity.astype(np.float32), "closeness": closeness}
    return {f"{name} {measure}": table[:, n] for measure, table in measures.items() for n, name in enumerate(names)}


def prices(trips: pl.DataFrame, quotes: pl.DataFrame, quoted: Array | None = None) -> Features:
    """The mean multiplier in each end's cell, in the hour before, of and after.

    An hour without quotes takes the cell's usual price at that time of day. Where the quotes are the prices of trips,
    `quoted` gives each trip's own, or -1, and that one is left out of the trip's means.
    """
    price = quotes["price"].to_numpy()
    hour = _hours_of(quotes, "")
    own = np.full(len(trips), -1) if quoted is None else quoted
    groups = []
    for when in (hour % 24, hour):
        keys = hashed([cells_of(quotes, ""), when])
        group, first = factorize(keys)
        groups.append((keys[first], group, np.bincount(group, price), np.bincount(group)))
    features = {}
    for side, end in ENDS.items():
        cell = cells_of(trips, end)
        own_hour = _hours_of(trips, end)
        for lag, name in ((-1, "hour before"), (0, "hour"), (1, "hour after")):
            mean = np.full(len(trips), price.mean())
            for when, (keys, group, sums, counts) in zip(((own_hour + lag) % 24, own_hour + lag), groups, strict=True):
                slot = slots_among(hashed([cell, when]), keys)
                has_own = (own >= 0) & (group[own] == slot)
                count = (counts[slot] - has_own) * (slot >= 0)
                mean = np.where(count > 0, (sums[slot] - has_own * price[own]) / count.clip(1), mean)
            features["price", f"{side} {name}"] = mean
    return features


def _hours_of(table: pl.DataFrame, end: str) -> Array:
    hours: Array = (table[f"{end}local_s"].to_numpy() // HOUR_S).astype(np.int64)
    return hours


def cells_of(table: pl.DataFrame, end: str) -> Array:
    return PRICE_CELL.keys(*(table[end + axis].to_numpy(writable=True) for axis in ("lat", "lon")))[0]


def exact(trips: pl.DataFrame) -> Features:
    columns = {("exact", name): trips[name].to_numpy() for name in ("lat", "lon", "end_lat", "end_lon")}
    return columns | {
        ("exact", f"{side} hour"): trips[f"{end}local_s"].to_numpy() % DAY_S / HOUR_S for side, end in ENDS.items()
    }


def precedents(trips: pl.DataFrame, label: Array, purposes: int) -> Features:
    """What strangers' labelled trips to the same spot were for. `label` is -1 where it may not be used.

    Housemates travel together, and a model that leant on them would fail on new households. So riders who first set
    out from one point are one party and, without riders, so are trips that end at one point.
    """
    end = "" if trips["person"].n_unique() < len(trips) else "end_"
    base = trips.select(pl.col(f"{end}lat", f"{end}lon").first().over("person"))
    party = factorize(*(axis.to_numpy() for axis in base))[0]
    points = points_of(trips, "end_")
    known = np.flatnonzero(label >= 0)
    known = known[:: 1 + len(known) // 100_000]
    counts, nearest_m = within(points, points[:, known], label[known], purposes, PRECEDENT_M, party[known], party)
    shares = counts / (counts.sum(axis=1, keepdims=True) + 1)
    return {
        ("precedent", f"{name} {n}"): table[:, n]
        for name, table in (("share", shares), ("nearest", nearest_m))
        for n in range(purposes)
    }


def rider_context(trips: pl.DataFrame) -> Features:
    """The trip's place among its rider's others, whose purposes are not used. Trips are in order of rider and time."""
    person, start_s, end_s = (trips[name].to_numpy() for name in ("person", "local_s", "end_local_s"))
    day, firsts = factorize(person, (start_s - DAY_STARTS_S) // DAY_S)
    rows = np.arange(len(trips))
    lasts = np.append(firsts[1:], len(trips)) - 1
    first = firsts[day]
    last = lasts[day]

    def beside(values: Array, step: int, group: Array = day) -> Array:
        other = np.clip(rows + step, 0, len(rows) - 1)
        return np.where((other == rows + step) & (group[other] == group), values[other], np.nan)

    places = trips.select("lat", "lon", "end_lat", "end_lon")
    stay_h = (beside(start_s, 1, person) - end_s) / HOUR_S
    hour = start_s % DAY_S / HOUR_S
    from_base_m = _apart_m(places, "end_", places[first], "")
    km = _apart_m(places, "", places, "end_") / 1e3
    away_h = np.where((from_base_m > 100) & (rows < last), stay_h, 0)
    spot = Cell(200.0).keys(trips["end_lat"].to_numpy(writable=True), trips["end_lon"].to_numpy(writable=True))
    visit = factorize(person, *spot)[0]
    columns = {
        "stay": stay_h,
        "leaves at": beside(hour, 1),
        "place in day": rows - first,
        "trips left": last - rows,
        "from first origin": from_base_m,
        "from last destination": _apart_m(places, "end_", places[last], "end_"),
        "origin from first origin": _apart_m(places, "", places[first], ""),
        "day starts": hour[first],
        "day ends": end_s[last] % DAY_S / HOUR_S,
        "longest stay": np.maximum.reduceat(away_h, firsts)[day],
        "hours at spot": np.bincount(visit, np.nan_to_num(stay_h))[visit],
        "visits to spot": np.bincount(visit)[visit],
        "share of visits": np.bincount(visit)[visit] / np.bincount(person)[person],
        "day's km": np.bincount(day, km)[day],
        "day's speed": np.bincount(day, km)[day] / (np.bincount(day, end_s - start_s)[day] / HOUR_S + 0.01),
        "base lat": places["lat"].to_numpy()[first],
        "base lon": places["lon"].to_numpy()[first],
        "speed": km / (np.abs(end_s - start_s) / HOUR_S + 0.01),
        "stay's minutes": stay_h % 1,
    }
    for step, name in ((-1, "previous"), (1, "next")):
        columns |= {
            f"{name} {what}": beside(values, step)
            for what, values in (("stay", stay_h), ("from base", from_base_m), ("km", km))
        }
    return {("rider", name): column for name, column in columns.items()}
