"""The column that tells a fare card's entries from its exits."""

import re
from dataclasses import dataclass

import polars as pl

from tracerisk.io.columns.choosing import column_named
from tracerisk.io.formats.table import Table
from tracerisk.io.options import ReadOptions
from tracerisk.io.values.positions import Position
from tracerisk.io.values.times import sample_us

_TAP = r"(?:(?:tap|touch|check|tag|swipe|scan|gate|transfer)[ _-]?)?"
ENTRY = rf"(?i)^{_TAP}(in|on|entry|enter|entrance|board|boarding)$|[入进進][站場]"
EXIT = rf"(?i)^{_TAP}(out|off|exit|alight|alighting)$|出[站場]"
MOST_KINDS = 12
"""Entries and exits stand beside top-ups and bus fares, and few more."""
LEAST_STEPS = 6
"""From one tap of a person to their next: enough to see whether entries and exits take turns."""


@dataclass(frozen=True)
class Taps:
    column: str
    exit: str
    """A pattern for the values that mark an exit. Any other row is an entry."""


def find_taps(
    table: Table, options: ReadOptions, person: list[str], time: list[str], position: Position, free: list[str]
) -> Taps | None:
    if options.exit_taps:
        name, _, value = options.exit_taps.rpartition("=")
        if name in table.names or not options.shared:
            return Taps(column_named(table, name, "--exit-taps"), f"^{re.escape(value.strip())}$")
    for name in free:
        kinds = table.sample(name).unique()
        if len(kinds) <= MOST_KINDS and kinds.str.contains(ENTRY).any():
            steps = _steps(table, options, person, time, position, name)
            if len(steps) >= LEAST_STEPS and kinds.str.contains(EXIT).any():
                if _are_journeys(steps, at_stations="code" in position.kind):
                    return Taps(name, EXIT)
            elif "code" in position.kind or not kinds.str.contains(r"(?i)^(in|on)$").any():
                return Taps(name, EXIT)
    return None


def _steps(
    table: Table, options: ReadOptions, person: list[str], time: list[str], position: Position, name: str
) -> pl.DataFrame:
    """Between a person's successive taps in the head: `was_exit, is_exit, moved`."""
    taps = table.head.select(
        who=pl.concat_str(*map(table.text, person), pl.lit("")),
        where=pl.concat_str(map(table.text, position.columns)),
        is_exit=table.text(name).str.contains(EXIT),
        us=sample_us(table, time, options)["us"],
        is_tap=table.text(name).str.contains(f"{ENTRY}|{EXIT.removeprefix('(?i)')}"),
    )
    taps = taps.filter("is_tap").sort("who", "us")
    before = pl.col("who", "where", "is_exit").shift().name.prefix("last_")
    steps = taps.with_columns(before).filter(pl.col("who") == pl.col("last_who"))
    return steps.select("is_exit", was_exit="last_is_exit", moved=pl.col("where") != pl.col("last_where"))


def _are_journeys(steps: pl.DataFrame, *, at_stations: bool) -> bool:
    """An ignition stays on for many fixes, and a geofence is left where it was entered."""
    rides = steps.filter(pl.col("is_exit") & ~pl.col("was_exit"))
    take_turns = 2 * (steps["is_exit"] != steps["was_exit"]).sum() > len(steps)
    return take_turns and (at_stations or 2 * rides["moved"].sum() > len(rides))
