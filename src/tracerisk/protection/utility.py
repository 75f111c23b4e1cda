"""What a protection costs the people who will use the data."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tracerisk.compute.draws import Draws, hashed
from tracerisk.compute.index import factorize
from tracerisk.compute.kernels import Array
from tracerisk.data.geo import displace, distance_m
from tracerisk.data.grids import Cell
from tracerisk.data.traces import DAY_S, HOUR_S, Traces
from tracerisk.io.values.zones import with_local_time
from tracerisk.protection.changed_records import ChangedRecords
from tracerisk.protection.recipe import Recipe

VISIT_CELL, FLOW_CELL = Cell(1_000.0), Cell(2_000.0)
"""Flows need larger cells than visits, as they are counted by pairs of cells."""
BUSIEST = 50
"""About as many places as a planner's list has."""
LENGTHS_M = np.array([250, 500, 1_000, 2_000, 4_000, 8_000, 16_000, 32_000])
"""Doublings, from a walk to a regional trip."""


@dataclass(frozen=True)
class Utility:
    """An error is the share that lands in a wrong bin. `score` is the mean of the five shares that are right."""

    score: float
    records_kept: float
    displacement_m: float | None
    visits_error: float
    flows_error: float
    trip_length_error: float
    busiest_places_error: float


@dataclass(frozen=True)
class Usage:
    """What an analyst counts: visits, and moves between them."""

    lat: Array
    lon: Array
    local_s: Array
    moves: Array
    """Rows of origin and destination latitudes and longitudes."""

    @classmethod
    def of(cls, traces: Traces, piece: Array) -> "Usage":
        start, end = moves_of(traces, piece)
        return cls(
            traces.lat,
            traces.lon,
            traces.local_s,
            np.array([traces.lat[start], traces.lon[start], traces.lat[end], traces.lon[end]]),
        )

    def spread_out(self, recipe: Recipe) -> "Usage":
        """An analyst takes a coarse record to lie anywhere in its cell and bin, not at the centre."""
        rng = Draws(0).generator()
        side_m = recipe.cell.side_m

        def scattered(lat: Array, lon: Array) -> tuple[Array, Array]:
            shift = side_m * (rng.random(len(lat)) - 0.5 + 1j * (rng.random(len(lat)) - 0.5))
            return displace(lat, lon, np.abs(shift), np.angle(shift)) if side_m else (lat, lon)

        bin_s = recipe.time_bin.length_s if recipe.time else DAY_S * recipe.aggregate
        moves = np.array([*scattered(*self.moves[:2]), *scattered(*self.moves[2:])])
        return Usage(*scattered(self.lat, self.lon), self.local_s + rng.random(len(self.lat)) * (bin_s or 0), moves)


def moves_of(traces: Traces, piece: Array) -> tuple[Array, Array]:
    """The records at both ends of each trip or, without trips, of each step of up to a day under one id."""
    if traces.trip is None or traces.arrival is None:
        start = np.flatnonzero((piece[1:] == piece[:-1]) & (np.diff(traces.time_s) <= DAY_S))
        return start, start + 1
    trip, first = factorize(piece, traces.trip)
    ends = np.full((2, len(first)), -1)
    ends[traces.arrival.astype(np.int64), trip] = np.arange(traces.records)
    start, end = ends[:, (ends >= 0).all(axis=0)]
    return start, end


def utility_of(raw: Traces, protected: ChangedRecords, recipe: Recipe) -> Utility:
    before = protected.before
    after = with_local_time(protected.after, protected.timezone)
    piece = protected.piece
    # The released rows keep no trace of the order within a time bin.
    order = np.lexsort((after.lon, after.lat, after.time_s, piece))
    in_order: dict[str, Any] = {name: values[order] for name, values in after.columns().items()}
    usage = Usage.of(replace(after, **in_order), piece[order])
    moved_m = (
        float(np.median(distance_m(before.lat, before.lon, after.lat, after.lon)).round()) if after.records else None
    )
    return compare_usage(Usage.of(raw, raw.owner), usage.spread_out(recipe), moved_m)


def compare_usage(true: Usage, seen: Usage, displacement_m: float | None) -> Utility:
    def bins(usage: Usage) -> tuple[Array, Array, Array, Array]:
        cell = VISIT_CELL.keys(usage.lat, usage.lon)[0]
        moves = usage.moves
        flow = hashed([*FLOW_CELL.keys(*moves[:2]), *FLOW_CELL.keys(*moves[2:])])
        return hashed([cell, usage.local_s // HOUR_S % 24]), flow, np.digitize(distance_m(*moves), LENGTHS_M), cell

    counts = []
    for ours, theirs in zip(bins(true), bins(seen), strict=True):
        which, first = factorize(np.concatenate([ours, theirs]))
        counts.append([np.bincount(part, minlength=len(first)) for part in (which[: len(ours)], which[len(ours) :])])
    errors = [
        np.abs(a / a.sum() - b / b.sum()).sum() / 2 if a.any() and b.any() else float(a.any()) for a, b in counts[:3]
    ]
    top_true, top_seen = (
        set(np.argsort(-own, kind="stable")[: min(BUSIEST, np.count_nonzero(own))]) for own in counts[3]
    )
    errors.append(1 - len(top_true & top_seen) / len(top_true))
    kept = min(len(seen.lat) / len(true.lat), 1)
    return Utility(
        round(float(kept + 4 - sum(errors)) / 5, 4), round(kept, 4), displacement_m, *np.round(errors, 4).tolist()
    )
