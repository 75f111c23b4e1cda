"""The one data type: records sorted by person and time, as arrays with offsets.

Traces hold no ids. People stand in the order of a fingerprint of their records, so nothing computed from
them can depend on row order, id spelling or file format.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from tracerisk.compute.index import factorize
from tracerisk.compute.kernels import Array, frozen, kernel, offsets_of
from tracerisk.data.geo import to_space

RECORD_FIELDS = (
    "time_s",
    "lat",
    "lon",
    "utc_offset_s",
    "end_s",
    "gap_s",
    "silence_s",
    "precision_m",
    "weight",
    "trip",
    "arrival",
    "label",
    "attributes",
    "row",
    "marked",
)
HOUR_S = 3_600
DAY_S = 86_400
WEEK_S = 7 * DAY_S


@dataclass(frozen=True, eq=False, repr=False)
class Traces:
    """Person `p` has the records `offsets[p]:offsets[p + 1]`, and at least one."""

    offsets: Array
    person: Array
    """Per person: a number that stays with them in every subset."""
    fingerprint: Array
    """Per person: a hash of their records, for tie-breaks and random draws."""
    time_s: Array
    """Seconds since 1970: in UTC if `zoned`, otherwise on the wall clock."""
    lat: Array
    lon: Array
    zoned: bool = True
    utc_offset_s: Array | None = None
    """What to add to `time_s` for local time."""
    end_s: Array | None = None
    """When the stay that the record stands for ended."""
    gap_s: Array | None = None
    silence_s: Array | None = None
    """For a visit of a dense track: the time since the fix before it, and from its end until the next. Otherwise 0."""
    precision_m: Array | None = None
    """How far from the point the person may have been."""
    weight: Array | None = None
    """For a place that was only mentioned: 1, or less where the name could mean several. Otherwise None."""
    trip: Array | None = None
    """Equal for one person's records of one trip; negative outside trips."""
    arrival: Array | None = None
    """Whether the record is its trip's end."""
    label: Array | None = None
    """A number for the record's values in further columns that the user named as known, for singling out."""
    attributes: Array | None = None
    """The same for the columns that the attacker of the `exact` scenario knows: by default, all further ones."""
    row: Array | None = None
    """The record's row in its source table."""
    marked: Array | None = None
    """For `Shards` alone: whether the record belongs to a part of the release that is held without a copy."""

    @classmethod
    def of_points(cls, lat: Array, lon: Array) -> Traces:
        """Each as a person of its own, for a step that changes places."""
        each = np.arange(len(lat) + 1)
        return cls(each, each[:-1], each[:-1].astype(np.uint64), np.zeros(len(lat)), lat, lon, zoned=False)

    def __repr__(self) -> str:
        return f"<Traces: {self.people:,} people, {self.records:,} records>"

    def __sizeof__(self) -> int:
        """Dask places work by it."""
        return sum(values.nbytes for values in vars(self).values() if isinstance(values, np.ndarray))

    @property
    def people(self) -> int:
        return len(self.person)

    @property
    def records(self) -> int:
        return len(self.time_s)

    @property
    def counts(self) -> Array:
        return np.diff(self.offsets)

    @property
    def owner(self) -> Array:
        """Per record: the position of its person."""
        return self.spread(np.arange(self.people))

    @property
    def local_s(self) -> Array:
        return self.time_s if self.utc_offset_s is None else self.time_s + self.utc_offset_s

    @property
    def until_s(self) -> Array:
        return self.time_s if self.end_s is None else self.end_s

    @cached_property
    def xyz(self) -> Array:
        """Each record's point in space, as three rows."""
        return to_space(self.lat, self.lon)

    @property
    def record_keys(self) -> Array:
        """Per record: a key for random draws."""
        start = self.fingerprint - self.offsets[:-1].astype(np.uint64)
        keys: Array = self.spread(start) + np.arange(self.records, dtype=np.uint64)
        return keys

    def trip_ends(self) -> tuple[Array, Array]:
        """Per record, a number for its trip; and per trip, the records of its start and its end as two rows, or -1."""
        assert self.trip is not None and self.arrival is not None
        trip, first = factorize(self.trip)
        ends = np.full((2, len(first)), -1)
        ends[self.arrival.astype(np.int64), trip] = np.arange(self.records)
        return trip, ends

    def spread(self, per_person: Array) -> Array:
        """Repeat each person's value for each of their records."""
        return np.repeat(per_person, self.counts)

    def total(self, per_record: Array) -> Array:
        """Sum over each person's records."""
        kind = np.int64 if per_record.dtype == bool else per_record.dtype
        return np.add.reduceat(per_record, self.offsets[:-1], dtype=kind)

    def columns(self) -> dict[str, Array]:
        return {name: values for name in RECORD_FIELDS if (values := getattr(self, name)) is not None}

    def keep(self, records: Array) -> Traces:
        """The records marked true. People left with none are dropped."""
        counts = np.diff(_marked_before(records, self.offsets))
        edges = np.flatnonzero(np.diff(records, prepend=False, append=False))
        return self._subset(np.flatnonzero(counts), counts[counts > 0], edges[::2].copy(), edges[1::2].copy())

    def select(self, positions: Array) -> Traces:
        """The people at these positions, in this order."""
        starts, stops = self.offsets[positions], self.offsets[positions + 1]
        return self._subset(positions, stops - starts, starts, stops)

    def batches(self, records: int) -> Iterator[tuple[slice, Traces]]:
        """Runs of people with about that many records each, and where they stand. They share this one's memory."""
        edges = np.searchsorted(self.offsets, np.arange(0, self.records, records))
        for start, stop in pairwise(np.union1d(edges, [self.people]).tolist()):
            yield slice(start, stop), self if stop - start == self.people else self._run(start, stop)

    def find(self, persons: Array) -> Array:
        """The position of each person number, or -1 for those who are not here."""
        if not self.people:
            return np.full(persons.shape, -1)
        first = self.person.min()
        span = np.ptp(self.person) + 1
        if span < 8 * (self.people + persons.size):
            table = np.full(span + 2, -1)
            table[self.person - (first - 1)] = np.arange(self.people)
            return np.asarray(table.take(persons - (first - 1), mode="clip"))
        order = np.argsort(self.person, kind="stable")
        positions = order[np.searchsorted(self.person, persons, sorter=order).clip(max=self.people - 1)]
        return np.where(self.person[positions] == persons, positions, -1)

    def shifted(self, seconds: float | Array) -> Traces:
        end_s = None if self.end_s is None else self.end_s + seconds
        return replace(self, time_s=self.time_s + seconds, end_s=end_s)

    def _run(self, start: int, stop: int) -> Traces:
        offsets = self.offsets[start : stop + 1]
        columns: dict[str, Any] = {name: values[offsets[0] : offsets[-1]] for name, values in self.columns().items()}
        person = self.person[start:stop]
        fingerprint = self.fingerprint[start:stop]
        return replace(self, offsets=offsets - offsets[0], person=person, fingerprint=fingerprint, **columns)

    def _subset(self, positions: Array, counts: Array, starts: Array, stops: Array) -> Traces:
        """The records `starts[n]:stops[n]`, end to end."""
        offsets = offsets_of(counts)

        def copied(values: Array) -> Array:
            subset = np.empty((*values.shape[:-1], offsets[-1]), values.dtype)
            for source, target in zip(np.atleast_2d(values), np.atleast_2d(subset), strict=True):
                kind = np.dtype(f"u{values.itemsize}").type  # one compiled kernel serves all types of a size
                _copy_runs(frozen(np.ascontiguousarray(source).view(kind), kind), starts, stops, target.view(kind))
            return subset

        columns: dict[str, Any] = {name: copied(values) for name, values in self.columns().items()}
        person = self.person[positions]
        fingerprint = self.fingerprint[positions]
        subset = replace(self, offsets=offsets, person=person, fingerprint=fingerprint, **columns)
        if "xyz" in vars(self):
            vars(subset)["xyz"] = copied(self.xyz)
        return subset


@kernel
def _marked_before(marks: Array, offsets: Array) -> Array:
    before = np.zeros(len(offsets), np.int64)
    for p in range(len(offsets) - 1):
        marked = 0
        for mark in marks[offsets[p] : offsets[p + 1]]:
            marked += mark
        before[p + 1] = before[p] + marked
    return before


@kernel
def _copy_runs(source: Array, starts: Array, stops: Array, target: Array) -> None:
    at = 0
    for run in range(len(starts)):
        for n in range(stops[run] - starts[run]):
            target[np.uint64(at + n)] = source[np.uint64(starts[run] + n)]
        at += stops[run] - starts[run]
