"""Parquet, GeoParquet and Feather."""

import io
import json
import os
from pathlib import Path

import polars as pl

from tracerisk.io.formats import limits
from tracerisk.io.formats.files import File, size_of
from tracerisk.io.formats.table import Table, unnested
from tracerisk.io.options import ReadOptions

LEAST_ROW_BYTES = 20
"""What a row takes in memory at the least, however well it was packed."""

# Arrow allows an offset such as +05:30 as a column's zone. Polars opens such a file only with this set.
os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")


def read_parquet(file: File, options: ReadOptions) -> Table:
    content = file.content()
    rows = pl.scan_parquet(content, glob=False, hive_partitioning=False)
    metadata = pl.read_parquet_metadata(io.BytesIO(content) if isinstance(content, bytes) else content)
    geo = json.loads(metadata.get("geo", "{}"))
    geometry = geo.get("primary_column")
    crs = geo.get("columns", {}).get(geometry, {}).get("crs")
    return _table(rows, content, {geometry: json.dumps(crs)} if crs else {})


def read_feather(file: File, options: ReadOptions) -> Table:
    content = file.content()
    return _table(pl.scan_ipc(content, glob=False, hive_partitioning=False), content, {})


def _table(rows: pl.LazyFrame, content: Path | bytes, crs: dict[str, str]) -> Table:
    count = rows.select(pl.len()).collect().item()
    limits.check(count, limits.ROWS, "rows", "Split it by person.")
    packed = size_of(content)
    limits.check_unpacked(count * LEAST_ROW_BYTES, packed)
    rows = unnested(rows)
    in_utc = [
        pl.nth(n).cast(pl.Int64).cast(pl.Datetime(kind.time_unit, "UTC"))
        for n, kind in enumerate(rows.collect_schema().dtypes())
        if isinstance(kind, pl.Datetime) and kind.time_zone
    ]
    return Table(rows.with_columns(in_utc), crs=crs, size=count)
