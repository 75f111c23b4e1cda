"""Visits and moves: what counts are made of, and what an analyst would count."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tracerisk.compute.distinct import distinct
from tracerisk.compute.index import factorize
from tracerisk.compute.kernels import Array, offsets_of, ranges
from tracerisk.data.geo import to_space
from tracerisk.data.grids import Cell
from tracerisk.data.traces import DAY_S, HOUR_S, Traces


@dataclass(frozen=True, eq=False)
class Activity:
    """Each person's visits stand together, and so do their moves."""

    person: Array
    lat: Array
    lon: Array
    local_s: Array
    start: Array
    end: Array
    """Per move: the visits at its two ends."""
    are_trips: bool

    @classmethod
    def of(cls, traces: Traces, person: Array | None = None) -> Activity:
        """The traces must have local time. `person` gives a number per trace, equal for ids that are one person."""
        if person is not None and len(distinct(person)) < traces.people:
            order = np.argsort(person, kind="stable")
            traces = traces.select(order)
            owner = traces.spread(np.unique(person, return_inverse=True)[1][order])
        else:
            owner = traces.owner
        start, end = moves_of(traces, traces.owner)
        return cls(owner.astype(np.int32), traces.lat, traces.lon, traces.local_s, start, end, traces.trip is not None)

    @property
    def people(self) -> int:
        return int(self.person[-1]) + 1 if len(self.person) else 0

    @cached_property
    def hour(self) -> Array:
        hour: Array = (self.local_s // HOUR_S % 24).astype(np.int8)
        return hour

    @classmethod
    def joined(cls, several: list[Activity]) -> Activity:
        """The people of each are numbered after those of the one before."""
        people = np.cumsum([0, *(own.people for own in several)], dtype=np.int32)
        visits = np.cumsum([0, *(len(own.person) for own in several)])
        firsts = {"person": people, "start": visits, "end": visits}
        columns = {
            name: np.concatenate(
                [getattr(own, name) + (firsts[name][n] if name in firsts else 0) for n, own in enumerate(several)]
            )
            for name in ("person", "lat", "lon", "local_s", "start", "end")
        }
        return cls(**columns, are_trips=several[0].are_trips)

    def __sizeof__(self) -> int:
        """Dask places work by it. A visit has about five such values."""
        return 5 * self.lat.nbytes

    def of_people(self, people: Array) -> Activity:
        """In this order, and numbered from 0."""
        offsets = offsets_of(np.bincount(self.person, minlength=people.max(initial=0) + 1))
        counts = np.diff(offsets)[people]
        visits = ranges(offsets[people], counts)
        number = np.full(len(self.person), -1)
        number[visits] = np.arange(len(visits))
        moves = np.flatnonzero(number[self.start] >= 0)
        moves = moves[np.argsort(number[self.start[moves]], kind="stable")]
        person = np.arange(len(people), dtype=np.int32).repeat(counts)
        columns = (self.lat[visits], self.lon[visits], self.local_s[visits])
        return Activity(person, *columns, number[self.start[moves]], number[self.end[moves]], self.are_trips)

    def keep(self, visits: Array) -> Activity:
        """A move needs both of its ends."""
        if visits.all():
            return self
        number = np.cumsum(visits) - 1
        whole = visits[self.start] & visits[self.end]
        columns = (self.person[visits], self.lat[visits], self.lon[visits], self.local_s[visits])
        return Activity(*columns, number[self.start[whole]], number[self.end[whole]], self.are_trips)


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


def range_and_variety(person: Array, lat: Array, lon: Array, cell: Cell) -> tuple[Array, Array]:
    """Per person: the radius of gyration in metres, and the number of cells visited."""
    counts = np.maximum(np.bincount(person), 1)
    variance = np.zeros(len(counts))
    for axis in to_space(lat, lon):
        axis = axis - (np.bincount(person, axis) / counts)[person]
        variance += np.bincount(person, axis**2) / counts
    _, first = factorize(person.astype(np.int64), *cell.keys(lat, lon))
    return np.sqrt(variance), np.bincount(person[first], minlength=len(counts))
