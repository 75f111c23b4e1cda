"""What the values in a table's first rows show about columns that could say where and when."""

from functools import cached_property

import numpy as np
import polars as pl

from tracerisk.compute.kernels import Array
from tracerisk.data.geo import distance_m
from tracerisk.errors import Doubts, Refusal
from tracerisk.io.columns import time as times
from tracerisk.io.columns.choosing import own_words, side_of
from tracerisk.io.columns.names import LAT, LON
from tracerisk.io.columns.place import UNIT_WORDS
from tracerisk.io.columns.time import TimeColumns, time_candidates
from tracerisk.io.formats.table import HEAD_ROWS, Table
from tracerisk.io.options import ReadOptions
from tracerisk.io.places import Places, points_of
from tracerisk.io.values.numeric_times import DAY, SECOND
from tracerisk.io.values.placeholders import is_placeholder
from tracerisk.io.values.positions import Position, position_fields
from tracerisk.io.values.times import parse_texts, sample_us, time_field

NEARLY_ALL = 0.9
"""Of the rows. It leaves room for the faults of real data."""
SAME_PLACE_M = 300.0
"""A raw fix and a snapped one, or a stop and the vehicle at it, are no farther apart."""


class Head:
    def __init__(self, table: Table, options: ReadOptions, places: Places | None = None) -> None:
        self.table = table
        self.options = options
        self.places = places
        self._points: dict[str, Array] = {}
        self._times: dict[str, pl.DataFrame] = {}

    @cached_property
    def time_candidates(self) -> list[TimeColumns]:
        return time_candidates(self.table, self.options)

    @cached_property
    def moments(self) -> list[TimeColumns]:
        """The candidates that may tell when something happened to the person."""
        return [one for one in self.time_candidates if one.rank < times.BOOKKEEPING]

    def note_faults(self, position: Position | None, time: TimeColumns | None, doubts: Doubts) -> None:
        """What reading these columns would be refused for, so that it can be said along with other doubts."""
        table = self.table
        if position:
            with doubts.noted():
                fields = table.head.select(**position_fields(table, position, {}))
                points_of(fields, table, position, self.options, self.places)
        if time:
            with doubts.noted():
                texts = table.head.select(time_field(table, time.names, self.options).struct.field("text"))["text"]
                if len(table.head) < HEAD_ROWS:  # otherwise a later row may settle the order of day and month
                    parse_texts(texts.drop_nulls(), self.options)

    def points(self, position: Position) -> Array:
        """Latitudes and longitudes in the head, NaN where there are none."""
        if (key := repr(position)) not in self._points:
            table = self.table
            try:
                fields = table.head.select(**position_fields(table, position, {}))
                points = points_of(fields, table, position, self.options, self.places).select("lat", "lon").to_numpy().T
            except Refusal:
                points = np.full((2, len(table.head)), np.nan)
            self._points[key] = np.where((np.abs(points[0]) <= 90) & points.any(axis=0), points, np.nan)
        return self._points[key]

    def same_place(self, one: Position, other: Position) -> bool:
        """A position that is blank throughout is as good as any other."""
        with np.errstate(invalid="ignore"):
            metres = distance_m(*self.points(one), *self.points(other))
        return bool(np.sum(metres <= SAME_PLACE_M) >= NEARLY_ALL * np.sum(~np.isnan(metres)))

    def varies(self, position: Position) -> bool:
        lat = self.points(position)[0]
        return len(np.unique(lat[~np.isnan(lat)])) > 1

    def us(self, time: TimeColumns) -> pl.DataFrame:
        if time.text not in self._times:
            sample = sample_us(self.table, time.names, self.options)
            self._times[time.text] = sample.with_columns(pl.when(~is_placeholder(pl.col("us"))).then("us"))
        return self._times[time.text]

    def _gaps_s(self, first: TimeColumns, second: TimeColumns) -> Array:
        gaps: Array = (self.us(second)["us"] - self.us(first)["us"]).drop_nulls().to_numpy() / SECOND
        return gaps

    def same_time(self, one: TimeColumns, other: TimeColumns) -> bool:
        """To the minute, and but for a zone's offset if only one of them has a zone."""
        gaps_s = np.abs(self._gaps_s(one, other))
        if self.us(one)["zoned"].any() != self.us(other)["zoned"].any():
            gaps_s = np.where(gaps_s < DAY / SECOND, np.abs((gaps_s + 450) % 900 - 450), gaps_s)
        return bool(np.all(gaps_s < 60))

    def order(self, first: TimeColumns, second: TimeColumns) -> int:
        """1 if the second is nearly always later, -1 if it is nearly always earlier, and otherwise 0."""
        if self.us(first)["zoned"].any() != self.us(second)["zoned"].any():
            return 0
        signs = np.sign(self._gaps_s(first, second))
        signs = signs[signs != 0]
        return next((sign for sign in (1, -1) if len(signs) and np.mean(signs == sign) >= NEARLY_ALL), 0)

    def own_time(self, position: Position, rivals: list[Position]) -> TimeColumns | None:
        """The time that shares a word with this position alone, as `return_time` does with `return_lat`."""
        others = [name for rival in rivals if rival != position for name in rival.columns]
        said = own_words(position.columns, others) - LAT - LON - UNIT_WORDS
        sharing = [time for time in self.moments if said & own_words(time.names, [])]
        return sharing[0] if sharing and len(sharing) < len(self.moments) else None


def side_of_place(position: Position) -> str | None:
    return side_of(position.columns[0], LAT | LON | ({"stop"} if "code" in position.kind else set()))
