"""The columns that could say when."""

from dataclasses import dataclass

from tracerisk.errors import Refusal
from tracerisk.io.columns.choosing import ignoring, open_columns, own_words, side_of
from tracerisk.io.columns.names import DATE, DEVICE, END, HOUR, ID, MOMENT, PERSON, START, word_set, words
from tracerisk.io.formats.table import Table
from tracerisk.io.options import ReadOptions
from tracerisk.io.values.numeric_times import NUMBER, could_be_unix
from tracerisk.io.values.times import Kind, kind_of

_PLAIN = MOMENT | DATE | HOUR | {"t", "utc", "gmt", "local", "unix", "stamp", "ms", "s", "iso"}
_EVENT = word_set("tracked recorded checkin check event gps tap observed captured fix seen")
_BOOKKEEPING = word_set(
    "created creation updated update modified inserted insert received server uploaded upload processed synced "
    "loaded imported ingested exported expires expiry registered signup"
)
"""These tell when a row was handled, or an account."""
_NO_MOMENT = word_set("duration birth dob elapsed dwell wait since")
_NO_CLOCK = word_set("zone offset week travel type of to length")
"""With these, a small number or a text like 00:20 is no time of day."""
_PARTS = ("year", "month", "day", "hour", "minute", "second")
PLAIN, EVENT, UNTELLING, BOOKKEEPING, UNSURE, DATE_ONLY, UNREADABLE = range(7)
"""The ranks of candidates, best first."""


@dataclass(frozen=True)
class TimeColumns:
    """One column, or several that give a time together."""

    names: list[str]
    rank: int = PLAIN

    @property
    def side(self) -> str | None:
        return side_of(self.names[-1]) or side_of(self.names[0])

    @property
    def text(self) -> str:
        """As an option names it."""
        return "+".join(self.names)


def time_candidates(table: Table, options: ReadOptions) -> list[TimeColumns]:
    """Best first."""
    kinds = _kinds(table, options)
    dates = [name for name, kind in kinds.items() if kind is Kind.DATE]
    found = _from_parts(table, options)
    for name, kind in kinds.items():
        if kind is Kind.MOMENT:
            found.append(TimeColumns([name], _rank(name)))
        elif kind is Kind.DATE:
            found.append(TimeColumns([name], DATE_ONLY))
        elif kind in (Kind.CLOCK, Kind.NUMBER) and dates and _is_named(name):
            is_sure = kind is Kind.CLOCK or HOUR & set(words(name))
            found.append(TimeColumns([_date_for(name, dates), name], _rank(name) if is_sure else UNSURE))
        elif _is_named(name):
            found.append(TimeColumns([name], UNREADABLE))
    return sorted(found, key=lambda candidate: candidate.rank)


def completed(table: Table, options: ReadOptions, names: list[str], option: str) -> TimeColumns:
    """A date gains its time of day, and a time of day its date."""
    if len(names) > 1:
        return TimeColumns(names)
    [name] = names
    kind = kind_of(table, name)
    kinds = _kinds(table, options) if kind in (Kind.DATE, Kind.CLOCK, Kind.NUMBER) else {}
    dates = [other for other in kinds if kinds[other] is Kind.DATE]
    if kind is Kind.DATE:
        clocks = [other for other in kinds if kinds[other] is Kind.CLOCK and _date_for(other, dates or [name]) == name]
        pairs = [one for one in time_candidates(table, options) if one.names[0] == name and one.rank <= UNSURE]
        pairs = [one for one in pairs if one.side != "end" or side_of(name) == "end"] or pairs
        if not pairs and clocks:
            raise Refusal(
                f"{name!r} has dates alone, and {clocks[0]!r} may have their times of day. "
                f"Pass {option} {f'{name}+{clocks[0]}'!r}, or {ignoring(clocks, options)}."
            )
        return pairs[0] if pairs else TimeColumns(names)
    if dates:
        return TimeColumns([_date_for(name, dates), name])
    if kind is Kind.CLOCK:
        raise Refusal(f"the column {name!r} has times of day but no dates. Pass {option} DATE_COLUMN+{name}.")
    return TimeColumns(names)


def _kinds(table: Table, options: ReadOptions) -> dict[str, Kind]:
    """Of the columns that are named like a time or look like one."""
    kinds = {}
    for name in open_columns(table, options):
        said = set(words(name))
        if said & _NO_MOMENT or not (_is_named(name) or _may_hold_times(table, name)):
            continue
        kind = kind_of(table, name)
        if kind in (Kind.MOMENT, Kind.DATE) or not said & _NO_CLOCK:
            kinds[name] = kind
    return kinds


def _is_named(name: str) -> bool:
    said = set(words(name))
    return bool(said & (MOMENT | DATE | {"utc"})) or said == {"t"} or bool(said & HOUR) or words(name)[-1:] == ("at",)


def _may_hold_times(table: Table, name: str) -> bool:
    """A cheap look, since most columns do not."""
    if table.schema[name].is_temporal():
        return True
    if not table.mostly(name, r"\d:\d\d|^\d{2,4}[-/.]\d\d?[-/.]\d{2,4}|^\d{10}(\d{3})?$"):
        return False
    if not table.mostly(name, NUMBER):
        return True
    return not set(words(name)) & (ID | PERSON | DEVICE) and could_be_unix(table.sample(name))


def _rank(name: str) -> int:
    said = set(words(name))
    if said & _BOOKKEEPING:
        return BOOKKEEPING
    if said <= _PLAIN:
        return PLAIN
    return EVENT if said & (_EVENT | START | END) else UNTELLING


def _date_for(clock: str, dates: list[str]) -> str:
    """The one that shares the most of its name, or else the first that is about the records themselves."""

    def likeness(date: str) -> tuple[int, bool, int]:
        shared = own_words([date], [other for other in dates if other != date]) & set(words(clock))
        return len(shared), side_of(date) == side_of(clock), -_rank(date)

    return max(dates, key=likeness)


def _from_parts(table: Table, options: ReadOptions) -> list[TimeColumns]:
    by_word = {words(name): name for name in open_columns(table, options)}
    parts = []
    for unit in _PARTS:
        if (unit,) not in by_word:
            break
        parts.append(by_word[unit,])
    return [TimeColumns(parts, UNSURE if len(parts) > 3 else DATE_ONLY)] if len(parts) >= 3 else []
