"""Time columns become microseconds since 1970, each value marked as an instant or a wall-clock time.

Typed, numeric and commonly spelt values are converted as the file streams by. Whatever is left keeps its text for
`parse_texts`, which sees the whole column at once and so can settle the order of day and month.
"""

import re
from dataclasses import replace
from enum import Enum, auto

import polars as pl

from tracerisk.errors import Refusal
from tracerisk.io.columns.names import DATE, words
from tracerisk.io.formats.table import MISSING, Table, mostly
from tracerisk.io.options import ReadOptions
from tracerisk.io.values.clocks import MIDNIGHT, joined_text
from tracerisk.io.values.dates import read_spelling, settle_order, zone_letters
from tracerisk.io.values.numeric_times import (
    DAY,
    LEAST_EPOCH_S,
    NUMBER,
    SECOND,
    are_spreadsheet_days,
    from_number,
    numbers_of,
    typical_of,
)
from tracerisk.io.values.placeholders import NO_YEAR

EARLIEST, LATEST = -(2**55), 2**57
"""Roughly the years 830 and 6500: beyond them a value is no time at all."""
MOST_SPELLINGS = 500_000
"""Over a thousand years of days."""

_COMMON = re.compile(
    r"(\d{4}-\d\d-\d\d|\d\d?(?P<mark>[/.-])\d\d?[/.-]\d{4})(?P<gap>[T ])\d\d?:\d\d(?P<seconds>:\d\d)?"
    r"(?P<fraction>\.\d+)?((?P<utc>Z| UTC)|(?P<offset>[+-](0\d|1[0-4])(:?(00|30|45))?))?"
)
_COMPACT = (
    r"^((?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01]))"
    r"(?:[T _]?([0-2]\d)([0-5]\d)?([0-5]\d)?(\.\d+)?)?(Z|[+-].*)?$"
)
_CLOCK = r"(?:^|[Tt\s,_])(\d{1,2}):(\d\d?)(?::(\d\d?(?:[.,]\d+)?))?"
_CLOCK_ALONE = (
    r"(?i)^(?:1899-12-3[01] |1904-01-01 )?"
    r"(\d{1,2}[:.h]\d\d(?:[:.]\d\d(?:[.,]\d+)?)?\s*(?:[ap]\.?m\.?)?\s*(?:z|utc|[+-][\d:]+)?)$"
)
_HAS_CLOCK = r"(?i)\d[:h時时시]\s?\d|\d[T ]\d\d?\.\d\d|\d{8}[T _]?\d\d|\d\s*[ap]\.?m"
_HAS_DATE = r"\d{1,4}[-/.年년] ?\d\d?[-/.月월] ?\d|\d[- /]\pL{3,9}\.?[- /,]+\d\d|\pL{3,9}\.? \d\d?,? .*\d{4}"
_HEADER_OFFSET = re.compile(r"(?i)(?:utc|gmt)\s?([+\u2212-])\s?(\d\d?)(?::?(\d\d))?(?![\d.])|\(([+-])(\d\d):?(\d\d)\)")


class Kind(Enum):
    """What a column holds, to go by its values."""

    MOMENT = auto()
    DATE = auto()
    CLOCK = auto()
    NUMBER = auto()
    """Too small for an epoch: it may be an hour, a slot or a duration."""
    OTHER = auto()


def kind_of(table: Table, name: str) -> Kind:
    sample = table.sample(name)
    is_date_named = bool(DATE & set(words(name)))
    if table.schema[name] in (pl.Time, pl.Duration):
        return Kind.CLOCK
    if mostly(sample, _CLOCK_ALONE) and not (is_date_named and mostly(sample, r"^\d+\.\d+\.")):  # 14.03.24 is a day
        return Kind.NUMBER if mostly(sample, NUMBER) else Kind.CLOCK
    if mostly(sample, NUMBER) and not _all_compact(sample):
        if are_spreadsheet_days(sample, name):
            return Kind.MOMENT if (numbers_of(sample) % 1 > 0).any() else Kind.DATE
        if is_date_named and mostly(sample, r"^\d{6}$"):
            return Kind.DATE
        return Kind.MOMENT if typical_of(sample) >= LEAST_EPOCH_S else Kind.NUMBER
    if not table.schema[name].is_temporal() and not mostly(sample, f"{_HAS_DATE}|{_COMPACT}"):
        return Kind.OTHER
    return Kind.MOMENT if sample.str.replace(MIDNIGHT, "").str.contains(_HAS_CLOCK).any() else Kind.DATE


def header_offset_s(names: list[str], timezone: str | None) -> int | None:
    """The offset from UTC that a name such as `time (UTC+8)` or `time_utc` gives its wall-clock values."""
    for name in names:
        if found := _HEADER_OFFSET.search(name):
            sign, hours, minutes = found.group(1, 2, 3) if found[1] else found.group(4, 5, 6)
            return (int(hours) * 3_600 + int(minutes or 0) * 60) * (1 if sign == "+" else -1)
    said = " ".join(word for name in names for word in words(name))
    if re.search(r"\b(utc|gmt) ?(plus|minus|[pm])? ?(\d\d?|[01]\d[034][05])\b", said):
        if timezone is None:
            raise Refusal(f"the name {names[-1]!r} has an offset whose sign is unclear. Pass --timezone ZONE.")
        return None
    return 0 if re.search(r"\b(utc|gmt)\b", said) else None


