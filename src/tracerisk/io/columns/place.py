"""The columns that could say where."""

import re

import polars as pl

from tracerisk.errors import Refusal
from tracerisk.io.columns.choosing import given_columns, open_columns
from tracerisk.io.columns.names import GEOMETRY, LAT, LON, MOMENT, PERSON, PLACE, word_set, words
from tracerisk.io.formats.table import Table, mostly
from tracerisk.io.options import ReadOptions
from tracerisk.io.values.positions import NEGATIVE, PAIR, POINT, POSITIVE, Position

UNIT_WORDS = NEGATIVE | POSITIVE | word_set("e7 e6 deg degree degrees dd wgs84 wgs 84 decimal gps coord m")
"""They do not tell one set of coordinates from another."""
DECIMAL_DEGREES = r"^-?\d{1,3}[.,]\d{3,}$"
_SHAPE_WORDS = GEOMETRY | LAT | {"location", "position", "shape", "geog", "origin", "destination"}


def coordinate_sets(table: Table, options: ReadOptions) -> list[list[Position]]:
    """In families, of which the first that has any is likeliest to hold the records' places."""
    names = open_columns(table, options)
    degrees = _paired(names, LAT, LON)
    shaped = [found for name in names if _SHAPE_WORDS & set(words(name)) and (found := _shape_in(table, name))]
    planar = _paired(names, frozenset({"y", "northing"}), frozenset({"x", "easting"}))
    cells = [Position(kind, [name]) for name in names if (kind := _cell_kind(table, name, named=False))]
    is_projected = options.crs and not options.shared and options.crs.upper() != "EPSG:4326"
    families = [planar, degrees, shaped, cells] if is_projected else [degrees, shaped, planar, cells]
    return [family for family in families if family]


def named_like_codes(table: Table, options: ReadOptions, place_names: set[tuple[str, ...]]) -> list[str]:
    def is_code(name: str) -> bool:
        said = set(words(name))
        if said & (LAT | LON | MOMENT | {"sequence", "type", "at", "count", "category"}):
            return False
        shared = words(name) in place_names and not said <= {"id", "name"} and not said & PERSON
        return shared or bool(said & PLACE) or said in ({"origin"}, {"destination"}, {"from"}, {"to"})

    return [name for name in open_columns(table, options) if is_code(name) and len(table.sample(name))]


def given_position(table: Table, options: ReadOptions, prefix: str) -> Position | None:
    """By `--lat`, `--lon` and `--place`, or with `prefix` those of a trip's end."""
    lat, lon, place = (given_columns(table, options, prefix + role) for role in ("lat", "lon", "place"))
    option = f"--{prefix}".replace("_", "-")
    if len(lat + lon) == 1 and table.mostly((lat + lon)[0], PAIR):
        return Position("lat lon" if lat else "lon lat", lat + lon)
    if place:
        return _given_place(table, place[0], options, option)
    if not lat and not lon:
        return None
    for axis, known in ((lat, LAT | {"y"}), (lon, LON | {"x"})):
        matching = [name for name in table.names if known & set(words(name)) and name not in lat + lon]
        if not axis and len(matching) != 1:
            raise Refusal(f"only one coordinate is named. Pass both {option}lat and {option}lon.")
        axis[:] = axis or matching
    return Position("degrees", [lat[0], lon[0]])


def _given_place(table: Table, name: str, options: ReadOptions, option: str) -> Position:
    if shape := _shape_in(table, name):
        return shape
    if table.schema[name].is_nested() or table.mostly(name, r"^[\[(]\s*[\[(]\s*-?\d"):
        raise Refusal(
            f"the column {name!r} holds lists of points, and does not say which comes first, latitude or longitude. "
            "Write them as LINESTRING (lon lat, ...), or split them into a row per point."
        )
    if table.mostly(name, PAIR) and table.mostly(name, r"\.\d\d.*\.\d\d"):
        raise Refusal(
            f"the column {name!r} holds two numbers, and does not say which comes first. Pass {option}lat {name!r} "
            f"if latitude does or {option}lon {name!r} if longitude does, or split it into two columns."
        )
    if options.places is not None:
        return Position("code", [name])
    return Position(_cell_kind(table, name, named=True) or "bare code", [name])


def _paired(names: list[str], lat_words: frozenset[str], lon_words: frozenset[str]) -> list[Position]:
    def stems(axis: frozenset[str], other: frozenset[str]) -> dict[str, tuple[str, ...]]:
        # `lat2` has its number glued on, and a repeated name has gained one in brackets.
        said = {name: words(re.sub(r"(?<=[a-zA-Z]{3})(?=\d$)| \(\d+\)$", " ", name)) for name in names}
        own = {name: parts for name, parts in said.items() if axis & set(parts) and not other & set(parts)}
        return {name: tuple(word for word in parts if word not in axis | UNIT_WORDS) for name, parts in own.items()}

    lats = stems(lat_words, lon_words)
    lons = stems(lon_words, lat_words)
    pairs = []
    for stem in dict.fromkeys(lats.values()):
        own_lats, own_lons = ([name for name in axis if axis[name] == stem] for axis in (lats, lons))
        if len(own_lats) == len(own_lons):
            pairs += [[lat, lon] for lat, lon in zip(own_lats, own_lons, strict=True)]
        else:
            pairs += [[lat, lon] for lat in own_lats for lon in own_lons]
    return [Position("degrees", pair) for pair in pairs]


def _shape_in(table: Table, name: str) -> Position | None:
    if table.schema[name] == pl.Binary:
        return Position("geometry", [name])
    if table.mostly(name, POINT):
        return Position("wkt", [name])
    if table.mostly(name, r"(?i)^((SRID=\d+;)?(MULTI)?(POINT|LINESTRING|POLYGON)|0[01][0-9a-f]{40,}$)"):
        return Position("geometry", [name])
    if not table.mostly(name, PAIR):
        return None
    # Two numbers in one cell say nothing of their order, unless the column's name does or one is beyond 90.
    axes = ["lat" if word in LAT else "lon" for word in words(name) if word in LAT | LON]
    if len(set(axes)) == 2:
        return Position(" ".join(dict.fromkeys(axes)), [name])
    numbers = table.sample(name).str.extract_groups(PAIR).struct.unnest().cast(pl.Float64, strict=False)
    beyond = [2 * (column.abs() > 90).sum() > len(column) for column in numbers]
    return Position("lon lat" if beyond[0] else "lat lon", [name]) if sum(beyond) == 1 else None


def _cell_kind(table: Table, name: str, *, named: bool) -> str | None:
    """`named` means that the user pointed at the column."""
    if re.search(r"geo.?hash|^gh\d*$", name, re.IGNORECASE) and table.mostly(name, r"(?i)^[0-9b-hjkmnp-z]{1,12}$"):
        return "geohash"
    may_be_h3 = named or re.search("h3|hex|cell", name, re.IGNORECASE)
    return "h3" if may_be_h3 and mostly(table.sample(name), r"^(8[0-9a-fA-F]{14}|[56]\d{17})$") else None
