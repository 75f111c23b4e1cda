"""Times that are numbers: counted from an epoch, or a spreadsheet's days."""

from datetime import UTC, datetime, timedelta

import polars as pl

from tracerisk.errors import Refusal
from tracerisk.io.columns.names import DATE, words
from tracerisk.io.options import EPOCHS

SECOND = 1_000_000
DAY = 86_400 * SECOND
NUMBER = r"^-?\d+([.,]\d+)?([eE][+-]?\d+)?$"
SPREADSHEET_EPOCH_DAYS = 25_569
"""From a spreadsheet's day zero to 1970."""
SPREADSHEET_DAYS = (20_000, 60_000)
"""From 1954 to 2064."""
LEAST_EPOCH_S = 1e8
"""Three years after an epoch. A smaller number is a duration or a count."""
SURELY_UNIX_S = datetime(2008, 1, 1, tzinfo=UTC).timestamp()
"""A time on Garmin's clock, read as a Unix time, is 20 years early and so before this."""
LEAST_TO_SHOW_PACKING = 12
"""So many numbers all look like a clock's digits by chance once in 500 times."""
_PACKED = r"^(\d\d(0\d|1[0-2])[0-3]\d|[0-3]\d[0-3]\d\d\d)([01]\d|2[0-3])([0-5]\d){1,2}$"
"""A date with a short year, and its clock, without separators."""


def numbers_of(sample: pl.Series) -> pl.Series:
    """Without zeros and below, which stand for no time."""
    numbers = sample.str.replace(",", ".").cast(pl.Float64, strict=False)
    return numbers.filter(numbers.is_finite() & (numbers > 0))


def typical_of(sample: pl.Series) -> float:
    return float(numbers_of(sample).quantile(0.5) or 0)


def are_spreadsheet_days(sample: pl.Series, name: str) -> bool:
    has_clock = (numbers_of(sample) % 1 > 0).any()
    return SPREADSHEET_DAYS[0] < typical_of(sample) < SPREADSHEET_DAYS[1] and bool(has_clock or DATE & set(words(name)))


def could_be_unix(sample: pl.Series) -> bool:
    """Whether most of the numbers, as Unix times, lie between 2008 and next year."""
    seconds = _in_microseconds(numbers_of(sample)) / SECOND
    latest_s = (datetime.now(UTC) + timedelta(days=366)).timestamp()
    return 2 * seconds.is_between(SURELY_UNIX_S, latest_s).sum() > len(seconds)


def from_number(text: pl.Expr, sample: pl.Series, name: str, epoch: str | None) -> tuple[pl.Expr, bool]:
    """Microseconds since 1970, and whether they are instants."""
    if sample.str.contains(r"^\d[.,]\d{1,6}[eE]").all():
        raise Refusal(f"a spreadsheet has rounded the times in {name!r}, such as {sample[0]}. Export them in full.")
    is_days = are_spreadsheet_days(sample, name)
    if is_days or sample.str.contains(",").any():
        text = text.str.replace(",", ".", literal=True)
    number = text.cast(pl.Float64, strict=False)
    if is_days:
        return (((number - SPREADSHEET_EPOCH_DAYS) * 86_400).round() * SECOND).cast(pl.Int64, strict=False), False
    if typical_of(sample) < LEAST_EPOCH_S and (len(numbers_of(sample)) or not epoch):
        raise Refusal(
            f"the column {name!r} holds numbers such as {sample[0]}, which are neither Unix times nor spreadsheet "
            "dates. Convert them to dates, or name another column with --time."
        )
    if epoch is None and not {"unix", "unixtime", "posix"} & set(words(name)):
        _refuse_doubtful_epoch(sample, name)
    zero_us = round(datetime.fromisoformat(EPOCHS[epoch or "unix"] + "T00:00Z").timestamp()) * SECOND
    us = number.map_batches(_in_microseconds, pl.Float64, is_elementwise=True)
    # Zero and below stand for no time, under any epoch.
    return pl.when(number > 0).then(us.round().cast(pl.Int64, strict=False) + zero_us).when(number <= 0).then(0), True


def _in_microseconds(numbers: pl.Series) -> pl.Series:
    """From seconds, milliseconds, microseconds or nanoseconds: any date since 1973 fits only one of them."""
    size = pl.lit(numbers)
    factor = pl.when(size < 1e11).then(1e6).when(size < 1e14).then(1e3).when(size < 1e17).then(1.0).otherwise(1e-3)
    return pl.select(size * factor).to_series()


def _refuse_doubtful_epoch(sample: pl.Series, name: str) -> None:
    is_packed = sample.str.contains(_PACKED).all() and sample.n_unique() >= LEAST_TO_SHOW_PACKING
    if could_be_unix(sample) and not is_packed:
        return
    typical = typical_of(sample)
    years = _in_microseconds(pl.Series([typical]))[0] / (365.25 * DAY)
    readings = (
        f"--epoch {epoch!r} ({start} as zero, which gives {int(start[:4]) + int(years) + (start[5:] == '12-31')})"
        for epoch, start in EPOCHS.items()
    )
    raise Refusal(
        f"the column {name!r} holds numbers such as {typical:.0f}, which are unlikely as Unix times. If they count "
        f"from an epoch, pass {', or '.join(readings)}. If they are packed dates, write their year in full."
    )
