"""Time columns become microseconds since 1970, each value marked as an instant or a wall-clock time.

Typed, numeric and commonly spelt values are converted as the file streams by. Whatever is left keeps its text for
`parse_texts`, which sees the whole column at once and so can settle the order of day and month.
"""

import re

import polars as pl

from tracerisk.errors import Refusal
from tracerisk.io.columns.names import DATE, words
from tracerisk.io.formats.table import Table
from tracerisk.io.values.dates import read_spelling, settle_order

SECOND = 1_000_000
DAY = 86_400 * SECOND
EARLIEST, LATEST = -(2**55), 2**57
"""Roughly the years 830 and 6500: beyond them a value is no time at all."""
MOST_SPELLINGS = 500_000
"""Over a thousand years of days."""
SPREADSHEET_EPOCH_DAYS = 25_569
"""From a spreadsheet's day zero to 1970."""

_COMMON = re.compile(
    r"(\d{4}-\d\d-\d\d|\d\d?(?P<mark>[/.-])\d\d?[/.-]\d{4})(?P<gap>[T ])\d\d?:\d\d(?P<seconds>:\d\d)?"
    r"(?P<fraction>\.\d+)?((?P<utc>Z| UTC)|(?P<offset>[+-]\d\d(:?\d\d)?))?"
)
_NUMBER = r"^-?\d+([.,]\d+)?([eE][+-]?\d+)?$"
_COMPACT = (
    r"^((?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01]))"
    r"(?:[T _]?([0-2]\d)([0-5]\d)?([0-5]\d)?(\.\d+)?)?(Z|[+-].*)?$"
)
_CLOCK = r"(?:^|[Tt\s,_])(\d{1,2}):(\d\d)(?::(\d\d(?:[.,]\d+)?))?"
_CLOCK_ALONE = (
    r"(?i)^(?:1899-12-3[01] |1904-01-01 )?"
    r"(\d{1,2}[:.h]\d\d(?:[:.]\d\d(?:[.,]\d+)?)?\s*(?:[ap]\.?m\.?)?\s*(?:z|utc|[+-][\d:]+)?)$"
)
LEAST_UNIX_S = 3e8
"""In 1979. A smaller number is a duration or a count."""


def is_clock(table: Table, name: str) -> bool:
    """Whether the column holds times of day without a date."""
    if table.schema[name] in (pl.Time, pl.Duration):
        return True
    sample = table.sample(name)
    clock = sample.str.contains(_CLOCK_ALONE) | sample.str.contains(r"^(0|0[.,]\d+|\d{1,6})$")
    if DATE & set(words(name)):  # where 14.03.24 is a day
        clock &= ~sample.str.contains(r"^\d+\.\d+\.")
    return 2 * clock.sum() > len(sample)


def time_field(table: Table, names: list[str], order: str | None) -> pl.Expr:
    """A struct of `us` and `zoned`, and `text` where they are still unknown, from a column or a date and a clock."""
    in_utc = any(word in ("utc", "gmt") for name in names for word in words(name))
    kind = table.schema[names[0]]
    if len(names) == 1 and kind in (pl.Datetime, pl.Date):
        zoned = in_utc or getattr(kind, "time_zone", None) is not None
        return pl.struct(us=table.column(names[0]).dt.epoch("us"), zoned=zoned, text=pl.lit(None, pl.String))
    text = _joined(table, names) if len(names) > 1 else table.text(names[0])
    sample = table.head.select(text).to_series().drop_nulls()
    if len(names) == 1 and _mostly(sample, _NUMBER) and not _all_compact(sample):
        quick, zoned = _from_number(pl.col("text"), sample, names[0])
    else:
        quick, zoned = _from_pattern(pl.col("text"), sample, order)

    def convert(texts: pl.Series) -> pl.Series:
        us = pl.col("us")
        frame = texts.rename("text").to_frame().with_columns(us=quick)
        frame = frame.with_columns(pl.when(us.is_between(-(2**54), LATEST)).then(us))  # 24 is no year 24
        return frame.select(
            us, zoned=(us.is_not_null() & zoned) | in_utc, text=pl.when(us.is_null()).then("text")
        ).to_struct()

    return text.map_batches(
        convert, pl.Struct({"us": pl.Int64, "zoned": pl.Boolean, "text": pl.String}), is_elementwise=True
    )


