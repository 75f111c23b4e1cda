"""Columns that say where become latitude and longitude."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from tracerisk.compute.kernels import Array
from tracerisk.errors import optional
from tracerisk.io.columns.names import words
from tracerisk.io.formats.table import MISSING, Table

LOOKED_UP = ("code", "bare code", "h3", "geohash")
PAIRS = ("lat lon", "lon lat")
PAIR = r"^(?:geo:)?[\[(]?\s*(-?[\d.]+)°?\s*[,; ]\s*(-?[\d.]+)°?\s*[\])]?$"
POINT = r"(?i)^(?:SRID=\d+;)?\s*POINT\s*Z?M?\s*\(\s*([^\s)]+)\s+([^\s)]+)[-\d.\s]*\)$"
NEGATIVE = frozenset({"s", "south", "w", "west"})
POSITIVE = frozenset({"n", "north", "e", "east"})
_SEXAGESIMAL = re.compile(
    r"([nsew])? ?([+-])?([\d.]+)(?:[°d: ] *(?:([\d.]+)['\u2032: ]? *(?:([\d.]+)(?:\"|\u2032\u2032|'')?)?)?)? *([nsew])?"
)


@dataclass(frozen=True)
class Position:
    kind: str
    """degrees, wkt, geometry, last vertex, or one of `PAIRS` or `LOOKED_UP`. A bare code has no coordinates."""
    columns: list[str]
    code_column: str | None = None
    """For a code: the column of the table of places that it is looked up in."""


def is_line(table: Table, name: str) -> bool:
    shapes = shapes_of(table.head.select(table.column(name)).to_series().drop_nulls().head(100))
    kinds = [shape.geom_type for shape in shapes if shape is not None]
    return "Point" not in kinds and not {"LineString", "MultiPoint", "MultiLineString"}.isdisjoint(kinds)


def position_fields(table: Table, position: Position, qualifiers: Mapping[str, str]) -> dict[str, pl.Expr]:
    """`lat` and `lon`, null where blank and NaN where unreadable; or the `code` to look up."""
    name = position.columns[0]
    if position.kind in LOOKED_UP:
        return {"code": table.text(name)}
    if position.kind == "degrees":
        lat, lon = (_signed(table, column, qualifiers.get(column)) for column in position.columns)
        return {"lat": lat, "lon": lon}
    if position.kind in ("wkt", *PAIRS):
        text = table.text(name)
        numbers = text.str.extract_groups(POINT if position.kind == "wkt" else PAIR).struct
        unread = pl.when(~text.str.to_lowercase().is_in(MISSING)).then(np.nan)
        axes = ("lat", "lon") if position.kind == "lat lon" else ("lon", "lat")
        return {axis: numbers[n].cast(pl.Float64, strict=False).fill_null(unread) for n, axis in enumerate(axes)}
    vertex = -1 if position.kind == "last vertex" else 0
    both = pl.Struct({"lat": pl.Float64, "lon": pl.Float64})
    point = table.column(name).map_batches(lambda shapes: _vertices(shapes, vertex), both, is_elementwise=True)
    return {axis: point.struct.field(axis) for axis in ("lat", "lon")}


def _signed(table: Table, name: str, hemisphere: str | None) -> pl.Expr:
    """South and west can stand in a column of their own, or in the name, as in `Longitude (W)`."""
    if table.schema[name] == pl.Float32:  # by way of text, so that 52.51 does not become 52.5099983
        number = table.column(name).fill_nan(None).cast(pl.String).cast(pl.Float64)
    elif table.schema[name].is_numeric():
        number = table.column(name).cast(pl.Float64).fill_nan(None)
    else:
        number = table.column(name).cast(pl.String).map_batches(_numbers, pl.Float64, is_elementwise=True)
    if hemisphere:
        side = table.text(hemisphere).str.to_lowercase()
        unread = pl.when(number.is_not_null()).then(np.nan)
        return (
            pl.when(side.is_in(NEGATIVE)).then(-number.abs()).when(side.is_in(POSITIVE)).then(number).otherwise(unread)
        )
    last = set(words(name)[-1:])
    return -number.abs() if last & NEGATIVE and not POSITIVE & set(words(name)) else number


def _numbers(texts: pl.Series) -> pl.Series:
    """Plain numbers cost one cast; each rarer spelling is tried only on what is left."""
    numbers = texts.cast(pl.Float64, strict=False).fill_nan(None)
    if numbers.null_count() > texts.null_count():
        texts = texts.str.strip_chars()
        numbers = texts.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).fill_nan(None)
        left = (numbers.is_null() & texts.is_not_null()).arg_true()
        distinct = texts.gather(left).unique()
        values = pl.Series([_written_by_hand(text) for text in distinct], dtype=pl.Float64)
        if len(left):
            numbers = numbers.scatter(left, texts.gather(left).replace_strict(distinct, values))
    return numbers


def _written_by_hand(text: str) -> float | None:
    text = unicodedata.normalize("NFKC", text[:60].replace("º", "°")).lower().replace("\u2212", "-").lstrip("'")
    if text in MISSING:
        return None
    if grouped := re.fullmatch(r"(-?\d{1,3}(?:([,.' ])\d{3})+)(?!\2)[.,](\d+)", text):
        text = f"{grouped[1].replace(grouped[2], '')}.{grouped[3]}"
    if not (found := _SEXAGESIMAL.fullmatch(text.replace(",", "."))):
        return np.nan
    try:
        whole, minutes, seconds = (float(part or 0) for part in found.group(3, 4, 5))
    except ValueError:
        return np.nan
    if max(minutes, seconds) >= 60 or (found[4] and whole % 1) or (found[1] and found[6]):
        return np.nan
    degrees = whole + minutes / 60 + seconds / 3_600
    return -degrees if found[2] == "-" or (found[1] or found[6]) in ("s", "w") else degrees


def shapes_of(column: pl.Series) -> Array:
    shapely = optional("shapely", "gis", "Reading geometries")
    values = np.array(column.to_list(), object)
    is_text = column.dtype == pl.String and column.str.contains("(", literal=True).any()
    shapes: Array = (shapely.from_wkt if is_text else shapely.from_wkb)(values, on_invalid="ignore")
    return shapes


def _vertices(column: pl.Series, vertex: int) -> pl.Series:
    """The first or last vertex of each point or line, and the centre of each area."""
    shapely = optional("shapely", "gis", "Reading geometries")
    shapes = shapes_of(column)
    areas = shapely.get_dimensions(shapes) == 2
    shapes[areas] = shapely.centroid(shapes[areas])
    counts = shapely.get_num_coordinates(shapes)
    xy = np.vstack([shapely.get_coordinates(shapes), [np.nan, np.nan]])
    xy = xy[np.where(counts > 0, counts.cumsum() - (1 if vertex else counts), -1)]
    return pl.DataFrame({"lat": xy[:, 1], "lon": xy[:, 0]}, nan_to_null=True).to_struct()
