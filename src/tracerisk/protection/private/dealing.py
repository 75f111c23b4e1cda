"""Runs of visits are dealt out to people, so that each gets about the range and variety that was drawn for them."""

from dataclasses import dataclass

import numpy as np

from tracerisk.compute.index import factorize
from tracerisk.compute.kernels import Array, kernel, offsets_of
from tracerisk.data.geo import METRES_PER_DEGREE, to_space
from tracerisk.data.grids import Cell
from tracerisk.protection.private.population import VARIETY_CELL

SPOT = Cell(500.0)
"""Whoever returns to such a cell returns to the same spot in it, as to their home."""
LOOKS = 150_000_000
MOST_CANDIDATES = 64
"""Each choice is among as many runs as leaves the whole at so many visits looked at, which takes some seconds."""
NO_RANGE_M = 60.0
"""Added to ranges before they are compared, since none is told apart below it."""
RANGE_WEIGHT = 2.5
"""Of a miss in range against one in variety, which can be mended afterwards."""
REACH_M = 1_500.0
MOST_PLACES = 128
"""A visit is moved at most so far, or across its leaf, and to one of so many of its person's latest places."""


@dataclass(frozen=True)
class Wishes:
    """Per person."""

    visits: Array
    variety: Array
    range_m: Array


def deal(
    offsets: Array, way_back: Array, lat: Array, lon: Array, wishes: Wishes, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The runs in the order in which they were dealt, and each one's person, numbered as in `wishes`."""
    cell, cells = factorize(*VARIETY_CELL.keys(lat, lon))
    first = cell[offsets[:-1]]
    by_cell = np.argsort(first, kind="stable")
    wanted = np.column_stack([wishes.visits, wishes.variety, wishes.range_m])
    candidates = int(np.clip(LOOKS / len(lat) / 8, 3, MOST_CANDIDATES))
    xyz = to_space(lat, lon)
    xyz = np.ascontiguousarray((xyz - np.median(xyz[:, :10_000], axis=1, keepdims=True)).T)
    cell_offsets = offsets_of(np.bincount(first, minlength=len(cells)))
    return _dealt(offsets, way_back, cell.astype(np.int32), xyz, by_cell, cell_offsets, wanted, candidates, rng)


def keep_to_few_places(person: Array, lat: Array, lon: Array, vague_m: Array, wishes: Wishes, are_trips: bool) -> None:
    """Moves visits onto places where their person has been: within a spot, or farther if they have too many cells.

    `vague_m` is how little the model knows of each visit's place.
    """
    # Two grids, so that the variety holds for a grid that lies in any way.
    half = VARIETY_CELL.side_m / 2 / METRES_PER_DEGREE
    grids = (VARIETY_CELL.keys(lat - shift, lon + shift) for shift in (half / 2, 3 * half / 2))
    cell = np.array([factorize(*keys)[0].astype(np.int32) for keys in grids])
    spot, spots = factorize(*SPOT.keys(lat, lon))
    reach_m = np.maximum(vague_m, REACH_M).astype(np.float32)
    xyz = to_space(lat, lon)
    source = _sources(offsets_of(np.bincount(person)), cell, spot, len(spots), xyz, reach_m, wishes.variety, are_trips)
    lat[:] = lat[source]
    lon[:] = lon[source]


@kernel
def _dealt(
    offsets: Array,
    way_back: Array,
    cell: Array,
    xyz: Array,
    by_cell: Array,
    cell_offsets: Array,
    wanted: Array,
    candidates: int,
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """Each person takes the best of some runs from their own cells and some from anywhere, until they have enough."""
    runs = len(offsets) - 1
    dealt = np.empty(runs, np.int64)
    owner = np.empty(runs, np.int32)
    # The runs that are left: in `anywhere` from `count` on, and in each cell's part of `by_cell` from `next_in` on.
    anywhere = np.arange(runs)
    place_anywhere = np.arange(runs)
    place_in_cell = np.argsort(by_cell)
    next_in = cell_offsets[:-1].copy()
    visited_by = np.full(len(next_in), -1, np.int32)
    own_cells = np.empty(len(next_in), np.int64)
    count = 0
    due = 0.0
    for person in range(len(wanted)):
        visits, variety, range_m = wanted[person]
        due += visits
        have = cells = 0
        sums = np.zeros(4)  # of x, y, z and their squares
        last = -1
        while count < runs and (
            have == 0 or (have < visits - 0.5 and due > 0.5) or person == len(wanted) - 1 or due > visits
        ):
            best, least = -1, np.inf
            for n in range(candidates):
                run = anywhere[count + int(rng.random() * (runs - count))]
                if cells and n % 4:
                    near = last if n % 4 == 1 else own_cells[int(rng.random() * cells)]
                    left = cell_offsets[near + 1] - next_in[near]
                    run = by_cell[next_in[near] + int(rng.random() * left)] if left else run
                back = way_back[dealt[count - 1]] if have else -1
                if n == 1 and back >= 0 and place_anywhere[back] >= count:
                    run = back
                new, x, y, z, squares = 0, sums[0], sums[1], sums[2], sums[3]
                for i in range(offsets[run], offsets[run + 1]):
                    new += visited_by[cell[i]] != person and (i == offsets[run] or cell[i] != cell[i - 1])
                    x, y, z = x + xyz[i, 0], y + xyz[i, 1], z + xyz[i, 2]
                    squares += xyz[i, 0] ** 2 + xyz[i, 1] ** 2 + xyz[i, 2] ** 2
                total = have + offsets[run + 1] - offsets[run]
                spread_m = np.sqrt(max(squares / total - (x * x + y * y + z * z) / total**2, 0))
                expected = _cells_by_now(variety, total / visits)
                cost = abs(cells + new - expected) / np.sqrt(expected)
                cost += RANGE_WEIGHT * abs(np.log((spread_m + NO_RANGE_M) / (range_m + NO_RANGE_M)))
                cost += max(total - visits - 0.5, 0) / visits - 0.1 * (cell[offsets[run]] == last)
                if cost < least:
                    best, least = run, cost
            _take(best, anywhere, place_anywhere, count)
            _take(best, by_cell, place_in_cell, next_in[cell[offsets[best]]])
            next_in[cell[offsets[best]]] += 1
            dealt[count], owner[count] = best, person
            count += 1
            for i in range(offsets[best], offsets[best + 1]):
                if visited_by[cell[i]] != person:
                    visited_by[cell[i]] = person
                    own_cells[cells] = cell[i]
                    cells += 1
                for axis in range(3):
                    sums[axis] += xyz[i, axis]
                    sums[3] += xyz[i, axis] ** 2
                have += 1
                due -= 1
                last = cell[i]
    return dealt, owner


@kernel
def _take(run: int, pool: Array, place: Array, front: int) -> None:
    """Swaps the run to the front of what is left of a pool."""
    other = pool[front]
    pool[place[run]], place[other] = other, place[run]
    pool[front], place[run] = run, front


@kernel
def _sources(
    offsets: Array, cell: Array, spot: Array, spots: int, xyz: Array, reach_m: Array, variety: Array, are_trips: bool
) -> Array:
    """Per visit: the one whose place it takes. `cell` has a row for each of two grids."""
    source = np.empty(len(spot), np.int64)
    at_spot = np.full(spots, -1)
    in_cell = np.full((2, cell.max() + 1), -1)
    places = np.empty(spots, np.int64)
    for person in range(len(offsets) - 1):
        first, stop = offsets[person], offsets[person + 1]
        count = 0
        cells = 0.0
        for i in range(first, stop):
            if at_spot[spot[i]] >= first:
                source[i] = source[at_spot[spot[i]]]
                continue
            source[i] = at_spot[spot[i]] = i
            new = (int(in_cell[0, cell[0, i]] < first) + int(in_cell[1, cell[1, i]] < first)) / 2
            if new and cells >= _cells_by_now(variety[person], (i - first + 1) / (stop - first)):
                least = reach_m[i] ** 2
                for j in places[max(count - MOST_PLACES, 0) : count]:
                    squared = (xyz[0, i] - xyz[0, j]) ** 2 + (xyz[1, i] - xyz[1, j]) ** 2 + (xyz[2, i] - xyz[2, j]) ** 2
                    if squared < least and not (are_trips and i % 2 and j == source[i - 1]):  # a trip keeps its length
                        source[i], least = j, squared
            if source[i] == i:
                in_cell[0, cell[0, i]] = in_cell[1, cell[1, i]] = places[count] = i
                count += 1
                cells += new
    return source


@kernel
def _cells_by_now(variety: float, progress: float) -> float:
    """New cells come quickly at first, and ever more rarely."""
    cells: float = 1 + (variety - 1) * min(progress, 1) ** 0.6
    return cells
