"""Counts of people per cell and time and per flow, with differential privacy for each person, on OpenDP."""

from dataclasses import replace

import numpy as np
import polars as pl

from tracerisk.index import number
from tracerisk.kernels import Array
from tracerisk.protection.mechanisms import coarsened
from tracerisk.protection.recipe import Recipe
from tracerisk.protection.secret import Secret
from tracerisk.protection.utility import Usage, moves_of
from tracerisk.traces import Traces

DEFAULTS = {"grid": "2km", "max_records": 5, "epsilon": 1.0}
DELTA = 1e-7


def with_defaults(recipe: Recipe) -> Recipe:
    return Recipe(**{**DEFAULTS, **recipe.settings})  # type: ignore[arg-type]


def aggregate(raw: Traces, recipe: Recipe) -> pl.DataFrame:
    """`kind, time_s, lat, lon, end_lat, end_lon, people`. Visits and flows each spend half of the budget."""
    timed = recipe.time not in (None, "none")
    # Bins follow the file's own clock: an offset taken from the data would make the keys depend on it.
    coarse = coarsened(replace(raw, utc_offset_s=None), recipe if timed else replace(recipe, time=None))
    records = pl.DataFrame({"time_s": coarse.time_s if timed else 0.0, "lat": coarse.lat, "lon": coarse.lon})
    owner, (start, end) = raw.owner, moves_of(raw, raw.owner)
    tables = {
        "visit": (records, owner),
        "flow": (records[start].hstack(records[end].select(end_lat="lat", end_lon="lon")), owner[start]),
    }
    parts = [_private_counts(*table, recipe).with_columns(kind=pl.lit(kind)) for kind, table in tables.items()]
    counts = pl.concat(parts, how="diagonal").select("kind", "time_s", "lat", "lon", "end_lat", "end_lon", "people")
    return counts.sort(counts.columns[:-1]).with_columns(time_s=pl.when(timed).then("time_s"))


def _private_counts(keys: pl.DataFrame, owner: Array, recipe: Recipe) -> pl.DataFrame:
    """Each person counts once in at most `max_records` keys. A key is listed only if its noisy count is high."""
    import opendp.prelude as dp

    dp.enable_features("contrib")
    most, epsilon = recipe.max_records or 1, (recipe.epsilon or 1) / 2
    key, first = number(*(column.to_numpy() for column in keys))
    entries = number(owner, key)[1]
    entries = entries[np.lexsort((Secret().bits("bound", len(entries)), owner[entries]))]
    entries = entries[np.arange(len(entries)) - np.searchsorted(owner[entries], owner[entries]) < most]
    space = (
        dp.map_domain(dp.atom_domain(T=str), dp.atom_domain(T="i32")),
        dp.l01inf_distance(dp.absolute_distance(T="i32")),
    )

    def measurement(threshold: int) -> dp.Measurement:
        return dp.m.make_laplace_threshold(*space, scale=most / epsilon * (1 + 1e-9), threshold=threshold)

    def within_budget(threshold: int) -> bool:
        spent_epsilon, spent_delta = measurement(threshold).map((most, most, 1))
        return bool(spent_epsilon <= epsilon and spent_delta <= DELTA / 2)

    threshold = dp.binary_search(within_budget, bounds=(2, 2**30), T=int)
    counts = {str(own): count for own, count in enumerate(np.bincount(key[entries]).tolist()) if count}
    noisy = {int(own): count for own, count in measurement(threshold)(counts).items() if count > 0}
    return keys[first[list(noisy)]].with_columns(people=pl.Series(list(noisy.values()), dtype=pl.Int64))


def usage_of(counts: pl.DataFrame) -> Usage:
    rows = counts[np.repeat(np.arange(len(counts)), counts["people"].to_numpy())]
    visits, flows = rows.filter(kind="visit").fill_null(0), rows.filter(kind="flow")
    moves = np.array([flows[name].to_numpy() for name in ("lat", "lon", "end_lat", "end_lon")])
    lat, lon, local_s = (visits[name].to_numpy(writable=True) for name in ("lat", "lon", "time_s"))
    return Usage(lat, lon, local_s, moves)
