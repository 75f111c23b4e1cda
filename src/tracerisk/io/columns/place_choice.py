"""Which of the columns that say where is the record's place, and which is its trip's end."""

from dataclasses import replace

import numpy as np

from tracerisk.errors import Refusal
from tracerisk.io.columns.choosing import ignoring, listing, open_columns
from tracerisk.io.columns.head import Head, side_of_place
from tracerisk.io.columns.names import END, GEOMETRY, LAT, LON, PERSON, START, words
from tracerisk.io.columns.place import DECIMAL_DEGREES, UNIT_WORDS, coordinate_sets, given_position, named_like_codes
from tracerisk.io.formats.table import Table
from tracerisk.io.places import Places
from tracerisk.io.values.positions import PAIR, Position, is_line

SAME_REGION = 0.5
"""Degrees. The typical start and the typical end of trips are closer than this."""
MOST_CODES = 0.6
"""A column holds codes if the table of places knows so many of its values."""
_PLAIN_PLACE = LAT | LON | GEOMETRY | UNIT_WORDS | START | END | {"location", "position", "id", "x", "y"}
_FIXED_PLACES = {"home", "work", "residence", "office", "birth"}
"""These describe a person, and not a record."""


class PlaceChoice:
    def __init__(self, head: Head) -> None:
        self.head = head
        self.table = head.table
        self.options = head.options
        self.places = head.places
        self.may_be_trips = False
        """As far as can be told, if the places are in doubt."""

    def positions(self) -> tuple[Position, Position | None]:
        """Where a record is and, in a trip table, where it ends."""
        start, end = (given_position(self.table, self.options, prefix) for prefix in ("", "end_"))
        start, end = (self._looked_up(given) if given else None for given in (start, end))
        if not (start and end):
            taken = {name for given in (start, end) if given for name in given.columns}
            found = [one for one in self._candidates(start) if taken.isdisjoint(one.columns)]
            is_given = start is not None
            start = start or self._start_among(found)
            if not end and not (
                is_given and side_of_place(start) == "end" and self.head.own_time(start, found) is None
            ):
                end = self._end_among([one for one in found if one != start], start)
        if start.kind == "geometry" and end is None and is_line(self.table, start.columns[0]):
            end = Position("last vertex", start.columns)
        self.may_be_trips = end is not None
        return start, end

    def _candidates(self, given: Position | None) -> list[Position]:
        table, options = self.table, self.options
        families = coordinate_sets(table, options)
        if self.places and (codes := self._codes(self.places, given)):
            if given and given.kind == "code":
                return codes
            families.insert(0, codes)
        if given and given.kind == "bare code":
            return [Position("bare code", [name]) for name in named_like_codes(table, options, set())]
        if given:
            own = next((family for family in families if any(one.columns == given.columns for one in family)), None)
            return own or [
                *(one for family in families for one in family if side_of_place(one) == "end"),
                *self._like(given),
            ]
        if not families:
            return self._bare_codes()
        first, *others = families
        if {side_of_place(one) for one in first} == {"start"}:  # the end may be given in another way
            return first + [one for family in others for one in family if side_of_place(one) == "end"]
        return first

    def _codes(self, places: Places, given: Position | None) -> list[Position]:
        table = self.table
        named = named_like_codes(table, self.options, set(map(words, places.labels.columns)))
        if not named and (given is None and coordinate_sets(table, self.options)):
            return []

        def holds_codes(name: str) -> bool:
            return max(places.share_known(table.sample(name), self.options.place_code).values()) >= MOST_CODES

        known = list(filter(holds_codes, named))
        if (given and given.columns[0] not in named) or not named:
            # Any small numbers can match, so a column that is not named like a place is only ever asked about.
            unnamed = [name for name in open_columns(table, self.options) if not PERSON & set(words(name))]
            unnamed = [name for name in unnamed if table.sample(name).n_unique() > 2 and holds_codes(name)]
            unnamed = [name for name in unnamed if name not in (given.columns if given else [])]
            if given is None:
                self.may_be_trips = len(unnamed) > 1
                raise Refusal(_ask_for_codes(table, unnamed))
            known += unnamed if len(self.head.moments) > 1 else []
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
        starts, ends, plain = ([one for one in found if side_of_place(one) == side] for side in ("start", "end", None))
        if starts and (ends or not any(map(_is_plain, plain))):
            return self._one(starts, "")
        rest = self._distinct(plain or ends)
        if len(rest) == 2 and not ends and not any(map(_is_plain, rest)):
            own = [self.head.own_time(one, rest) for one in rest]
            if own[0] and own[1] and (order := self.head.order(own[0], own[1])):
                return rest[0 if order > 0 else 1]
            self.may_be_trips = True
            raise Refusal(
                f"{_named(rest[0])} and {_named(rest[1])} each say where. If they are a trip's start and end, pass "
                f"{_option(rest[0], '')} {_option(rest[1], 'end-')}; otherwise "
                f"{ignoring(rest[1].columns, self.options)}."
            )
        return self._one(rest, "")

    def _end_among(self, others: list[Position], start: Position) -> Position | None:
        if ends := [one for one in others if side_of_place(one) == "end"]:
            return self._one(ends, "end-")
        others = [one for one in others if not _FIXED_PLACES & set(words(one.columns[0]))]
        if start.kind == "bare code":
            others = [one for one in others if self._share_codes(one, start)]
        timed = [one for one in others if self.head.own_time(one, [start])]
        others = [
            one for one in others if one in timed or (self.head.varies(one) and not self.head.same_place(one, start))
        ]
        others = self._distinct(
            [one for one in others if side_of_place(one) != "start" or side_of_place(start) != "start"]
        )
        if not others:
            return None
        if len(others) == 1 and (timed or (side_of_place(start) == "start" and len(self.head.moments) > 1)):
            return others[0]
        self.may_be_trips = True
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
            self.may_be_trips = bool(prefix) or side_of_place(best[0]) == "start"
            choices = " or ".join(_option(one, prefix) for one in best)
            raise Refusal(f"{' and '.join(map(_named, best))} could each be the place. Pass {choices}.")
        return best[0]

    def _distinct(self, positions: list[Position]) -> list[Position]:
        """Of those that say the same, the one that says it in the most rows, and then most finely."""
        if len(positions) < 2:
            return positions

        def quality(position: Position) -> tuple[int, bool, int]:
            points = self.head.points(position)
            points = points[:, ~np.isnan(points[0])]
            return points.shape[1], _is_plain(position), len(np.unique(points[0]))

        kept: list[Position] = []
        for one in sorted(positions, key=quality, reverse=True):
            if not any(self.head.same_place(one, other) and not self.head.own_time(one, [other]) for other in kept):
                kept.append(one)
        return [one for one in positions if one in kept]

    def _share_codes(self, one: Position, other: Position) -> bool:
        own, others = (self.table.sample(position.columns[0]) for position in (one, other))
        return bool(own.is_in(others.implode()).sum() >= MOST_CODES * len(own))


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
