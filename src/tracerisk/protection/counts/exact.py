"""True counts of visits and flows, in areas and bands of hours that grow until a crowd shares them."""

from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product

import numpy as np
import polars as pl

from tracerisk.compute.index import factorize
from tracerisk.compute.kernels import Array, kernel
from tracerisk.data.activity import Activity
from tracerisk.protection.counts.geography import Geography
from tracerisk.protection.counts.ladder import LEFT_OUT, Rung, climb, people_in, split
from tracerisk.protection.counts.periods import Periods
from tracerisk.protection.counts.table import Rows, counts_table
from tracerisk.protection.counts.zones import Zones

FINE_RUNGS = ((0, 1), (250, 1), (250, 3))
ALL_BANDS_M = (500, 1_000, 2_000)
"""Visits climb the first, in metres and hours. Then the band grows before the cell does, at each of these sizes.

Larger cells are for the whole day. Of the orders that were tried on four cities, this one erred least.
"""
LEAST_FLOW_CELL_M = 250.0
"""Smaller pairs of cells are hardly ever a crowd, except for the very same two stations."""


@dataclass(frozen=True)
class ExactCounts:
    """The rows, and which record is in which."""

    visits: Rows
    flows: Rows
    visit_row: Array
    flow_row: Array
    """Per visit and per move, or `LEFT_OUT`."""

    def table(self, geography: Geography, periods: Periods) -> pl.DataFrame:
        return counts_table(self.visits, self.flows, geography, periods)


@dataclass(frozen=True)
class _Items:
    """Visits, with one end each, or moves, with two."""

    person: Array
    ends: list[Array]
    """Atoms."""
    hour: Array
    period: Array

    def take(self, chosen: Array) -> "_Items":
        return _Items(self.person[chosen], [end[chosen] for end in self.ends], self.hour[chosen], self.period[chosen])


