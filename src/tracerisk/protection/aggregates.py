"""Counts of people per cell and time and per flow, with differential privacy for each person, on OpenDP."""

from bisect import bisect_left
from dataclasses import replace

import numpy as np
import polars as pl

from tracerisk.assembly import content_hashes
from tracerisk.compute.draws import hashed
from tracerisk.compute.index import factorize
from tracerisk.compute.kernels import Array
from tracerisk.data.duplicates import has_precise_time, record_hashes
from tracerisk.data.traces import Traces
from tracerisk.errors import Refusal
from tracerisk.protection.mechanisms import knowledge_of_recipe
from tracerisk.protection.recipe import Recipe, RecipeSettings
from tracerisk.protection.secret import Secret
from tracerisk.protection.utility import Usage, moves_of

DEFAULTS: RecipeSettings = {"grid": "2km", "max_records": 5, "epsilon": 1.0}
"""With these, a cell of a few hundred people is listed."""
DELTA = 1e-7
"""Well below one over the people of a large release."""
EPSILONS = (0.001, 20.0)
"""Below these the noise swamps any crowd, and above them a count is as good as exact."""
MOST_CELLS = 10_000
"""Per person. With the least epsilon, more would need a threshold that OpenDP's integers cannot hold."""
LEAST_THRESHOLD = 3
"""OpenDP accounts only for thresholds above what one person adds."""
LEAST_PRECISE = 2
"""Strangers can share one record to the second, at a busy gate. They do not share two and nothing else."""


def with_defaults(recipe: Recipe) -> Recipe:
    recipe = Recipe(**(DEFAULTS | recipe.settings))
    if not EPSILONS[0] <= (recipe.epsilon or 0) <= EPSILONS[1]:
        raise Refusal(f"--epsilon must be between {EPSILONS[0]:g} and {EPSILONS[1]:g}, not {recipe.epsilon:g}.")
    if (recipe.max_records or 0) > MOST_CELLS:
        raise Refusal(f"With --aggregate, --max-records can be at most {MOST_CELLS:,}. The noise grows with it.")
    return recipe


def aggregate(raw: Traces, recipe: Recipe) -> pl.DataFrame:
    """`kind, time_s, lat, lon, end_lat, end_lon, people`. Visits and flows each spend half of the budget."""
    timed = recipe.time not in (None, "none")
    # Bins follow the file's own clock: a zone taken from the data would make the keys depend on it.
    knowledge = knowledge_of_recipe(Recipe(recipe.grid, recipe.time if timed else None), None)
    coarse = knowledge.coarsened(replace(raw, zoned=False, utc_offset_s=None))
    records = pl.DataFrame({"time_s": coarse.time_s if timed else 0.0, "lat": coarse.lat, "lon": coarse.lon})
    start, end = moves_of(raw, raw.owner)
    tables = {
        "visit": (records, np.arange(raw.records)[None]),
        "flow": (records[start].hstack(records[end].select(end_lat="lat", end_lon="lon")), np.array([start, end])),
    }
    parts = [_private_counts(*table, raw, recipe).with_columns(kind=pl.lit(kind)) for kind, table in tables.items()]
    counts = pl.concat(parts, how="diagonal").select("kind", "time_s", "lat", "lon", "end_lat", "end_lon", "people")
    return counts.sort(counts.columns[:-1]).with_columns(time_s=pl.when(timed).then("time_s"))


def _private_counts(keys: pl.DataFrame, record: Array, raw: Traces, recipe: Recipe) -> pl.DataFrame:
    """Each person counts once in at most `max_records` keys. `record` has a row for each end of the keys."""
    most = recipe.max_records or 1
    key, first = factorize(*(column.to_numpy() for column in keys))
    owner = raw.owner[record[0]]
    entry, entries = factorize(owner, key)
    owner = owner[entries]
    key = key[entries]
    signature = hashed([key, _signatures(raw, record.ravel(), np.tile(entry, len(record)), owner)])
    # Priorities go by signature, so that ids with the same records choose the same keys.
    kind, kinds = factorize(signature)
    order = np.lexsort((Secret().bits("bound", len(kinds))[kind], owner))
    chosen = order[np.arange(len(order)) - np.searchsorted(owner[order], owner[order]) < most]
    counts = np.bincount(key[chosen][factorize(signature[chosen])[1]])
    noisy = thresholded(
        {own: count for own, count in enumerate(counts.tolist()) if count}, most, (recipe.epsilon or 1) / 2
    )
    return keys[first[list(noisy)]].with_columns(people=pl.Series(list(noisy.values()), dtype=pl.Int64))


def _signatures(raw: Traces, record: Array, entry: Array, owner: Array) -> Array:
    """Per person and key: equal for ids that are one person, as their precise records there or their whole traces show.

    It depends on that id's records alone, so one more person changes each of their counts by at most one. Merging
    ids by their overlap would let one person merge many, and break the guarantee.
    """
    hashes = record_hashes(raw)[record]
    _, distinct = factorize(entry, hashes)
    there = np.zeros(len(owner), np.uint64)
    np.add.at(there, entry[distinct], hashes[distinct])
    precise = np.bincount(entry[distinct], has_precise_time(raw)[record[distinct]], len(owner))
    return np.where(precise >= LEAST_PRECISE, there, content_hashes(raw)[owner])


def thresholded(counts: dict[int, int], most: int, epsilon: float, delta: float = DELTA / 2) -> dict[int, int]:
    """The counts with noise, where it leaves them high enough. One person adds one to at most `most` of them."""
    import opendp.prelude as dp

    dp.enable_features("contrib")
    space = (
        dp.map_domain(dp.atom_domain(T=str), dp.atom_domain(T="i32")),
        dp.l01inf_distance(dp.absolute_distance(T="i32")),
    )
    scale = most / epsilon * (1 + 1e-9)  # so that rounding cannot overspend

    def measurement(threshold: int) -> dp.Measurement:
        return dp.m.make_laplace_threshold(*space, scale=scale, threshold=threshold)

    def within_budget(threshold: int) -> bool:
        # OpenDP 0.16 releases a count that equals the threshold, but accounts only for those above it.
        spent_epsilon, spent_delta = measurement(threshold - 1).map((most, most, 1))
        return bool(spent_epsilon <= epsilon and spent_delta <= delta)

    threshold = LEAST_THRESHOLD + bisect_left(range(LEAST_THRESHOLD, 2**30), True, key=within_budget)
    noisy = measurement(threshold)({str(key): count for key, count in counts.items()})
    return {int(key): count for key, count in noisy.items() if count > 0}


def usage_of(counts: pl.DataFrame) -> Usage:
    rows = counts[np.repeat(np.arange(len(counts)), counts["people"].to_numpy())]
    visits = rows.filter(kind="visit").fill_null(0)
    flows = rows.filter(kind="flow")
    moves = np.array([flows[name].to_numpy() for name in ("lat", "lon", "end_lat", "end_lon")])
    lat, lon, local_s = (visits[name].to_numpy(writable=True) for name in ("lat", "lon", "time_s"))
    return Usage(lat, lon, local_s, moves)
