"""A date and a time of day in separate columns become one text."""

import polars as pl

from tracerisk.errors import Refusal
from tracerisk.io.columns.names import HOUR, words
from tracerisk.io.formats.table import Table
from tracerisk.io.values.numeric_times import LEAST_TO_SHOW_PACKING, SPREADSHEET_EPOCH_DAYS

MIDNIGHT = r"(?i)[T ](0?0:00(:00)?(\.0+)?|12:00(:00)? ?AM)(Z| UTC|[+-]00(:?00)?)?$"
"""What workbooks and databases put after a bare date."""
_SHARE_OF_DAY = r"^(0|0[.,]\d{3,}|0[.,](5|25|75))$"
HALF_DAY = r"(?i)^[ap]\.? ?m\.?$"


def joined_text(table: Table, names: list[str]) -> pl.Expr:
    if len(names) > 2:  # year, month, day, and perhaps hour, minute, second
        parts = [table.text(name).str.zfill(2) for name in names] + [pl.lit("00")] * (6 - len(names))
        return pl.format("{}-{}-{} {}:{}:{}", *parts)
    day, clock = names
    date = table.text(day).str.replace(MIDNIGHT, "")
    if table.mostly(day, r"^\d{6}$"):  # with dashes, the year may come first or last
        date = date.str.replace(r"^(\d\d)(\d\d)(\d\d)$", "$1-$2-$3")
    elif table.mostly(day, r"^\d{5}$"):
        date = (date.cast(pl.Int32, strict=False) - SPREADSHEET_EPOCH_DAYS).cast(pl.Date).cast(pl.String)
    return pl.concat_str(date, _clock_text(table, clock), separator=" ")


def _clock_text(table: Table, name: str) -> pl.Expr:
    text = table.text(name)
    if table.schema[name] == pl.Duration:
        seconds = table.column(name).dt.total_seconds()
    elif HOUR & set(words(name)) and table.sample(name).str.contains(r"^([01]?\d|2[0-8])$").all():
        seconds = text.cast(pl.Int64, strict=False) * 3_600
    elif table.mostly(name, _SHARE_OF_DAY) and not table.sample(name).str.contains(r"^\d+$").all():
        seconds = (text.str.replace(",", ".").cast(pl.Float64, strict=False) * 86_400).round().cast(int, strict=False)
    elif table.mostly(name, r"^\d+$"):
        return _unpacked(text, table.sample(name), name)
    else:
        # Workbooks put a bare time on their day zero, and 25:10 on the day after.
        text = text.str.replace(r"^(1899-12-3[01]|1904-01-01) ", "")
        return text.str.replace_many([f"1900-01-01 {h:02}" for h in range(24)], [str(h + 24) for h in range(24)])
    parts = (seconds // 3_600, seconds // 60 % 60, seconds % 60)
    return pl.format("{}:{}:{}", *(part.cast(pl.String).str.zfill(2) for part in parts))


def _unpacked(text: pl.Expr, sample: pl.Series, name: str) -> pl.Expr:
    """1405 and 140500, if the values show that they are no count of minutes or seconds."""
    width = max(map(len, sample))
    digits = 4 if width <= 4 else 6
    is_clock = sample.str.zfill(digits).str.contains(r"^[0-2]\d([0-5]\d){1,2}$").all()
    is_padded = sample.str.len_chars().min() == digits and sample.str.starts_with("0").any()
    if not is_clock or not (is_padded or (width > 2 and sample.n_unique() >= LEAST_TO_SHOW_PACKING)):
        raise Refusal(
            f"the column {name!r} holds numbers that could be seconds, hours or slots. Write them as 06:30:00, or "
            f"name another column with --time, or pass --ignore {name!r} to use the dates alone."
        )
    return text.str.zfill(digits).str.replace(r"^(\d\d)(\d\d)(\d\d)?$", "$1:$2:$3").str.strip_suffix(":")
