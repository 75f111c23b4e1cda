"""When and where a record is and, for a trip or a stay, ends. Names propose, and values decide."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from tracerisk.compute.kernels import Array
from tracerisk.data.geo import distance_m
from tracerisk.errors import Doubts, Refusal
from tracerisk.io.columns import time as times
from tracerisk.io.columns.choosing import given_columns, ignoring, listing, open_columns, own_words, side_of
from tracerisk.io.columns.names import END, GEOMETRY, LAT, LON, PERSON, START, words
from tracerisk.io.columns.place import DECIMAL_DEGREES, UNIT_WORDS, coordinate_sets, given_position, named_like_codes
from tracerisk.io.columns.time import TimeColumns, completed, time_candidates
from tracerisk.io.formats.table import Table
from tracerisk.io.options import ReadOptions
from tracerisk.io.places import Places, points_of
from tracerisk.io.values.numeric_times import DAY, SECOND
from tracerisk.io.values.placeholders import is_placeholder
from tracerisk.io.values.positions import PAIR, Position, is_line, position_fields
from tracerisk.io.values.times import sample_us

NEARLY_ALL = 0.9
"""Of the rows. It leaves room for the faults of real data."""
SAME_PLACE_M = 300.0
"""A raw fix and a snapped one, or a stop and the vehicle at it, are no farther apart."""
SAME_REGION = 0.5
"""Degrees. The typical start and the typical end of trips are closer than this."""
MOST_CODES = 0.6
"""A column holds codes if the table of places knows so many of its values."""
_PLAIN_PLACE = LAT | LON | GEOMETRY | UNIT_WORDS | START | END | {"location", "position", "id", "x", "y"}
_FIXED_PLACES = {"home", "work", "residence", "office", "birth"}
"""These describe a person, and not a record."""


@dataclass(frozen=True)
class Ends:
    time: list[str]
    position: Position
    end_time: list[str]
    end_position: Position | None


class EndFinder:
    """For one table."""

    def __init__(self, table: Table, options: ReadOptions, places: Places | None = None) -> None:
        self.table = table
        self.options = options
        self.places = places
        self.may_be_trips = False
        """As far as can be told, if the places are in doubt."""
        self._points: dict[str, Array] = {}
        self._times: dict[str, pl.DataFrame] = {}

    def find(self) -> Ends:
        doubts = Doubts()
        start = end = None
        with doubts.noted():
            start, end = self.positions()
            self.may_be_trips = end is not None
        with doubts.noted():
            time, end_time = self.times(start, end, is_trip=self.may_be_trips)
        doubts.refuse_any()
        assert start is not None
        return self._in_order(start, end, time, end_time)

    # Places

    def positions(self) -> tuple[Position, Position | None]:
        """Where a record is and, in a trip table, where it ends."""
        start, end = (given_position(self.table, self.options, prefix) for prefix in ("", "end_"))
        start, end = (self._looked_up(given) if given else None for given in (start, end))
        if not (start and end):
            taken = {name for given in (start, end) if given for name in given.columns}
            found = [one for one in self._candidates(start) if taken.isdisjoint(one.columns)]
            is_given = start is not None
            start = start or self._start_among(found)
            if not end and not (is_given and _side(start) == "end" and self._own_time(start, found) is None):
                end = self._end_among([one for one in found if one != start], start)
        if start.kind == "geometry" and end is None and is_line(self.table, start.columns[0]):
            end = Position("last vertex", start.columns)
        return start, end

    def _candidates(self, given: Position | None) -> list[Position]:
        table, options = self.table, self.options
        families = coordinate_sets(table, options)
        if self.places and (codes := self._codes(self.places, given)):
            families.insert(0, codes)
        if given and given.kind == "bare code":
            return [Position("bare code", [name]) for name in named_like_codes(table, options, set())]
        if given:
            own = next((family for family in families if any(one.columns == given.columns for one in family)), None)
            return own or [*(one for family in families for one in family if _side(one) == "end"), *self._like(given)]
        if not families:
            return self._bare_codes()
        first, *others = families
        if {_side(one) for one in first} == {"start"}:  # the end may be given in another way
            return first + [one for family in others for one in family if _side(one) == "end"]
        return first

    def _codes(self, places: Places, given: Position | None) -> list[Position]:
        table = self.table
        named = named_like_codes(table, self.options, set(map(words, places.labels.columns)))
        if not named and (given is None and coordinate_sets(table, self.options)):
            return []

        def holds_codes(name: str) -> bool:
            return max(places.share_known(table.sample(name)).values()) >= MOST_CODES

        known = list(filter(holds_codes, named))
        if (given and given.columns[0] not in named) or not named:
            # Any small numbers can match, so a column that is not named like a place is only ever asked about.
            unnamed = [name for name in open_columns(table, self.options) if not PERSON & set(words(name))]
            unnamed = [name for name in unnamed if table.sample(name).n_unique() > 2 and holds_codes(name)]
            unnamed = [name for name in unnamed if name not in (given.columns if given else [])]
            if given is None:
                self.may_be_trips = len(unnamed) > 1
                raise Refusal(_ask_for_codes(table, unnamed))
            known += unnamed if len(self._moments) > 1 else []
        elif not known and not coordinate_sets(table, self.options):
            known = named  # reading them will say that the table lacks them
        return [self._looked_up(Position("code", [name])) for name in dict.fromkeys(known)]

    def _looked_up(self, position: Position) -> Position:
        if position.kind != "code" or self.places is None:
            return position
        [name] = position.columns
        column = self.places.code_column(self.table.sample(name), name, self.options.place_code)
        return replace(position, code_column=column)

    def _bare_codes(self) -> list[Position]:
        """Codes are taken without coordinates only if nothing in the table looks like those."""
        table = self.table
        names = open_columns(table, self.options)
        codes = named_like_codes(table, self.options, set())
        decimals = [name for name in names if table.mostly(name, DECIMAL_DEGREES)]
        pairs = [name for name in names if table.mostly(name, PAIR) and table.mostly(name, r"\.\d\d.*\.\d\d")]
        if pairs:
            given_position(table, replace(self.options, place=pairs[0]), "")  # refuses, and asks for their order
        if codes and len(decimals) < 2:
            return [Position("bare code", [name]) for name in codes]
        raise Refusal(
            f"no columns are named like coordinates. Pass --lat and --lon from: {listing(table)}; or --place a column "
            "of codes, with --places FILE for their coordinates. Trips also need --end-lat and --end-lon, or "
            "--end-place."
        )

    def _like(self, given: Position) -> list[Position]:
        """A further pair of columns whose numbers are as those of the given coordinates, whatever their names."""
        if given.kind != "degrees":
            return []
        table = self.table
        names = [name for name in open_columns(table, self.options) if table.mostly(name, DECIMAL_DEGREES)]
        numbers = {name: table.sample(name).str.replace(",", ".").cast(float, strict=False) for name in names}
        medians = {name: np.nanmedian(values.to_numpy()) for name, values in numbers.items()}
        if not all(name in medians for name in given.columns):
            return []
        lats, lons = (
            [name for name in names if name not in given.columns and abs(medians[name] - medians[axis]) < SAME_REGION]
            for axis in given.columns
        )
        return [Position("degrees", [lat, lon]) for lat, lon in zip(lats, lons, strict=False) if lat != lon]

    def _start_among(self, found: list[Position]) -> Position:
        starts, ends, plain = ([one for one in found if _side(one) == side] for side in ("start", "end", None))
        if starts and (ends or not any(map(_is_plain, plain))):
            return self._one(starts, "")
        rest = self._distinct(plain or ends)
        if len(rest) == 2 and not ends and not any(map(_is_plain, rest)):
            own = [self._own_time(one, rest) for one in rest]
            if own[0] and own[1] and (order := self._order(own[0], own[1])):
                return rest[0 if order > 0 else 1]
            self.may_be_trips = True
            raise Refusal(
                f"{_named(rest[0])} and {_named(rest[1])} each say where. If they are a trip's start and end, pass "
                f"{_option(rest[0], '')} {_option(rest[1], 'end-')}; otherwise "
                f"{ignoring(rest[1].columns, self.options)}."
            )
        return self._one(rest, "")

    def _end_among(self, others: list[Position], start: Position) -> Position | None:
        if ends := [one for one in others if _side(one) == "end"]:
            return self._one(ends, "end-")
        others = [one for one in others if not _FIXED_PLACES & set(words(one.columns[0]))]
        if start.kind == "bare code":
            others = [one for one in others if self._share_codes(one, start)]
        timed = [one for one in others if self._own_time(one, [start])]
        others = [one for one in others if one in timed or (self._varies(one) and not self._same(one, start))]
        others = self._distinct([one for one in others if _side(one) != "start" or _side(start) != "start"])
        if not others:
            return None
        if len(others) == 1 and (timed or (_side(start) == "start" and len(self._moments) > 1)):
            return others[0]
        self.may_be_trips = len(self._moments) > 1
        columns = [name for one in others for name in one.columns]
        raise Refusal(
            f"{_named(others[0])} also says where, beside {_named(start)}. If that is where a trip ends, pass "
            f"{_option(others[0], 'end-')}; otherwise {ignoring(columns, self.options)}."
        )

    def _one(self, positions: list[Position], prefix: str) -> Position:
        positions = self._distinct(positions)
        best = [one for one in positions if _is_plain(one)] or positions
        if len(best) > 1 and best[0].kind == "bare code":  # such as a station's number and its name, or its district
            return max(best, key=lambda one: self.table.sample(one.columns[0]).n_unique())
        if len(best) > 1:
            self.may_be_trips = bool(prefix) or _side(best[0]) == "start"
            choices = " or ".join(_option(one, prefix) for one in best)
            raise Refusal(f"{' and '.join(map(_named, best))} could each be the place. Pass {choices}.")
        return best[0]

    def _distinct(self, positions: list[Position]) -> list[Position]:
        """Of those that say the same, the one that says it in the most rows, and then most finely."""
        if len(positions) < 2:
            return positions

        def quality(position: Position) -> tuple[int, bool, int]:
            points = self._sample(position)
            points = points[:, ~np.isnan(points[0])]
            return points.shape[1], _is_plain(position), len(np.unique(points[0]))

        kept: list[Position] = []
        for one in sorted(positions, key=quality, reverse=True):
            if not any(self._same(one, other) and not self._own_time(one, [other]) for other in kept):
                kept.append(one)
        return [one for one in positions if one in kept]

    def _sample(self, position: Position) -> Array:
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

    def _same(self, one: Position, other: Position) -> bool:
        """A position that is blank throughout is as good as any other."""
        with np.errstate(invalid="ignore"):
            metres = distance_m(*self._sample(one), *self._sample(other))
        return bool(np.sum(metres <= SAME_PLACE_M) >= NEARLY_ALL * np.sum(~np.isnan(metres)))

    def _varies(self, position: Position) -> bool:
        lat = self._sample(position)[0]
        return len(np.unique(lat[~np.isnan(lat)])) > 1

    def _share_codes(self, one: Position, other: Position) -> bool:
        own, others = (self.table.sample(position.columns[0]) for position in (one, other))
        return bool(own.is_in(others.implode()).sum() >= MOST_CODES * len(own))

    def _own_time(self, position: Position, rivals: list[Position]) -> TimeColumns | None:
        """The time that shares a word with this position alone, as `return_time` does with `return_lat`."""
        others = [name for rival in rivals if rival != position for name in rival.columns]
        said = own_words(position.columns, others) - LAT - LON - UNIT_WORDS
        sharing = [time for time in self._moments if said & own_words(time.names, [])]
        return sharing[0] if sharing and len(sharing) < len(self._moments) else None

    # Times

    @cached_property
    def _time_candidates(self) -> list[TimeColumns]:
        return time_candidates(self.table, self.options)

    @cached_property
    def _moments(self) -> list[TimeColumns]:
        """The candidates that may tell when something happened to the person."""
        return [one for one in self._time_candidates if one.rank < times.BOOKKEEPING]

    def times(
        self, start: Position | None, end: Position | None, *, is_trip: bool
    ) -> tuple[TimeColumns, TimeColumns | None]:
        given_start, given_end = (self._given_time(role) for role in ("time", "end_time"))
        taken = {given.names[-1] for given in (given_start, given_end) if given}
        found = [one for one in self._time_candidates if one.names[-1] not in taken]
        time = given_start or self._start_time(found, start, end, is_trip)
        found = [one for one in found if one.names[-1] != time.names[-1] and one.names != time.names[:1]]
        if given_end:
            return time, given_end
        try:
            return time, self._end_time(found, time, start, end, is_trip)
        except Refusal:
            if is_trip:
                raise
            return time, None  # a record does without its end

    def _given_time(self, role: str) -> TimeColumns | None:
        names = given_columns(self.table, self.options, role)
        return completed(self.table, self.options, names, f"--{role.replace('_', '-')}") if names else None

    def _start_time(
        self, found: list[TimeColumns], start: Position | None, end: Position | None, is_trip: bool
    ) -> TimeColumns:
        if not found:
            raise Refusal(f"no column is named like a time. Pass --time one of: {listing(self.table)}.")
        moments = [one for one in found if one in self._moments]
        starts = [one for one in moments if one.side == "start"]
        if start and end and (own := self._own_time(start, [end])) and not _side(start):
            starts = [own]
        if not (is_trip and starts):
            starts = [one for one in found if one.side != "end"]
            starts = starts if starts and (starts[0].rank < times.DATE_ONLY or not moments) else found
        best = self._best_times(starts)
        if is_trip and len(best) == 2 and (order := self._order(*best)):
            best = [best[0 if order > 0 else 1]]
        return self._only(best, "--time")

    def _end_time(
        self, found: list[TimeColumns], time: TimeColumns, start: Position | None, end: Position | None, is_trip: bool
    ) -> TimeColumns | None:
        most = times.DATE_ONLY if len(time.names) == 1 and time.rank == times.DATE_ONLY else times.UNSURE
        ends = [one for one in found if one.side == "end" and one.rank <= most]
        if is_trip and not ends:
            own = self._own_time(end, [start]) if start and end else None
            later = [one for one in found if one in self._moments and self._order(time, one) > 0]
            ends = [own] if own and own in found else [one for one in later if one.side != "start"]
        return self._only(self._best_times(ends), "--end-time") if ends else None

    def _best_times(self, found: list[TimeColumns]) -> list[TimeColumns]:
        """Those of the best rank, less any that say the same as another. An instant says more than a wall clock."""
        best = [one for one in found if one.rank == found[0].rank]
        if len(best) < 2:
            return best
        kept: list[TimeColumns] = []
        for one in sorted(best, key=lambda one: (-self._us(one)["us"].count(), -self._us(one)["zoned"].sum())):
            if not any(self._same_time(one, other) for other in kept):
                kept.append(one)
        return [one for one in best if one in kept]

    def _only(self, best: list[TimeColumns], option: str) -> TimeColumns:
        if len(best) > 1:
            names = " and ".join(repr(one.text) for one in best)
            choices = " or ".join(f"{option} {one.text!r}" for one in best)
            raise Refusal(f"the columns {names} could each be the time. Pass {choices}.")
        return replace(completed(self.table, self.options, best[0].names, option), rank=best[0].rank)

    def _us(self, time: TimeColumns) -> pl.DataFrame:
        if time.text not in self._times:
            sample = sample_us(self.table, time.names, self.options)
            self._times[time.text] = sample.with_columns(pl.when(~is_placeholder(pl.col("us"))).then("us"))
        return self._times[time.text]

    def _gaps_s(self, first: TimeColumns, second: TimeColumns) -> Array:
        gaps: Array = (self._us(second)["us"] - self._us(first)["us"]).drop_nulls().to_numpy() / SECOND
        return gaps

    def _same_time(self, one: TimeColumns, other: TimeColumns) -> bool:
        """To the minute, and but for a zone's offset if only one of them has a zone."""
        gaps_s = np.abs(self._gaps_s(one, other))
        if self._us(one)["zoned"].any() != self._us(other)["zoned"].any():
            gaps_s = np.where(gaps_s < DAY / SECOND, np.abs((gaps_s + 450) % 900 - 450), gaps_s)
        return bool(np.all(gaps_s < 60))

    def _order(self, first: TimeColumns, second: TimeColumns) -> int:
        """1 if the second is nearly always later, -1 if it is nearly always earlier, and otherwise 0."""
        if self._us(first)["zoned"].any() != self._us(second)["zoned"].any():
            return 0
        signs = np.sign(self._gaps_s(first, second))
        signs = signs[signs != 0]
        return next((sign for sign in (1, -1) if len(signs) and np.mean(signs == sign) >= NEARLY_ALL), 0)

    def _in_order(self, start: Position, end: Position | None, time: TimeColumns, end_time: TimeColumns | None) -> Ends:
        """A trip or a stay ends after it starts."""
        options = self.options
        named = [bool(given_columns(self.table, options, role)) for role in ("time", "end_time")]
        shares_date = end_time and len(end_time.names) == 2 and end_time.names[0] == time.names[0]
        if end_time is None or all(named) or (shares_date and any(named)) or self._order(time, end_time) >= 0:
            return Ends(time.names, start, end_time.names if end_time else [], end)
        if end is None:
            is_stay = not any(named) and time.side == "start"  # at one place, arriving comes before departing
            return Ends(end_time.names, start, time.names, None) if is_stay else Ends(time.names, start, [], None)
        goes_with = (self._own_time(start, [end]), self._own_time(end, [start]))
        is_paired = any(own and own.names == one.names for own, one in zip(goes_with, (time, end_time), strict=True))
        if any(named) or not is_paired or given_position(self.table, options, ""):
            raise Refusal(
                f"its trips would end ({end_time.text!r}) before they start ({time.text!r}). Pass --time "
                f"{end_time.text!r} --end-time {time.text!r}, and check --lat and --end-lat or --place and --end-place."
            )
        return Ends(end_time.names, end, time.names, start)


def _side(position: Position) -> str | None:
    return side_of(position.columns[0], LAT | LON | ({"stop"} if "code" in position.kind else set()))


def _is_plain(position: Position) -> bool:
    return set(words(position.columns[0])) <= _PLAIN_PLACE and "code" not in position.kind


def _named(position: Position) -> str:
    return repr(", ".join(position.columns))


def _option(position: Position, prefix: str) -> str:
    roles = ("lat", "lon") if position.kind == "degrees" else ("place",)
    return " ".join(f"--{prefix}{role} {name!r}" for role, name in zip(roles, position.columns, strict=True))


def _ask_for_codes(table: Table, matching: list[str]) -> str:
    remedy = f"Pass --place one of: {listing(table)}; and for trips --end-place."
    if matching:
        roles = zip(("--place", "--end-place"), matching[-2:], strict=False)
        remedy = f"If these are the codes, pass {' '.join(f'{option} {name!r}' for option, name in roles)}."
    return f"no column is named like a place. {remedy}"
