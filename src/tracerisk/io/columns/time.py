"""Which columns say when."""

from tracerisk.errors import Refusal
from tracerisk.io.columns.choosing import best_name, given_columns, listing, side_of
from tracerisk.io.columns.names import DATE, END, MOMENT, START, words
from tracerisk.io.formats.table import Table
from tracerisk.io.options import ReadOptions
from tracerisk.io.values.times import is_clock

_PLAIN_TIME = MOMENT | DATE | {"t", "utc", "gmt", "local", "unix", "stamp", "ms", "s", "iso"}
_EVENT = {"tracked", "recorded", "checkin", "check", "event", "gps", "tap", "observed", "captured", "fix", "seen"}
_NO_MOMENT = {
    "zone",
    "offset",
    "duration",
    "birth",
    "week",
    "travel",
    "elapsed",
    "dwell",
    "wait",
    "type",
    "since",
    "of",
}


def find_times(table: Table, options: ReadOptions, *, is_trip: bool = False) -> tuple[list[str], list[str]]:
    """The columns that give a record's time, and those that give its end, if any do."""
    filled = [name for name in table.names if _may_be_time(table, name)]
    ends = [name for name in filled if side_of(name) == "end"]
    starts = [name for name in filled if name not in ends]
    if not is_trip and any("arrival" in words(name) for name in ends):
        # At one place, arriving comes before leaving.
        leaving = [name for name in starts if {"departure", "depart"} & set(words(name))]
        starts = [name for name in filled if name not in leaving]
        ends = leaving
    time = _moment(table, given_columns(table, options, "time"), starts, starts, "--time")
    parts = {words(name): name for name in table.names}
    if not time and all((unit,) in parts for unit in ("year", "month", "day")):
        units = ("year", "month", "day", "hour", "minute", "second")
        time = [parts[(unit,)] for unit in units if (unit,) in parts]
    if not time:
        raise Refusal(f"no column is named like a time. Pass --time one of: {listing(table)}.")
    ends = [name for name in ends if name not in time]
    return time, _moment(table, given_columns(table, options, "end_time"), ends, [*ends, *time], "--end-time")


def _may_be_time(table: Table, name: str) -> bool:
    said = set(words(name))
    if said & _NO_MOMENT or table.schema[name].is_nested():
        return False
    if said == {"day"} and {("year",), ("month",)} <= set(map(words, table.names)):
        return False
    named = said & (MOMENT | DATE | {"utc"}) or said in ({"t"}, {"hour"}) or words(name)[-1:] == ("at",)
    if named or table.schema[name].is_temporal():
        return said != {"hour"} or ("year",) not in map(words, table.names)
    return bool(table.sample(name).str.contains(r"^\d{2,4}[-/.]\d\d?[-/.]\d{2,4}[T ]\d").mean())


def _moment(table: Table, given: list[str], candidates: list[str], dates: list[str], option: str) -> list[str]:
    def rank(name: str) -> int:
        said = set(words(name))
        plainness = 0 if said <= _PLAIN_TIME else 1 if said & (_EVENT | START | END) else 2 if "created" in said else 3
        clocked = table.sample(name).str.contains(r"[1-9]\d?:\d\d|:0?[1-9]").any()  # workbooks put dates at 00:00
        only_date = not clocked and not said & (MOMENT | {"at", "t", "hour"})
        return 100 * only_date + 10 * plainness + 2 * is_clock(table, name) + (not said & {"utc", "gmt"})

    if len(given) > 1:
        return given
    name = given[0] if given else best_name(candidates, rank, "the time", option)
    if name is None:
        return []
    dates = [other for other in dates if other != name and (DATE & set(words(other)) or other == dates[-2:][0])]
    dates = [other for other in dates if not is_clock(table, other) or _is_serial(table, other)]
    if is_clock(table, name) and dates:
        date = best_name(dates, lambda other: int(side_of(other) != side_of(name)), "the date", option)
        return [date or dates[0], name]
    if is_clock(table, name) and table.sample(name).str.contains(":").any():
        raise Refusal(f"the column {name!r} has times of day but no dates. Pass {option} DATE_COLUMN+{name}.")
    clocks = [other for other in candidates if other != name and MOMENT & set(words(other)) and is_clock(table, other)]
    return [name, *clocks] if len(clocks) == 1 and rank(name) >= 100 else [name]


def _is_serial(table: Table, name: str) -> bool:
    return bool(table.sample(name).str.contains(r"^[2-5]\d{4}$").all())
