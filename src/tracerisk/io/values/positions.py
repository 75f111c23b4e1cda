"""Columns that say where become latitude and longitude."""

import re
import unicodedata
from dataclasses import dataclass

import numpy as np
import polars as pl

from tracerisk.compute.kernels import Array
from tracerisk.errors import Refusal, optional
from tracerisk.io.columns.names import LAT, LON, words
from tracerisk.io.formats.table import Table

MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "nil", "nat", "-", "\\n", "<na>", "point empty")
"""How programs write a blank. In an id column these are ids like any other."""
LOOKED_UP = ("code", "h3", "geohash")
_POINT = r"(?i)^(?:SRID=\d+;)?\s*POINT\s*Z?M?\s*\(\s*([^\s)]+)\s+([^\s)]+)"
_PAIR = r"^[\[(]?\s*(-?[\d.]+)°?\s*[,; ]\s*(-?[\d.]+)°?\s*[\])]?$"
_SEXAGESIMAL = re.compile(
    r"([nsew])? ?([+-])?([\d.]+)(?:[°d: ] *(?:([\d.]+)['\u2032: ]? *(?:([\d.]+)(?:\"|\u2032\u2032|'')?)?)?)? *([nsew])?"
)


@dataclass(frozen=True)
class Position:
    kind: str
    """degrees, wkt, pair, geometry, last vertex, or one of `LOOKED_UP`."""
    columns: list[str]


def code_kind(table: Table, name: str, *, named: bool = False) -> str | None:
    """What one column holds, if it can say where by itself. `named` means that the user pointed at it."""
    said = words(name)
    if table.schema[name] == pl.Binary:
        return "geometry"
    if table.schema[name].is_nested() or not len(sample := table.sample(name)):
        return None
    patterns = {
        "wkt": _POINT,
        "geometry": r"(?i)^((SRID=\d+;)?(MULTI)?(POINT|LINESTRING|POLYGON)|0[01][0-9a-f]{40,}$)",
        # Two numbers in one cell say nothing of their order unless the column's name does.
        "pair": _PAIR if LAT & set(said) and LON & set(said) else None,
        "h3": r"^(8[0-9a-fA-F]{14}|[56]\d{17})$" if named or re.search("h3|hex|cell", name, re.IGNORECASE) else None,
        "geohash": r"(?i)^[0-9b-hjkmnp-z]{1,12}$" if re.search(r"geo.?hash|^gh\d*$", name, re.IGNORECASE) else None,
    }
    return next((k for k, p in patterns.items() if p and 2 * sample.str.contains(p).sum() > len(sample)), None)


def is_line(table: Table, name: str) -> bool:
    shapes = _shapes(table.head.select(table.column(name)).to_series().drop_nulls().head(20))
    return any(
        shape is not None and shape.geom_type in ("LineString", "MultiPoint", "MultiLineString") for shape in shapes
    )


def position_fields(table: Table, position: Position) -> dict[str, pl.Expr]:
    """`lat` and `lon`, null where blank and NaN where unreadable; or the `code` to look up."""
    name = position.columns[0]
    if position.kind in LOOKED_UP:
        return {position.kind: table.text(name)}
    if position.kind == "degrees":
        return {axis: _degrees(table, column) for axis, column in zip(("lat", "lon"), position.columns, strict=True)}
    if position.kind in ("wkt", "pair"):
        text = table.text(name)
        lat_first = position.kind == "pair" and next(word for word in words(name) if word in LAT | LON) in LAT
        numbers = text.str.extract_groups(_POINT if position.kind == "wkt" else _PAIR).struct
        unread = pl.when(~text.str.to_lowercase().is_in(MISSING)).then(np.nan)
        axes = ("lat", "lon") if lat_first else ("lon", "lat")
        return {axis: numbers[n].cast(pl.Float64, strict=False).fill_null(unread) for n, axis in enumerate(axes)}
    vertex = -1 if position.kind == "last vertex" else 0
    both = pl.Struct({"lat": pl.Float64, "lon": pl.Float64})
    point = table.column(name).map_batches(lambda shapes: _vertices(shapes, vertex), both, is_elementwise=True)
    return {axis: point.struct.field(axis) for axis in ("lat", "lon")}


