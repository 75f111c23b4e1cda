"""Polars, pandas and GeoPandas frames, and those of scikit-mobility, trackintel and MovingPandas."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from tracerisk.errors import Refusal
from tracerisk.io.columns.names import distinct
from tracerisk.io.formats.table import FILE_PERSON, Table, unnested


def read_frame(frame: Any) -> Table:
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return Table(unnested(frame.lazy()), size=len(frame) if isinstance(frame, pl.DataFrame) else 0)
    if hasattr(frame, "to_point_gdf"):  # MovingPandas keeps its id column's name apart from the frame
        points = frame.to_point_gdf()
        name = frame.get_traj_id_col()
        table = read_frame(points)
        return Table(table.rows.with_columns(table.text(name).alias(FILE_PERSON)), table.crs)
    if not hasattr(frame, "iloc") or not hasattr(frame, "columns"):
        raise Refusal(f"a {type(frame).__name__} cannot be read. Pass a path, or a pandas or Polars data frame.")
    columns = dict(zip(distinct([str(name) for name in frame.columns]), (c for _, c in frame.items()), strict=True))
    for level, name in enumerate(frame.index.names):
        values = frame.index.get_level_values(level)
        if name is not None or values.dtype.kind == "M":
            columns.setdefault("time" if name is None else str(name), values.to_series())
    shapes = {name: column.array for name, column in columns.items() if column.dtype.name == "geometry"}
    crs = {name: array.crs.to_wkt() for name, array in shapes.items() if array.crs}
    series = {}
    as_text = {}
    for name, column in columns.items():
        series[name] = _typed(column)
        if series[name] is None:
            series[name], as_text[name] = _as_text(column)
    return Table(pl.LazyFrame(series), crs=crs, size=len(frame), as_text=as_text)


def _typed(column: Any) -> pl.Series | None:
    """Column by column, because `polars.from_pandas` needs PyArrow and stops at mixed types."""
    if column.dtype.name == "geometry":
        return pl.Series(column.to_wkb().tolist(), dtype=pl.Binary)
    if getattr(column.dtype, "tz", None) is not None:
        return pl.Series(column.dt.tz_convert(None).to_numpy("datetime64[us]")).dt.replace_time_zone("UTC")
    if column.dtype.kind in "Mm" and not column.dtype.name.startswith(("timestamp", "date32")):
        return pl.Series(column.to_numpy(f"{column.dtype.kind}8[us]"))
    if column.dtype.kind == "f":
        return pl.Series(column.to_numpy(float, na_value=float("nan")), nan_to_null=True)
    if column.dtype.kind in "iu" and not column.hasnans:
        return pl.Series(column.to_numpy(f"{column.dtype.kind}8"))
    return None


def _as_text(column: Any) -> tuple[pl.Series, Sequence[object]]:
    """Also gives the distinct values."""
    try:
        codes, values = column.factorize()
    except TypeError:  # lists and dictionaries
        codes, values = column.astype(str).factorize()
    return pl.Series([*map(str, values), None], dtype=pl.String).gather(codes), values
