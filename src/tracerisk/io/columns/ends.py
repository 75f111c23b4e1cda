"""A record's start and end, in the order that the values show."""

from dataclasses import dataclass

from tracerisk.errors import Refusal
from tracerisk.io.columns.choosing import given_columns
from tracerisk.io.columns.head import Head
from tracerisk.io.columns.place import given_position
from tracerisk.io.columns.time import TimeColumns
from tracerisk.io.values.positions import Position


@dataclass(frozen=True)
class Ends:
    time: list[str]
    position: Position
    end_time: list[str]
    end_position: Position | None


def in_order(
    head: Head, start: Position, end: Position | None, time: TimeColumns, end_time: TimeColumns | None
) -> Ends:
    """A trip or a stay ends after it starts."""
    options = head.options
    named = [bool(given_columns(head.table, options, role)) for role in ("time", "end_time")]
    shares_date = end_time and len(end_time.names) == 2 and end_time.names[0] == time.names[0]
    if end_time is None or all(named) or (shares_date and any(named)) or head.order(time, end_time) >= 0:
        return Ends(time.names, start, end_time.names if end_time else [], end)
    if end is None:
        is_stay = not any(named) and time.side == "start"  # at one place, arriving comes before departing
        return Ends(end_time.names, start, time.names, None) if is_stay else Ends(time.names, start, [], None)
    goes_with = (head.own_time(start, [end]), head.own_time(end, [start]))
    is_paired = any(own and own.names == one.names for own, one in zip(goes_with, (time, end_time), strict=True))
    if any(named) or not is_paired or given_position(head.table, options, ""):
        raise Refusal(
            f"its trips would end ({end_time.text!r}) before they start ({time.text!r}). Pass --time "
            f"{end_time.text!r} --end-time {time.text!r}, and check --lat and --end-lat or --place and --end-place."
        )
    return Ends(end_time.names, end, time.names, start)
