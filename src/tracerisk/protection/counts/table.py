"""The one form of a table of counts."""

from dataclasses import dataclass

import polars as pl

from tracerisk.compute.kernels import Array
from tracerisk.protection.counts.geography import Geography
from tracerisk.protection.counts.periods import Periods

COLUMNS = (
    "kind", "time", "lat", "lon", "end_lat", "end_lon", "people", "cell_m", "end_cell_m", "days", "hour", "hours",
    "records", "margin", "zone", "end_zone",
)  # fmt: skip
"""The last three stand only in private counts, and in counts by the user's zones."""


@dataclass(frozen=True)
class Rows:
    """Rows of one kind. `areas` and `levels` have an array for each end."""

    areas: list[Array]
    levels: list[Array]
    period: Array
    hour: Array
    hours: Array
    records: Array
    people: Array | None = None
    margin: Array | None = None


def counts_table(visits: Rows, flows: Rows, geography: Geography, periods: Periods) -> pl.DataFrame:
    """In an order that tells nothing."""
    parts = []
    for kind, rows in (("visit", visits), ("flow", flows)):
        part = periods.describe(rows.period, rows.hour, rows.hours).with_columns(
            kind=pl.lit(kind), records=rows.records, people=pl.lit(rows.people, pl.Int64)
        )
        for prefix, areas, levels in zip(("", "end_"), rows.areas, rows.levels, strict=False):
            part = part.hstack(geography.describe(areas, levels).select(pl.all().name.prefix(prefix)))
        parts.append(part if rows.margin is None else part.with_columns(margin=rows.margin))
    table = pl.concat(parts, how="diagonal")
    table = table.select(name for name in COLUMNS if name in table)
    return table.sort(table.columns)
