"""Which column is the person, the time and the place."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from tracerisk.io.columns.names import ID, words
from tracerisk.io.columns.person import find_person
from tracerisk.io.columns.place import find_positions
from tracerisk.io.columns.time import find_times
from tracerisk.io.formats.table import FILE_PERSON, Table
from tracerisk.io.options import ReadOptions
from tracerisk.io.values.positions import Position


@dataclass(frozen=True)
class Layout:
    person: str | None
    """None if the table is one person's, or if its trips stand alone."""
    time: list[str]
    position: Position
    end_time: list[str]
    """Of a stay or, with `end_position`, a trip."""
    end_position: Position | None
    duration: str | None
    also_known: list[str] = field(default_factory=list)
    kept: dict[str, str] = field(default_factory=dict)
    """Further columns to keep as text, by the name that they are to get."""
    attributes: list[str] = field(default_factory=list)
    """Further columns that the attacker of the `exact` scenario knows."""
    trip_details: dict[str, str | None] = field(default_factory=dict)
    """If they are wanted: the column for each of `trip, purpose, destination, price`."""

    @property
    def names_people(self) -> bool:
        """Whether the id column says that it is about people, unlike a bare `id`."""
        return self.person is not None and not set(words(self.person)) <= ID

    def chosen(self) -> dict[str, str]:
        """Each role's column, for people to read."""
        roles = {
            "person": "file or folder name" if self.person == FILE_PERSON else self.person,
            "time": " + ".join(self.time),
            "place": ", ".join(self.position.columns),
            "end time": " + ".join(self.end_time) or self.duration,
            "end place": ", ".join(self.end_position.columns) if self.end_position else None,
            "also known": ", ".join(self.also_known),
        }
        return {role: name for role, name in roles.items() if name}

    def used(self) -> set[str | None]:
        ends = self.end_position.columns if self.end_position else []
        return {
            self.person,
            *self.time,
            *self.position.columns,
            *self.end_time,
            *ends,
            self.duration,
            *self.also_known,
            *self.kept.values(),
        }


def find_layout(table: Table, options: ReadOptions, place_names: Iterable[str]) -> Layout:
    """`place_names` are the column names of the user's table of places, if they gave one."""
    position, end_position = find_positions(table, options, place_names)
    time, end_time = find_times(table, options, is_trip=end_position is not None)
    durations = [name for name in table.names if "duration" in words(name)] if end_position and not end_time else []
    person = find_person(table, options, is_trip=end_position is not None)
    return Layout(person, time, position, end_time, end_position, durations[0] if len(durations) == 1 else None)
