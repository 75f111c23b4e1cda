"""Which column is the person, the time and the place."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from tracerisk.errors import Refusal
from tracerisk.io import names as vocabulary
from tracerisk.io.names import DATE, END, GEOMETRY, ID, LAT, LON, MOMENT, PLACE, START, words
from tracerisk.io.options import ReadOptions
from tracerisk.io.positions import Position, code_kind, is_line
from tracerisk.io.table import FILE_PERSON, Table
from tracerisk.io.times import is_clock

_UNITS = {
    "e7",
    "e6",
    "deg",
    "degree",
    "degrees",
    "dd",
    "wgs84",
    "wgs",
    "84",
    "decimal",
    "n",
    "e",
    "gps",
    "coord",
    "m",
}
_PLAIN_TIME = MOMENT | DATE | {"t", "utc", "gmt", "local", "unix", "stamp", "ms", "s", "iso"}
_EVENT = {
    "tracked",
    "recorded",
    "checkin",
    "check",
    "event",
    "gps",
    "tap",
    "observed",
    "captured",
    "fix",
    "seen",
}
_NO_MOMENT = {
    "zone",
    "offset",
    "duration",
    "birth",
    "week",
    "travel",
    "elapsed",
    "dwell",
    "wait",
    "type",
    "since",
    "of",
}


@dataclass(frozen=True)
class Layout:
    person: str | None
    """None if the table is one person's, or if its trips stand alone."""
    time: list[str]
    position: Position
    end_time: list[str]
    """Of a stay or, with `end_position`, a trip."""
    end_position: Position | None
    duration: str | None
    also_known: list[str]
    kept: dict[str, str] = field(default_factory=dict)
    """Further columns to keep as text, by the name that they are to get."""

    @property
    def names_people(self) -> bool:
        """Whether the id column says that it is about people, unlike a bare `id`."""
        return self.person is not None and not set(words(self.person)) <= ID

    def chosen(self) -> dict[str, str]:
        """Each role's column, for people to read."""
        roles = {
            "person": "file or folder name" if self.person == FILE_PERSON else self.person,
            "time": " + ".join(self.time),
            "place": ", ".join(self.position.columns),
            "end time": " + ".join(self.end_time) or self.duration,
            "end place": ", ".join(self.end_position.columns) if self.end_position else None,
            "also known": ", ".join(self.also_known),
        }
        return {role: name for role, name in roles.items() if name}

    def used(self) -> set[str | None]:
        ends = self.end_position.columns if self.end_position else []
        return {
            self.person,
            *self.time,
            *self.position.columns,
            *self.end_time,
            *ends,
            self.duration,
            *self.also_known,
            *self.kept.values(),
        }


def find_layout(table: Table, options: ReadOptions, place_names: Iterable[str], also_known: Iterable[str]) -> Layout:
    """`place_names` are the column names of the user's table of places, if they gave one."""
    position, end_position = find_positions(table, options, place_names)
    time, end_time = find_times(table, options, is_trip=end_position is not None)
    durations = [name for name in table.names if "duration" in words(name)] if end_position and not end_time else []
    person = find_person(table, options, is_trip=end_position is not None)
    known = [column_named(table, name, "--also-known") for name in also_known]
    return Layout(person, time, position, end_time, end_position, durations[0] if len(durations) == 1 else None, known)


def column_named(table: Table, name: str, option: str) -> str:
    if found := _lookup(table, name):
        return found
    raise Refusal(f"it has no column {name!r}. Pass {option} one of: {listing(table)}.")


def _lookup(table: Table, name: str) -> str | None:
    alike = [column for column in table.names if words(column) == words(name) and words(name)]
    return name if name in table.names else alike[0] if len(alike) == 1 else None


def _given(table: Table, options: ReadOptions, role: str) -> list[str]:
    """The columns that an option names. `date+time` names two."""
    if not (text := getattr(options, role)):
        return []
    parts = [text] if text in table.names else text.split("+")
    if options.shared and not all(_lookup(table, part) for part in parts):
        return []
    return [column_named(table, part, f"--{role.replace('_', '-')}") for part in parts]


def listing(table: Table) -> str:
    return ", ".join(name[:40] for name in table.names[:30])


def _best(names: Iterable[str], rank: Callable[[str], int | None], what: str, option: str) -> str | None:
    """The name of lowest rank. Two of them are a question for the user."""
    ranks = {name: value for name in names if (value := rank(name)) is not None}
    best = [name for name, value in ranks.items() if value == min(ranks.values())]
    if len(best) > 1:
        raise Refusal(f"the columns {' and '.join(map(repr, best))} could each be {what}. Pass {option} COLUMN.")
    return best[0] if best else None


def _side(name: str, rest: Iterable[str] = ()) -> str | None:
    """Whether a column speaks of a trip's start or its end."""
    said = [word for word in words(name) if word not in rest]
    for side, markers in (("end", END - {"stop"}), ("start", START)):
        if markers.intersection(said):
            return side
    return "end" if "stop" in said and not {"id", "code", "name"} & set(said) and len(words(name)) > 1 else None


