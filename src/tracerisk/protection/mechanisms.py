"""Apply a recipe to traces. Suppression comes last, so that its promise holds for what is released."""

from dataclasses import dataclass, replace

import numpy as np

from tracerisk.assembly import build_traces
from tracerisk.geo import displace, distance_m
from tracerisk.grids import TimeBin
from tracerisk.index import Visitors, number
from tracerisk.inference.anchors import find_anchors
from tracerisk.kernels import Array
from tracerisk.protection.recipe import Recipe
from tracerisk.protection.secret import Secret
from tracerisk.stays import to_visits
from tracerisk.traces import Traces


@dataclass(frozen=True)
class Protected:
    """Both traces hold the same records in the same order, still by their true person."""

    before: Traces
    after: Traces
    piece: Array
    """Per record: a number for its pseudonym."""
    removed: dict[str, int]

    def released(self) -> tuple[Traces, Array]:
        """One trace per pseudonym, and the true person of each."""
        columns = replace(self.after, row=None, label=None).columns()
        traces, pieces = build_traces(self.piece, zoned=self.after.zoned, **columns)
        owner = np.empty(self.piece.max(initial=-1) + 1, np.int64)
        owner[self.piece] = self.after.spread(self.after.person)
        return traces, owner[pieces]


def protect_traces(raw: Traces, recipe: Recipe, secret: Secret) -> Protected:
    # The same secret must not give the same noise to other data or other settings, or subtracting would undo it.
    secret = secret.about(raw.fingerprint.tobytes() + recipe.to_json())
    removed = {}
    if recipe.hide_anchors:
        kept = _whole_trips(raw, _away_from_anchors(raw, recipe.hidden_m, secret))
        raw, removed["near a home or workplace"] = raw.keep(kept), int(np.sum(~kept))
    if recipe.max_records and raw.records:
        kept = capped(raw, recipe.max_records, secret)
        raw, removed["over a person's cap"] = raw.keep(kept), int(np.sum(~kept))
    after = coarsened(_noisy(raw, recipe.noise_m, secret) if recipe.noise else raw, recipe)
    if recipe.min_crowd and raw.records:
        kept = _in_crowds(after, recipe.min_crowd)
        raw, after, removed["in too small a crowd"] = raw.keep(kept), after.keep(kept), int(np.sum(~kept))
    return Protected(raw, after, number(after.owner, *periods(after, recipe))[0], removed)


def _noisy(traces: Traces, mean_m: float, secret: Secret) -> Traces:
    """Planar Laplace (Andrés et al. 2013): the distance is Gamma(2), so epsilon is 2 / `mean_m` per metre."""
    one, other, turn = (secret.uniform(name, traces.records) for name in ("distance", "more distance", "bearing"))
    lat, lon = displace(traces.lat, traces.lon, -mean_m / 2 * np.log(one * other), 2 * np.pi * turn)
    # Rounding drops the low bits of a float, which can betray the point that noise was added to.
    return replace(traces, lat=lat.round(5), lon=lon.round(5))


def coarsened(traces: Traces, recipe: Recipe) -> Traces:
    """Each place becomes its cell's centre, and each time its bin's start. This takes no secret."""
    if recipe.grid and traces.records:
        lat, lon = recipe.cell.centres(traces.lat, traces.lon)
        traces = replace(traces, lat=lat, lon=lon)
    if recipe.time and traces.records:
        end_s = None if traces.end_s is None else recipe.time_bin.starts_s(replace(traces, time_s=traces.end_s))
        traces = replace(traces, time_s=recipe.time_bin.starts_s(traces), end_s=end_s)
    return traces


def periods(traces: Traces, recipe: Recipe) -> list[Array]:
    """Per record: which pseudonym's period it falls in. A trip stays with its first record."""
    keys = TimeBin.parse(recipe.rotate or "none").keys(traces)
    if traces.trip is None or not keys:
        return keys
    trip, first = number(traces.owner, traces.trip)
    return [keys[0][first][trip]]


def _whole_trips(traces: Traces, kept: Array) -> Array:
    if traces.trip is None:
        return kept
    trip, _ = number(traces.owner, traces.trip)
    whole: Array = np.bincount(trip, ~kept)[trip] == 0
    return whole


def _away_from_anchors(traces: Traces, radius_m: float, secret: Secret) -> Array:
    """The hole is twice as wide and off centre, because a hole around the place itself would point to it."""
    anchors, away = find_anchors(to_visits(traces), sure=False), np.ones(traces.records, bool)
    for name, lat, lon in (("home", anchors.home_lat, anchors.home_lon), ("work", anchors.work_lat, anchors.work_lon)):
        far, turn = (secret.uniform(f"{name} {what}", traces.people) for what in ("distance", "bearing"))
        centre = displace(lat, lon, radius_m * np.sqrt(far), 2 * np.pi * turn)
        away &= ~(
            distance_m(traces.lat, traces.lon, traces.spread(centre[0]), traces.spread(centre[1])) <= 2 * radius_m
        )
    return away


def capped(traces: Traces, most: int, secret: Secret) -> Array:
    """At most so many of each person's records, at random, in whole trips."""
    lots, owner = secret.uniform("cap", traces.records), traces.owner
    if traces.trip is not None:
        trip, first = number(owner, traces.trip)
        lots = lots[first][trip]
    kept = np.empty(traces.records, bool)
    kept[np.argsort(owner + lots / 2)] = np.arange(traces.records) - traces.spread(traces.offsets[:-1]) < most
    return _whole_trips(traces, kept)


def _in_crowds(traces: Traces, least: int) -> Array:
    """Dropping a trip for one end thins the crowd at its other, so this repeats until nothing changes."""
    cell, first = number(traces.lat + 0.0, traces.lon + 0.0, traces.time_s)
    kept = np.ones(traces.records, bool)
    while True:
        crowd = np.bincount(Visitors.of_numbers(traces.offsets, np.where(kept, cell, -1)).slot, minlength=len(first))
        before, kept = kept, _whole_trips(traces, kept & (crowd[cell] >= least))
        if traces.trip is None or np.array_equal(before, kept):
            return kept