def _from_pattern(text: pl.Expr, sample: pl.Series, order: str | None) -> tuple[pl.Expr, bool]:
    """The values that are spelt like a typical one of the sample, if that is a common spelling."""
    if not len(sample) or not (found := _COMMON.fullmatch(sample[len(sample) // 2])):
        return pl.lit(None, pl.Int64), False
    date = "%Y-%m-%d"
    if mark := found["mark"]:
        # The sample may settle the order. Its witness stays text, so that other rows are checked against it.
        witness = sample.filter(sample.str.contains(r"^(\d+\D)?(1[3-9]|[23]\d)\D")).first()
        fits = list(read_spelling(re.split("[T ]", str(witness))[0]).days)
        if (order := order or (fits[0] if len(fits) == 1 else None)) not in ("dmy", "mdy"):
            return pl.lit(None, pl.Int64), False
        date = mark.join(("%d", "%m", "%Y") if order == "dmy" else ("%m", "%d", "%Y"))
        text = pl.when(text != str(witness)).then(text)
    zone = "%#z" if found["offset"] else found["utc"] or ""
    clock = "%H:%M" + ":%S" * bool(found["seconds"]) + "%.f" * bool(found["fraction"])
    parsed = text.str.to_datetime(date + found["gap"] + clock + zone, time_unit="us", strict=False, cache=False)
    return parsed.dt.epoch("us"), bool(zone)


def _mostly(sample: pl.Series, pattern: str) -> bool:
    return 2 * sample.str.contains(pattern).sum() > len(sample)


def _all_compact(sample: pl.Series) -> bool:
    """Such as 20240314060000. A Unix time looks like that only by rare chance."""
    return 10 * sample.str.contains(_COMPACT).sum() >= 9 * len(sample)


def _from_number(text: pl.Expr, sample: pl.Series, name: str) -> tuple[pl.Expr, bool]:
    values = sample.str.replace(",", ".").cast(pl.Float64, strict=False).drop_nulls()
    typical = abs(float(values.quantile(0.5) or 0))
    if sample.str.contains(r"^\d[.,]\d{1,6}[eE]").all():
        raise Refusal(f"a spreadsheet has rounded the times in {name!r}, such as {sample[0]}. Export them in full.")
    number = (text.str.replace(",", ".", literal=True) if _mostly(sample, ",|^\\d{5}$") else text).cast(
        pl.Float64, strict=False
    )
    if 20_000 < typical < 60_000 and ((values % 1 > 0).any() or {"date", "day"} & set(words(name))):
        days = number - SPREADSHEET_EPOCH_DAYS
        return ((days * 86_400).round() * SECOND).cast(pl.Int64, strict=False), False
    if typical < LEAST_UNIX_S:
        raise Refusal(
            f"the column {name!r} holds numbers such as {sample[0]}, which are neither Unix times nor spreadsheet "
            "dates. Convert them to dates, or name another column with --time."
        )
    # Seconds, milliseconds, microseconds or nanoseconds: any date since 1973 fits only one of them.
    size = number.abs()
    factor = pl.when(size < 1e11).then(1e6).when(size < 1e14).then(1e3).when(size < 1e17).then(1.0).otherwise(1e-3)
    return (number * factor).round().cast(pl.Int64, strict=False), True


def _joined(table: Table, names: list[str]) -> pl.Expr:
    if len(names) > 2:  # year, month, day, and perhaps hour, minute, second
        parts = [table.text(name).str.zfill(2) for name in names] + [pl.lit("00")] * (6 - len(names))
        return pl.format("{}-{}-{} {}:{}:{}", *parts)
    day, clock = names
    date = table.text(day).str.replace(r"[T ]00:00(:00)?(\.0+)?$", "")
    if _mostly(table.sample(day), r"^\d{5}$"):
        date = (date.cast(pl.Int32, strict=False) - SPREADSHEET_EPOCH_DAYS).cast(pl.Date).cast(pl.String)
    return pl.concat_str(date, _clock_text(table, clock), separator=" ")


def _clock_text(table: Table, name: str) -> pl.Expr:
    if table.schema[name] == pl.Duration:
        seconds = table.column(name).dt.total_seconds()
    elif _mostly(table.sample(name), r"^(0|0[.,]\d{3,}|0[.,](5|25|75))$"):  # a spreadsheet's share of a day
        share = table.text(name).str.replace(",", ".").cast(pl.Float64, strict=False)
        seconds = (share * 86_400).round().cast(pl.Int64, strict=False)
    elif _mostly(table.sample(name), r"^\d+$"):
        if not ({"hour", "hr"} & set(words(name))) or not _mostly(table.sample(name), r"^\d\d?$"):
            raise Refusal(f"the column {name!r} holds numbers that could be seconds or hours. Write them as 06:30:00.")
        seconds = table.text(name).cast(pl.Int64, strict=False) * 3_600
    else:
        # Workbooks put a bare time on their day zero, and 25:10 on the day after.
        text = table.text(name).str.replace(r"^(1899-12-3[01]|1904-01-01) ", "")
        return text.str.replace_many([f"1900-01-01 {h:02}" for h in range(24)], [str(h + 24) for h in range(24)])
    parts = (seconds // 3_600, seconds // 60 % 60, seconds % 60)
    return pl.format("{}:{}:{}", *(part.cast(pl.String).str.zfill(2) for part in parts))


def parse_texts(texts: pl.Series, order: str | None) -> pl.DataFrame:
    """`us` and `zoned` for times in any spelling; null where a text is no time.

    The clock is cut out of each text. What remains takes few distinct values, and those are read one by one.
    """
    text = pl.col("text")
    frame = texts.rename("text").to_frame()
    if not texts.str.contains(_CLOCK).all():
        compact = text.str.extract_groups(_COMPACT).struct
        hour, minute, second = (compact[n].fill_null("00") for n in (1, 2, 3))
        spelled_out = pl.format(
            "{} {}:{}:{}{}",
            compact[0],
            hour,
            minute,
            second,
            compact[4].fill_null("") + compact[5].fill_null(""),
        )
        mended = text.str.normalize("NFKC").str.replace(r"(\d{4}):(\d\d:)", "$1 $2")
        mended = mended.str.replace(r"([\sT]\d{1,2})[.h](\d\d)(?:\.(\d\d))?(\s*[^\d.\s].*)?$", "$1:$2:${3}$4")
        mended = mended.str.replace(r":(\D|$)", "$1").str.replace(r"(?i)(\s\d{1,2})(\s*[ap]\.?m)", "$1:00$2")
        frame = frame.select(text=pl.coalesce(spelled_out, mended))
    frame = (
        frame.lazy()
        .select(rest=text.str.replace(_CLOCK, "|"), clock=text.str.extract(_CLOCK, 0))
        .collect(engine="streaming")
    )
    rests = frame["rest"].unique().sort()
    if len(rests) > MOST_SPELLINGS:
        rests = rests.clear()  # no column of dates has so many days
    spellings = [read_spelling(rest[:100]) for rest in rests]
    order = order or settle_order(rests.to_list(), spellings)
    dates = pl.LazyFrame(
        [(s.days.get("any", s.days.get(order)), s.offset_s, s.half_day) for s in spellings],
        schema={"days": pl.Int64, "offset_s": pl.Int64, "half_day": pl.String},
        orient="row",
    ).with_columns(rest=rests)
    parts = (
        pl.col("clock")
        .str.strip_chars_start("Tt \t,_")
        .str.replace(",", ".", literal=True)
        .str.split_exact(":", 2)
        .struct
    )
    hour, minute, second = (parts[n].cast(pl.Float64, strict=False).fill_null(0) for n in range(3))
    half_day = pl.col("half_day")
    hour = pl.when(half_day.is_not_null() & (hour <= 12)).then(hour % 12 + 12 * (half_day == "pm")).otherwise(hour)
    seconds = hour * 3_600 + minute * 60 + second - pl.col("offset_s").fill_null(0)
    us = pl.col("days") * DAY + (seconds * SECOND).round().cast(pl.Int64)
    # Transit data counts hours past 24, to keep a night's service on one date.
    valid = (hour < 48) & (minute < 60) & (second < 61) & us.is_between(EARLIEST, LATEST)
    parsed = frame.lazy().join(dates, on="rest", how="left", maintain_order="left")
    return parsed.select(us=pl.when(valid).then(us), zoned=pl.col("offset_s").is_not_null()).collect(engine="streaming")
