"""Which columns say where."""

import re
from collections.abc import Iterable

from tracerisk.errors import Refusal
from tracerisk.io.columns import names as vocabulary
from tracerisk.io.columns.choosing import best_name, given_columns, listing, side_of
from tracerisk.io.columns.names import END, GEOMETRY, LAT, LON, MOMENT, PLACE, START, words
from tracerisk.io.formats.table import Table
from tracerisk.io.options import ReadOptions
from tracerisk.io.values.positions import Position, code_kind, is_line

_UNITS = {"e7", "e6", "deg", "degree", "degrees", "dd", "wgs84", "wgs", "84", "decimal", "n", "e", "gps", "coord", "m"}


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
        sides = {
            side: [p for p in found if side_of(p.columns[0], LAT | LON) == side] for side in ("start", "end", None)
        }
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
    lat, lon, place = (given_columns(table, options, prefix + role) for role in ("lat", "lon", "place"))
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
    return positions[firsts.index(best_name(firsts, rank, "the place", option) or firsts[0])]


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