def _degrees(table: Table, name: str) -> pl.Expr:
    if table.schema[name] == pl.Float32:  # by way of text, so that 52.51 does not become 52.5099983
        number = table.column(name).fill_nan(None).cast(pl.String).cast(pl.Float64)
    elif table.schema[name].is_numeric():
        number = table.column(name).cast(pl.Float64).fill_nan(None)
    else:
        number = table.column(name).cast(pl.String).map_batches(_numbers, pl.Float64, is_elementwise=True)
    scale = next((10.0 ** int(word[1]) for word in words(name) if word in ("e6", "e7")), None)
    # Polars would multiply by the reciprocal, which is not exact.
    return (
        number.map_batches(lambda n: pl.Series(n.to_numpy() / scale).set(n.is_null(), None), pl.Float64)
        if scale
        else number
    )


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
        degrees = sum(float(part or 0) / 60**n for n, part in enumerate(found.group(3, 4, 5)))
    except ValueError:
        return np.nan
    return -degrees if found[2] == "-" or (found[1] or found[6]) in ("s", "w") else degrees


def _shapes(column: pl.Series) -> Array:
    shapely = optional("shapely", "gis", "Reading geometries")
    values = np.array(column.to_list(), object)
    is_text = column.dtype == pl.String and column.str.contains("(", literal=True).any()
    shapes: Array = (shapely.from_wkt if is_text else shapely.from_wkb)(values, on_invalid="ignore")
    return shapes


def _vertices(column: pl.Series, vertex: int) -> pl.Series:
    """The first or last vertex of each point or line, and the centre of each area."""
    shapely = optional("shapely", "gis", "Reading geometries")
    shapes = _shapes(column)
    areas = shapely.get_dimensions(shapes) == 2
    shapes[areas] = shapely.centroid(shapes[areas])
    counts = shapely.get_num_coordinates(shapes)
    xy = np.vstack([shapely.get_coordinates(shapes), [np.nan, np.nan]])
    xy = xy[np.where(counts > 0, counts.cumsum() - (1 if vertex else counts), -1)]
    return pl.DataFrame({"lat": xy[:, 1], "lon": xy[:, 0]}, nan_to_null=True).to_struct()


def to_wgs84(y: Array, x: Array, crs: str) -> tuple[Array, Array]:
    if crs.upper().endswith(("EPSG:4326", "EPSG::4326", "CRS84")):
        return y, x
    pyproj = optional("pyproj", "gis", "Converting coordinates")
    pyproj.network.set_network_enabled(False)
    try:
        lon, lat = pyproj.Transformer.from_crs(crs, "EPSG:4326", always_xy=True).transform(
            x.tolist() if len(x) == 1 else x, y.tolist() if len(y) == 1 else y
        )
    except pyproj.exceptions.ProjError as error:
        raise Refusal(f"{crs[:60]!r} is no known coordinate system. Pass --crs a code such as EPSG:32633.") from error
    return np.asarray(lat), np.asarray(lon)


def in_degrees(points: pl.DataFrame, own_crs: str | None, given_crs: str | None, shared: bool) -> pl.DataFrame:
    """`lat` and `lon` in WGS 84. A fault that the whole column shares is refused here, with its remedy."""
    tolerated = (len(points) - points["lat"].null_count()) / 10
    beyond = (pl.col(axis).abs().is_between(most, float("inf"), "right") for axis, most in (("lat", 90), ("lon", 180)))
    off_earth = points.lazy().select(pl.any_horizontal(beyond).sum()).collect(engine="streaming").item()
    crs = own_crs or (None if shared and off_earth <= tolerated else given_crs)
    if not crs and off_earth <= tolerated:
        return points
    y = points["lat"].to_numpy()
    x = points["lon"].to_numpy()
    if crs:
        lat, lon = to_wgs84(y, x, crs)
        unset = (y == 0) & (x == 0)
        lat, lon = np.where(unset, 0, lat), np.where(unset, 0, lon)
    elif np.count_nonzero((np.abs(y) > 90) | (x < 0) | (x > 360)) <= tolerated:
        lat = y
        lon = np.where((x > 180) & (x <= 360), (x - 360).round(12), x)
    elif np.count_nonzero((np.abs(x) > 90) | (np.abs(y) > 360)) <= tolerated:
        raise Refusal(
            "latitudes lie beyond 90°, so the two coordinates seem to be swapped. "
            "Name them the other way round with --lat and --lon."
        )
    else:
        raise Refusal(
            "its coordinates are not degrees. If they are projected, pass --crs, such as --crs EPSG:32633; "
            "if they are degrees times ten million, end the columns' names in E7."
        )
    return points.with_columns(
        pl.when(pl.col(axis).is_not_null()).then(pl.Series(values)).alias(axis)
        for axis, values in (("lat", lat), ("lon", lon))
    )