def find_person(table: Table, options: ReadOptions, *, is_trip: bool = False) -> str | None:
    if given := _given(table, options, "id"):
        return given[0]
    # A hired bicycle or taxi is not its rider.
    kinds = [vocabulary.PERSON - {"driver", "email"}, vocabulary.DEVICE | {"email"}, frozenset({"driver"})]
    kinds += [] if is_trip else [vocabulary.VEHICLE]

    def rank(name: str) -> int | None:
        said = set(words(name)) - {"properties"}
        for tier, kind in enumerate(kinds):
            if said & kind and said <= kind | vocabulary.DEVICE | ID | {"name"}:
                return 3 * tier + (0 if said & (ID | {"uid"}) else 2 if "name" in said else 1)
        if said and said <= ID and said & {"id", "uuid", "guid", "identifier", "hash"}:
            return 20
        return 21 if said & vocabulary.TRACK and said <= vocabulary.TRACK | ID and not is_trip else None

    name = _best(table.names, rank, "the person", "--id")
    if name and (rank(name) or 0) >= 20 and (sample := table.sample(name)).is_unique().all() and len(sample) > 1:
        # A bare id that never repeats numbers the rows.
        others = [n for n in table.names if n != name and words(n)[-1:] == ("id",) and not PLACE & set(words(n))]
        if FILE_PERSON in table.schema and table.head[FILE_PERSON].n_unique() < len(sample):
            return FILE_PERSON
        if others and not is_trip:
            raise Refusal(f"the columns {name!r} and {others[0]!r} could each be the person. Pass --id COLUMN.")
    if FILE_PERSON in table.schema and not is_trip and (name is None or rank(name) == 21):
        return FILE_PERSON
    if name or is_trip or table.one_person or options.one_person:
        return name
    raise Refusal(
        f"no column is named like a person's id. Pass --id one of: {listing(table)}; "
        "or --one-person if it is all one person's."
    )


def find_times(table: Table, options: ReadOptions, *, is_trip: bool = False) -> tuple[list[str], list[str]]:
    """The columns that give a record's time, and those that give its end, if any do."""
    filled = [name for name in table.names if _may_be_time(table, name)]
    ends = [name for name in filled if _side(name) == "end"]
    starts = [name for name in filled if name not in ends]
    if not is_trip and any("arrival" in words(name) for name in ends):
        # At one place, arriving comes before leaving.
        leaving = [name for name in starts if {"departure", "depart"} & set(words(name))]
        starts, ends = [name for name in filled if name not in leaving], leaving
    time = _moment(table, _given(table, options, "time"), starts, starts, "--time")
    parts = {words(name): name for name in table.names}
    if not time and all((unit,) in parts for unit in ("year", "month", "day")):
        units = ("year", "month", "day", "hour", "minute", "second")
        time = [parts[(unit,)] for unit in units if (unit,) in parts]
    if not time:
        raise Refusal(f"no column is named like a time. Pass --time one of: {listing(table)}.")
    ends = [name for name in ends if name not in time]
    return time, _moment(table, _given(table, options, "end_time"), ends, [*ends, *time], "--end-time")


def _may_be_time(table: Table, name: str) -> bool:
    said = set(words(name))
    if said & _NO_MOMENT or table.schema[name].is_nested():
        return False
    if said == {"day"} and {("year",), ("month",)} <= set(map(words, table.names)):
        return False
    named = said & (MOMENT | DATE | {"utc"}) or said in ({"t"}, {"hour"}) or words(name)[-1:] == ("at",)
    if named or table.schema[name].is_temporal():
        return said != {"hour"} or ("year",) not in map(words, table.names)
    return bool(table.sample(name).str.contains(r"^\d{2,4}[-/.]\d\d?[-/.]\d{2,4}[T ]\d").mean())


def _moment(table: Table, given: list[str], candidates: list[str], dates: list[str], option: str) -> list[str]:
    def rank(name: str) -> int:
        said = set(words(name))
        plainness = 0 if said <= _PLAIN_TIME else 1 if said & (_EVENT | START | END) else 2 if "created" in said else 3
        clocked = table.sample(name).str.contains(r"[1-9]\d?:\d\d|:0?[1-9]").any()  # workbooks put dates at 00:00
        only_date = not clocked and not said & (MOMENT | {"at", "t", "hour"})
        return 100 * only_date + 10 * plainness + 2 * is_clock(table, name) + (not said & {"utc", "gmt"})

    if len(given) > 1:
        return given
    name = given[0] if given else _best(candidates, rank, "the time", option)
    if name is None:
        return []
    dates = [other for other in dates if other != name and (DATE & set(words(other)) or other == dates[-2:][0])]
    dates = [other for other in dates if not is_clock(table, other) or _is_serial(table, other)]
    if is_clock(table, name) and dates:
        date = _best(dates, lambda other: int(_side(other) != _side(name)), "the date", option)
        return [date or dates[0], name]
    if is_clock(table, name) and table.sample(name).str.contains(":").any():
        raise Refusal(f"the column {name!r} has times of day but no dates. Pass {option} DATE_COLUMN+{name}.")
    clocks = [other for other in candidates if other != name and MOMENT & set(words(other)) and is_clock(table, other)]
    return [name, *clocks] if len(clocks) == 1 and rank(name) >= 100 else [name]


