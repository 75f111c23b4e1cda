"""Columns that change what another one means: a coordinate's hemisphere, and a clock's AM or PM."""

from tracerisk.errors import Refusal
from tracerisk.io.columns.choosing import ignoring, own_words
from tracerisk.io.columns.names import LAT, LON, words
from tracerisk.io.formats.table import Table
from tracerisk.io.options import ReadOptions
from tracerisk.io.values.clocks import HALF_DAY
from tracerisk.io.values.positions import Position

_SIDES = (r"(?i)^(n|s|north|south)$", r"(?i)^(e|w|east|west|o)$")
_SIDE_WORDS = LAT | LON | {"ns", "ew", "we", "n", "s", "e", "w", "hemisphere", "hemi", "hem", "ref"}


def hemispheres(table: Table, position: Position, free: list[str], options: ReadOptions) -> dict[str, str]:
    """By coordinate. One column of S could be a shirt's size, so it needs a fitting name or its fellow."""
    if position.kind != "degrees":
        return {}
    found = [[name for name in free if _all(table, name, pattern)] for pattern in _SIDES]
    chosen = {}
    for column, names in zip(position.columns, found, strict=True):
        names = names if all(found) else [name for name in names if _SIDE_WORDS & set(words(name))]
        if names:
            chosen[column] = _nearest(table, column, names)
            if (table.sample(chosen[column]).str.to_lowercase() == "o").any():
                raise Refusal(
                    f"the O in {chosen[column]!r} is east in some languages and west in others. Write E or W, "
                    f"or pass {ignoring([chosen[column]], options)} if {column!r} has its sign already."
                )
    return chosen


def half_days(table: Table, times: list[list[str]], free: list[str]) -> dict[str, str]:
    """By time column, for those on a twelve-hour clock that do not say AM or PM themselves."""
    names = [name for name in free if _all(table, name, HALF_DAY)]
    clocks = [time[-1] for time in times if time] if names else []
    if any(table.sample(clock).str.contains(r"(?i)(^|[T ])(1[3-9]|2\d|00)[:.]|[ap]\.?m").any() for clock in clocks):
        return {}
    if len(names) < len(clocks):
        raise Refusal(f"{names[0]!r} says AM or PM for only one of its two times. Write both on a 24-hour clock.")
    return {clock: _nearest(table, clock, names) for clock in clocks}


def _all(table: Table, name: str, pattern: str) -> bool:
    """But for a few faulty rows."""
    sample = table.sample(name)
    return 10 * sample.str.contains(pattern).sum() >= 9 * len(sample) > 0


def _nearest(table: Table, column: str, names: list[str]) -> str:
    """The one that shares a word with the column, or else the next after it."""

    def distance(name: str) -> tuple[int, bool, int]:
        shared = own_words([name], [other for other in names if other != name]) & set(words(column))
        step = table.names.index(name) - table.names.index(column)
        return -len(shared), step < 0, abs(step)

    return min(names, key=distance)