@dataclass(frozen=True)
class ExactCounter:
    geography: Geography
    periods: Periods
    crowd: int

    def count(self, activity: Activity, atoms: Array) -> ExactCounts:
        visits = _Items(activity.person, [atoms], activity.hour, self.periods.numbers(activity.local_s))
        start, end = activity.start, activity.end
        moves = _Items(visits.person[start], [atoms[start], atoms[end]], visits.hour[start], visits.period[start])
        return (
            self._of_trips(activity, visits, moves) if activity.are_trips else self._of_steps(activity, visits, moves)
        )

    def _of_trips(self, activity: Activity, visits: _Items, moves: _Items) -> ExactCounts:
        """The visits are the ends of the released trips and no others, split further within each cell and band."""
        flow_row = climb(moves.person, self._flow_rungs(moves, 0), self.crowd)
        counted = np.flatnonzero(flow_row != LEFT_OUT)
        trips = moves.take(counted)
        by_hour = [partial(self._keys, trips, (), band) for band in self.periods.bands_h[:-1]]
        flow_row[counted] = row = split(flow_row[counted], trips.person, by_hour, self.crowd)
        flows = self._rows(trips, row)

        def both(start: Array, end: Array) -> Array:
            return np.column_stack([start, end]).ravel()

        # An end counts in its trip's period and band, or the two tables would differ by the trips that cross one.
        hour = flows.hour[row]
        late_h = (visits.hour[activity.end[counted]] - hour) % 24
        end_hour = (hour + np.minimum(late_h, flows.hours[row] - 1)).astype(np.int8)
        ends = _Items(trips.person.repeat(2), [both(*trips.ends)], both(trips.hour, end_hour), trips.period.repeat(2))
        bands = [column.repeat(2) for column in (flows.period, flows.hour, flows.hours)]
        group, _ = factorize(both(*flows.areas), both(*flows.levels), *bands)
        row = split(group.reshape(-1, 2)[row].ravel(), ends.person, self._visit_rungs(ends), self.crowd)
        row = self._merged(ends, row)
        visit_row = np.full(len(visits.person), LEFT_OUT)
        visit_row[both(activity.start[counted], activity.end[counted])] = row
        return ExactCounts(self._rows(ends, row), flows, visit_row, flow_row)

    def _of_steps(self, activity: Activity, visits: _Items, moves: _Items) -> ExactCounts:
        """Flows have no hours here, and leave out enough moves for visits minus flows to be a crowd everywhere."""
        visit_row = climb(visits.person, self._visit_rungs(visits), self.crowd)
        counted = visit_row != LEFT_OUT
        visit_row[counted] = self._merged(visits.take(counted), visit_row[counted])
        rows = self._rows(visits.take(counted), visit_row[counted])
        least = self._level_of(LEAST_FLOW_CELL_M)
        flow_row = np.full(len(moves.person), LEFT_OUT)
        if counted.any():
            level = np.maximum(rows.levels[0], least)
            first = np.zeros(len(level), np.int64)
            first[visit_row[counted]] = visits.ends[0][counted]
            cell, cells = factorize(self.geography.areas(first, level), level, rows.period)
            cell = np.append(cell, LEFT_OUT)[visit_row]
            free = counted[activity.start] & counted[activity.end]
            for end in (activity.start, activity.end):
                _hold_back(free, end, cell, len(cells), visits.person, self.crowd)
            steps = moves.take(free)
            flow_row[free] = climb(steps.person, self._flow_rungs(steps, least), self.crowd)
        counted = flow_row != LEFT_OUT
        flows = self._rows(moves.take(counted), flow_row[counted], least, whole_day=True)
        return ExactCounts(rows, flows, visit_row, flow_row)

    @cached_property
    def _top(self) -> int:
        return len(self.geography.sides_m) - 1

    def _level_of(self, side_m: float) -> int:
        """The user's own areas are never passed over."""
        return 0 if isinstance(self.geography, Zones) and side_m <= ALL_BANDS_M[0] else self.geography.level_of(side_m)

    def _visit_rungs(self, visits: _Items) -> list[Rung]:
        bands = self.periods.bands_h
        sizes = [*FINE_RUNGS, *product(ALL_BANDS_M, bands)]
        rungs = [(self._level_of(metres), next(band for band in bands if band >= hours)) for metres, hours in sizes]
        rungs += [(level, 24) for level in range(self._level_of(ALL_BANDS_M[0]), self._top + 1)]
        return [partial(self._keys, visits, (level,), band) for level, band in dict.fromkeys(rungs)]

    def _flow_rungs(self, moves: _Items, least: int) -> list[Rung]:
        """One end grows at a time."""
        rungs = [(least, least)]
        for level in range(self._level_of(LEAST_FLOW_CELL_M), self._top):
            rungs += [(level, level), (level, level + 1), (level + 1, level)]
        rungs.append((self._top, self._top))
        return [partial(self._keys, moves, levels, 24) for levels in dict.fromkeys(rungs)]

    def _keys(self, items: _Items, levels: tuple[int, ...], band: int, chosen: Array) -> list[Array]:
        areas = [self.geography.areas(end[chosen], level) for end, level in zip(items.ends, levels, strict=False)]
        return [*areas, 24 * items.period[chosen] + items.hour[chosen] // band]

    def _merged(self, items: _Items, row: Array) -> Array:
        """Rows that would read alike become one."""
        rows = self._rows(items, row)
        merged: Array = factorize(*rows.areas, *rows.levels, rows.period, rows.hour, rows.hours)[0][row]
        return merged

    def _rows(self, items: _Items, row: Array, least_level: int = 0, *, whole_day: bool = False) -> Rows:
        """Each takes the smallest areas and band that hold its records."""
        count = int(row.max(initial=-1)) + 1
        areas = []
        levels = []
        for end in items.ends:
            first, last = _extremes(row, count, end)
            levels.append(np.maximum(self.geography.least_level(first, last), least_level).astype(np.int64))
            areas.append(self.geography.areas(first, levels[-1]))
        first, last = _extremes(row, count, items.hour.astype(np.int64))
        hours = np.full(count, 24)
        for band in [] if whole_day else self.periods.bands_h[::-1]:
            hours[first // band == last // band] = band
        period = _extremes(row, count, items.period)[0]
        records = np.bincount(row, minlength=count)
        return Rows(areas, levels, period, first // hours * hours, hours, records, people_in(row, count, items.person))


@kernel
def _extremes(row: Array, rows: int, values: Array) -> tuple[Array, Array]:
    least = np.full(rows, np.iinfo(np.int64).max)
    most = np.full(rows, np.iinfo(np.int64).min)
    for i in range(len(row)):
        least[row[i]] = min(least[row[i]], values[i])
        most[row[i]] = max(most[row[i]], values[i])
    return least, most


@kernel
def _hold_back(free: Array, end: Array, cell: Array, cells: int, person: Array, crowd: int) -> None:
    """Clears moves in `free` until each cell has a crowd with a visit that is no such end of a free move."""
    move = np.full(len(cell), -1)
    for m in np.flatnonzero(free):
        move[end[m]] = m
    people = np.zeros(cells, np.int64)
    last = np.full(cells, -1)
    for i in range(len(cell)):
        if cell[i] >= 0 and move[i] < 0 and last[cell[i]] != person[i]:
            people[cell[i]] += 1
            last[cell[i]] = person[i]
    last[:] = -1
    first = 0
    for stop in range(1, len(cell) + 1):
        if stop == len(cell) or person[stop] != person[first]:
            for i in range(first, stop):  # where this person counts already
                if cell[i] >= 0 and move[i] < 0:
                    last[cell[i]] = person[i]
            for i in range(first, stop):
                if cell[i] >= 0 and last[cell[i]] != person[i] and people[cell[i]] < crowd:
                    free[move[i]] = False
                    people[cell[i]] += 1
                    last[cell[i]] = person[i]
            first = stop