def _is_serial(table: Table, name: str) -> bool:
    return bool(table.sample(name).str.contains(r"^[2-5]\d{4}$").all())


def find_positions(
    table: Table, options: ReadOptions, place_names: Iterable[str] = ()
) -> tuple[Position, Position | None]:
    """Where a record is and, in a trip table, where it ends."""
    start, end = (_given_position(table, options, prefix) for prefix in ("", "end_"))
    for found in (
        _coded(table, set(map(words, place_names))) if options.places is not None else [],
        _paired(table, LAT, LON),
        _shaped(table),
        _paired(table, {"y", "northing"}, {"x", "easting"}),
        _gridded(table),
    ):
        sides = {side: [p for p in found if _side(p.columns[0], LAT | LON) == side] for side in ("start", "end", None)}
        if sides["start"] and sides["end"] and start in (None, *sides["start"]):
            return start or _one(sides["start"]), end or _one(sides["end"])
        if found and start is None:
            plain = sides[None] or found
            start = _one(plain)
            end = end or (_one(sides["end"]) if sides[None] and sides["end"] else None)
            break
    if start is None:
        raise Refusal(
            f"no columns are named like coordinates. Pass --lat and --lon from: {listing(table)}; "
            "or --places FILE if places are given as codes."
        )
    if start.kind == "geometry" and end is None and is_line(table, start.columns[0]):
        end = Position("last vertex", start.columns)
    return start, end


def _given_position(table: Table, options: ReadOptions, prefix: str) -> Position | None:
    lat, lon, place = (_given(table, options, prefix + role) for role in ("lat", "lon", "place"))
    if place:
        kind = "code" if options.places is not None else code_kind(table, place[0], named=True)
        if kind is None:
            raise Refusal(f"the column {place[0]!r} holds codes. Pass --places FILE with their coordinates.")
        return Position(kind, place)
    if not lat and not lon:
        return None
    for axis, known in ((lat, LAT | {"y"}), (lon, LON | {"x"})):
        matching = [name for name in table.names if known & set(words(name)) and name not in lat + lon]
        if not axis and len(matching) != 1:
            raise Refusal(f"only one coordinate is named. Pass both --{prefix}lat and --{prefix}lon.".replace("_", "-"))
        axis[:] = axis or matching
    return Position("degrees", [lat[0], lon[0]])


def _one(positions: list[Position]) -> Position:
    def rank(name: str) -> int:
        return int(bool(set(words(name)) - LAT - GEOMETRY - _UNITS - START - END - {"location", "position", "id"}))

    firsts = [position.columns[0] for position in positions]
    option = "--lat COLUMN --lon" if positions[0].kind == "degrees" else "--place"
    return positions[firsts.index(_best(firsts, rank, "the place", option) or firsts[0])]


def _paired(table: Table, lat_words: Iterable[str], lon_words: Iterable[str]) -> list[Position]:
    def stems(axis: set[str], other: set[str]) -> list[tuple[str, tuple[str, ...]]]:
        named = [name for name in table.names if axis & set(words(name)) and not other & set(words(name))]
        return [
            (name, tuple(w for w in words(re.sub(r" \(\d+\)$", "", name)) if w not in axis | _UNITS)) for name in named
        ]

    lats, lons = stems(set(lat_words), set(lon_words)), stems(set(lon_words), set(lat_words))
    pairs = [Position("degrees", [lat, lon]) for lat, stem in lats for lon, other in lons if stem == other]
    if len({pair.columns[1] for pair in pairs}) > len({pair.columns[0] for pair in pairs}):
        raise Refusal(f"several of its columns could be the longitude: {listing(table)}. Pass --lat and --lon.")
    return pairs


def _shaped(table: Table) -> list[Position]:
    hints = GEOMETRY | LAT | {"location", "position", "shape", "geog", "origin", "destination"}
    kinds = {name: code_kind(table, name) for name in table.names if hints & set(words(name))}
    return [Position(kind, [name]) for name, kind in kinds.items() if kind in ("wkt", "geometry", "pair")]


def _gridded(table: Table) -> list[Position]:
    kinds = {name: code_kind(table, name) for name in table.names if not table.schema[name].is_nested()}
    return [Position(kind, [name]) for name, kind in kinds.items() if kind in ("h3", "geohash")]


def _coded(table: Table, place_names: set[tuple[str, ...]]) -> list[Position]:
    def is_code(name: str) -> bool:
        said = set(words(name))
        if said & (LAT | LON | MOMENT | {"sequence", "type", "at"}):
            return False
        shared = words(name) in place_names and not said <= {"id", "name"} and not said & vocabulary.PERSON
        return shared or bool(said & PLACE) or said in ({"origin"}, {"destination"}, {"from"}, {"to"})

    codes = [name for name in table.names if is_code(name)]
    same = [name for name in codes if words(name) in place_names]
    numbered = [name for name in same or codes if "name" not in words(name)]
    return [Position("code", [name]) for name in numbered or same or codes]
