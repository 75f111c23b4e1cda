"""Parquet, and GeoParquet."""

import io
import json

import polars as pl

from tracerisk.io.formats import limits
from tracerisk.io.formats.files import File
from tracerisk.io.formats.table import Table, unnested
from tracerisk.io.options import ReadOptions

LEAST_ROW_BYTES = 20
"""What a row takes in memory at the least, however well it was packed."""


def read_parquet(file: File, options: ReadOptions) -> Table:
    content = file.content()
    rows = pl.scan_parquet(content, glob=False, hive_partitioning=False)
    count = rows.select(pl.len()).collect().item()
    limits.check(count, limits.ROWS, "rows", "Split it by person.")
    limits.check_unpacked(
        count * LEAST_ROW_BYTES, len(content) if isinstance(content, bytes) else content.stat().st_size
    )
    metadata = pl.read_parquet_metadata(io.BytesIO(content) if isinstance(content, bytes) else content)
    geo = json.loads(metadata.get("geo", "{}"))
    crs = geo.get("columns", {}).get(geo.get("primary_column"), {}).get("crs")
    return Table(unnested(rows), crs=json.dumps(crs) if crs else None, size=count)