def time_field(table: Table, names: list[str], options: ReadOptions, half_day: str | None = None) -> pl.Expr:
    """A struct of `us` and `zoned`, and `text` where they are still unknown, from a column or a date and a clock.

    `half_day` is a column of AM and PM.
    """
    offset_s = header_offset_s(names, options.timezone)
    kind = table.schema[names[0]]
    if len(names) == 1 and kind in (pl.Datetime, pl.Date) and not half_day:
        has_zone = getattr(kind, "time_zone", None) is not None
        us = table.column(names[0]).dt.epoch("us") - (0 if has_zone else (offset_s or 0) * SECOND)
        return pl.struct(us=us, zoned=has_zone or offset_s is not None, text=pl.lit(None, pl.String))
    text = joined_text(table, names) if len(names) > 1 else table.text(names[0])
    text = pl.concat_str(text, table.text(half_day), separator=" ") if half_day else text
    sample = table.head.select(text).to_series()
    sample = sample.filter(~sample.str.to_lowercase().is_in(MISSING))
    if len(names) == 1 and mostly(sample, NUMBER) and not _all_compact(sample):
        quick, zoned = from_number(pl.col("text"), sample, names[0], options.epoch)
    else:
        quick, zoned = _from_pattern(pl.col("text"), sample, options.date_order)
    left = pl.col("text")
    if offset_s and not zoned:
        quick -= offset_s * SECOND
        written = f"{'+' if offset_s > 0 else '-'}{abs(offset_s) // 3_600:02}:{abs(offset_s) // 60 % 60:02}"
        left = pl.when(left.str.contains(r"(Z|[+-]\d\d:?\d\d)$|^\D*$")).then(left).otherwise(left + written)

    def convert(texts: pl.Series) -> pl.Series:
        us = pl.col("us")
        frame = texts.rename("text").to_frame().with_columns(us=quick)
        frame = frame.with_columns(pl.when(us.is_between(-(2**54), LATEST)).then(us))  # 24 is no year 24
        return frame.select(
            us, zoned=(us.is_not_null() & zoned) | (offset_s is not None), text=pl.when(us.is_null()).then(left)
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
        fits = list(read_spelling(re.split("[T ]", str(witness))[0], zone_letters(None)).days)
        if (order := order or (fits[0] if len(fits) == 1 else None)) not in ("dmy", "mdy"):
            return pl.lit(None, pl.Int64), False
        date = mark.join(("%d", "%m", "%Y") if order == "dmy" else ("%m", "%d", "%Y"))
        text = pl.when(text != str(witness)).then(text)
    zone = "%#z" if found["offset"] else found["utc"] or ""
    clock = "%H:%M" + ":%S" * bool(found["seconds"]) + "%.f" * bool(found["fraction"])
    parsed = text.str.to_datetime(date + found["gap"] + clock + zone, time_unit="us", strict=False, cache=False)
    return parsed.dt.epoch("us"), bool(zone)


def _all_compact(sample: pl.Series) -> bool:
    """Such as 20240314060000. A Unix time looks like that only by rare chance."""
    return 10 * sample.str.contains(_COMPACT).sum() >= 9 * len(sample) > 0


def sample_us(table: Table, names: list[str], options: ReadOptions) -> pl.DataFrame:
    """`us` and `zoned` for the table's head, to compare columns by. Null where a value is no time."""
    try:
        frame = table.head.select(time_field(table, names, options).struct.unnest())
    except Refusal:
        return pl.DataFrame({"us": [None] * len(table.head), "zoned": False}, {"us": pl.Int64, "zoned": pl.Boolean})
    if not frame["text"].count():
        return frame.drop("text")
    try:
        parsed, _ = parse_texts(frame["text"].fill_null(""), options)
    except Refusal:  # which of two columns comes first hardly depends on the order of day and month
        parsed, _ = parse_texts(frame["text"].fill_null(""), replace(options, date_order="dmy"))
    return pl.DataFrame({"us": frame["us"].fill_null(parsed["us"]), "zoned": frame["zoned"] | parsed["zoned"]})


def parse_texts(texts: pl.Series, options: ReadOptions) -> tuple[pl.DataFrame, str | None]:
    """`us` and `zoned` for times in any spelling, null where a text is no time; and the order of day and month.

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
        mended = mended.str.replace(r"(\d\d?) ?[時时시] ?(\d\d?) ?[分분](?: ?(\d\d?) ?[秒초])?", " $1:$2:$3")
        mended = mended.str.replace(r"(日)(\d)", "$1 $2")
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
    letters = zone_letters(options.timezone)
    spellings = [read_spelling(rest, letters) for rest in rests]
    order = options.date_order or settle_order(rests.to_list(), spellings)
    dates = pl.LazyFrame(
        [(s.days.get("any", s.days.get(order or "any")), s.offset_s, s.half_day) for s in spellings],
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
    valid &= (hour <= 12) | half_day.ne_missing("am")
    us = pl.when(pl.col("rest").str.contains(NO_YEAR)).then(0).when(valid).then(us)
    parsed = frame.lazy().join(dates, on="rest", how="left", maintain_order="left")
    return parsed.select(us=us, zoned=pl.col("offset_s").is_not_null()).collect(engine="streaming"), order
