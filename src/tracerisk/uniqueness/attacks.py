"""The worst-case singling-out attacks of Pellungrini et al. (2017), and one for trips.

A person's risk is the largest `1 / (people who match)` over every choice of `points` of their items, or all of
them if they have fewer. Each attack says what an item is.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from tracerisk.compute.index import Visitors, factorize
from tracerisk.compute.kernels import Array, ranges
from tracerisk.data.grids import Cell, TimeBin, label_keys
from tracerisk.data.traces import Traces
from tracerisk.errors import Refusal
from tracerisk.uniqueness.exact import MOST_STEPS, fewest_matches
from tracerisk.uniqueness.holdings import Holdings
from tracerisk.uniqueness.search import ORDERED, OUT_OF_REACH, RATIOS, VALUED
from tracerisk.uniqueness.trips import trip_routes


@dataclass(frozen=True)
class Knowledge:
    """How much the attacker knows, and how exactly."""

    points: int
    cell: Cell
    time_bin: TimeBin
    tolerance: float = 0.0
    most_steps: float = MOST_STEPS

    def places(self, traces: Traces) -> list[Array]:
        return [*self.cell.keys(traces.lat, traces.lon), *label_keys(traces)]

    def search(self, holdings: Holdings, bound: Array | None = None) -> Array:
        return fewest_matches(holdings, self.points, self.tolerance, bound, self.most_steps)


def location(traces: Traces, known: Knowledge) -> Array:
    """The places of some visits. A match has been to each at least as often."""
    return _visits(traces.people, _tally(traces.offsets, known.places(traces)), known)


def location_time(traces: Traces, known: Knowledge) -> Array:
    """The places and time bins of some visits."""
    return _visits(traces.people, _tally(traces.offsets, known.places(traces) + known.time_bin.keys(traces)), known)


def sequence(traces: Traces, known: Knowledge) -> Array:
    """The places of some visits, in their order."""
    place, _ = factorize(*known.places(traces))
    # Order can only narrow the matches, and the search without it settles most people far sooner.
    unordered = _visits(traces.people, Visitors.of_numbers(traces.offsets, place), known)
    return known.search(Holdings.of(traces.people, traces.owner, place, ORDERED), unordered)


def unique_location(traces: Traces, known: Knowledge) -> Array:
    """Some distinct places."""
    tally = _tally(traces.offsets, known.places(traces))
    return known.search(Holdings.of(traces.people, tally.position, tally.slot))


def frequency(traces: Traces, known: Knowledge) -> Array:
    """Some places, and how often each was visited."""
    tally = _tally(traces.offsets, known.places(traces))
    return _with_values(traces.people, tally, tally.count.astype(np.float64), known)


def probability(traces: Traces, known: Knowledge) -> Array:
    """Some places, and each one's share of the visits."""
    tally = _tally(traces.offsets, known.places(traces))
    return _with_values(traces.people, tally, tally.count / traces.counts[tally.position], known)


def proportion(traces: Traces, known: Knowledge) -> Array:
    """Some places, and their visits in proportion to the most visited among them."""
    tally = _tally(traces.offsets, known.places(traces))
    return _within_tolerance(traces.people, tally, tally.count, RATIOS, known)


def two_most_visited(traces: Traces, known: Knowledge) -> Array:
    """The two most visited places. Where counts tie, the attacker knows the most telling of the tied."""
    tally = _tally(traces.offsets, known.places(traces))
    owner, count = tally.position, tally.count
    starts = np.searchsorted(owner, np.arange(traces.people))
    top = count == np.maximum.reduceat(count, starts)[owner]
    alone = np.add.reduceat(top, starts, dtype=np.int32)[owner] == 1
    second = alone & (count == np.maximum.reduceat(count * ~top, starts)[owner])
    # With two points: a clear first place is free and its runner-up takes both, or two tied firsts take one each.
    cost = np.where(top, ~alone, np.where(second, 2, OUT_OF_REACH))
    return replace(known, points=2).search(Holdings.of(traces.people, owner, tally.slot, cost=cost))


def trip(traces: Traces, known: Knowledge) -> Array:
    """The origins, destinations and starting time bins of some trips."""
    if traces.trip is None:
        raise Refusal("The trip attack needs a table of trips, with an origin and a destination in each row.")
    first, start, route = trip_routes(traces, known.cell)
    keys = [route, *(key[start] for key in known.time_bin.keys(traces))]
    return _visits(traces.people, _tally(np.searchsorted(first, traces.offsets), keys), known)


ATTACKS: dict[str, Callable[[Traces, Knowledge], Array]] = {
    "location": location,
    "sequence": sequence,
    "location-time": location_time,
    "unique-location": unique_location,
    "frequency": frequency,
    "probability": probability,
    "proportion": proportion,
    "home-work": two_most_visited,
    "trip": trip,
}
"""Each gives the fewest people who match, per person."""
TIMED = ("location-time", "trip")


def _tally(offsets: Array, keys: list[Array]) -> Visitors:
    return Visitors.of_numbers(offsets, factorize(*keys)[0])


def _visits(people: int, tally: Visitors, known: Knowledge) -> Array:
    """Having been somewhere at least `n` times is an item of its own, which takes `n` points to know."""
    depth = np.minimum(tally.count, known.points)
    deepest = np.zeros(tally.slot.max() + 1, np.int64)
    np.maximum.at(deepest, tally.slot, depth.astype(np.int64))
    item = ranges((deepest.cumsum() - deepest)[tally.slot], depth)
    cost = ranges(np.ones_like(depth), depth)
    return known.search(Holdings.of(people, np.repeat(tally.position, depth), item, cost=cost))


def _with_values(people: int, tally: Visitors, value: Array, known: Knowledge) -> Array:
    if known.tolerance:
        return _within_tolerance(people, tally, value, VALUED, known)
    return known.search(Holdings.of(people, tally.position, factorize(tally.slot.astype(np.int64), value)[0]))


def _within_tolerance(people: int, tally: Visitors, value: Array, mode: int, known: Knowledge) -> Array:
    by_place = known.search(Holdings.of(people, tally.position, tally.slot))
    return known.search(Holdings.of(people, tally.position, tally.slot, mode, value=value), by_place)
