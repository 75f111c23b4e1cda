"""Which column is the person, the time and the place."""

from dataclasses import dataclass, field

from tracerisk.errors import Doubts
from tracerisk.io.columns.choosing import open_columns
from tracerisk.io.columns.ends import in_order
from tracerisk.io.columns.head import Head
from tracerisk.io.columns.names import ID, words
from tracerisk.io.columns.person import BY_FILE, find_person
from tracerisk.io.columns.place_choice import PlaceChoice
from tracerisk.io.columns.qualifiers import half_days, hemispheres
from tracerisk.io.columns.taps import Taps, find_taps
from tracerisk.io.columns.time_choice import TimeChoice
from tracerisk.io.formats.table import FILE_PERSON, Table
from tracerisk.io.options import ReadOptions
from tracerisk.io.places import Places
from tracerisk.io.values.positions import PAIRS, Position


@dataclass(frozen=True)
class Layout:
    person: list[str]
    """No column if the table is one person's, or if its trips stand alone."""
    time: list[str]
    position: Position
    end_time: list[str] = field(default_factory=list)
    """Of a stay or, with `end_position`, a trip."""
    end_position: Position | None = None
    duration: str | None = None
    one_person: bool = False
    qualifiers: dict[str, str] = field(default_factory=dict)
    """For a coordinate, the column of its hemisphere. For a clock, that of AM and PM."""
    taps: Taps | None = None
    also_known: list[str] = field(default_factory=list)
    kept: dict[str, str] = field(default_factory=dict)
    """Further columns to keep as text, by the name that they are to get."""
    attributes: list[str] = field(default_factory=list)
    """Further columns that the attacker of the `exact` scenario knows."""
    trip_details: dict[str, str | None] = field(default_factory=dict)
    """If they are wanted: the column for each of `trip, purpose, destination, price`."""

    @property
    def id_column(self) -> str | None:
        """If one column of the file holds the whole id."""
        return self.person[0] if len(self.person) == 1 and self.person != [FILE_PERSON] else None

    @property
    def names_people(self) -> bool:
        """Whether the id says that it is about people, unlike a bare `id`."""
        return self.one_person or any(not set(words(name)) <= ID for name in self.person)

    @property
    def has_coordinates(self) -> bool:
        return self.position.kind != "bare code"

    def chosen(self) -> dict[str, str]:
        """Each role's columns, for people to read."""
        person = "file or folder name" if self.person == [FILE_PERSON] else " + ".join(self.person)
        roles = {
            "person": person,
            "time": " + ".join(self._qualified(self.time)),
            "place": ", ".join(self._qualified(self.position.columns)),
            "end time": " + ".join(self._qualified(self.end_time)) or self.duration,
            "end place": ", ".join(self._qualified(self.end_position.columns)) if self.end_position else None,
            "entry or exit": self.taps and self.taps.column,
            "also known": ", ".join(self.also_known),
        }
        return {role: name for role, name in roles.items() if name}

    def _qualified(self, names: list[str]) -> list[str]:
        return [part for name in names for part in (name, self.qualifiers.get(name)) if part]

    def account(self) -> str:
        """How the file is read, in a line."""
        nobody = "all one person's" if self.one_person else "none, so each trip stands alone"
        roles = {"person": nobody} | self.chosen()
        if not self.has_coordinates:
            roles["place"] += " (codes without coordinates)"
        return "; ".join(f"{role} = {name}" for role, name in roles.items())

    def as_options(self) -> dict[str, str]:
        """The options that name these columns."""
        person = BY_FILE if self.person == [FILE_PERSON] else "+".join(self.person)
        options = {"id": person, "time": "+".join(self.time), "end_time": "+".join(self.end_time)}
        for prefix, position in (("", self.position), ("end_", self.end_position)):
            if position and position.kind != "last vertex":
                roles = {"degrees": ("lat", "lon"), PAIRS[0]: ("lat",), PAIRS[1]: ("lon",)}.get(
                    position.kind, ("place",)
                )
                options |= {prefix + role: name for role, name in zip(roles, position.columns, strict=True)}
        return options

    def used(self) -> set[str | None]:
        ends = self.end_position.columns if self.end_position else []
        return {
            *self.person,
            *self.time,
            *self.position.columns,
            *self.end_time,
            *ends,
            self.duration,
            *self.qualifiers.values(),
            self.taps.column if self.taps else None,
            *self.also_known,
            *self.kept.values(),
        }


def find_layout(table: Table, options: ReadOptions, places: Places | None) -> Layout:
    """Refuses with all that is in doubt."""
    head = Head(table, options, places)
    place_choice = PlaceChoice(head)
    doubts = Doubts()
    start = end = time = end_time = None
    with doubts.noted():
        start, end = place_choice.positions()
    is_trip = place_choice.may_be_trips
    with doubts.noted():
        time, end_time = TimeChoice(head).times(start, end, is_trip=is_trip)
    positions = [one for one in (start, end) if one]
    taken = {name for one in positions for name in one.columns}
    taken |= {name for one in (time, end_time) if one for name in one.names}
    with doubts.noted():
        person = find_person(table, options, is_trip=is_trip, taken=taken)
    if start and time:
        with doubts.noted():
            ends = in_order(head, start, end, time, end_time)
    if doubts.messages:
        head.note_faults(start, time, doubts)
    doubts.refuse_any()
    free = [name for name in open_columns(table, options) if name not in taken and name not in person]
    qualifiers = half_days(table, [ends.time, ends.end_time], free)
    for position in positions:
        qualifiers |= hemispheres(table, position, free, options)
    durations = [name for name in free if "duration" in words(name)] if is_trip and not ends.end_time else []
    return Layout(
        person=person,
        time=ends.time,
        position=ends.position,
        end_time=ends.end_time,
        end_position=ends.end_position,
        duration=durations[0] if len(durations) == 1 else None,
        one_person=not person and (options.one_person or not is_trip),
        qualifiers=qualifiers,
        taps=None if is_trip or ends.end_time else find_taps(table, options, person, ends.time, ends.position, free),
    )
