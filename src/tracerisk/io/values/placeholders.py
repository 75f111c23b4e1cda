"""The times that programs write where they have none."""

from datetime import datetime

import polars as pl

from tracerisk.io.values.numeric_times import SECOND

ZERO_DAYS = (
    "1601-01-01",
    "1753-01-01",
    "1899-12-30",
    "1899-12-31",
    "1900-01-01",
    "1904-01-01",
    "1980-01-06",
    "1989-12-31",
)
"""Of Windows, SQL Server, spreadsheets, GPS and Garmin."""
NO_YEAR = r"^(0000|0001|9999)[-/.]|^\d\d?[-/.]\d\d?[-/.](0000|0001|9999)\b"
"""Dates that stand for none, and lie beyond what is read as a time."""
_UNIX_ZERO_S = range(-12 * 3_600, 14 * 3_600 + 1, 900)
"""As it shows on the clock of every zone."""
_SECONDS = [*_UNIX_ZERO_S, -1, *(round(datetime.fromisoformat(f"{day}T00:00Z").timestamp()) for day in ZERO_DAYS)]
LATEST_US = max(_SECONDS) * SECOND


def is_placeholder(us: pl.Expr) -> pl.Expr:
    return us.is_in([seconds * SECOND for seconds in _SECONDS])
