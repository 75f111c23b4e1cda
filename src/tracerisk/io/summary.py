"""What was read, what was left out and why."""

from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from typing import Any


@dataclass(frozen=True)
class Inspection:
    """The result of `tracerisk.inspect`. Rows read = rows used + rows excluded."""

    rows_read: int
    rows_used: int
    excluded: dict[str, int]
    people: int
    records: int
    records_per_person: dict[str, int]
    first_time: str
    last_time: str
    bounds: dict[str, float]
    columns: dict[str, str]
    unassessed_columns: list[str]
    direct_identifiers: dict[str, int]
    flags: list[str]
    trips: bool
    trips_stand_alone: bool

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        each, box = self.records_per_person, self.bounds
        lines = {
            "Rows": f"{self.rows_read:,} read, {self.rows_used:,} used",
            "Excluded": "; ".join(f"{count:,} {reason}" for reason, count in self.excluded.items()),
            "Trips" if self.trips_stand_alone else "People": f"{self.people:,}",
            "Records each": f"{each['min']:,} to {each['max']:,}, median {each['median']:,}",
            "Time": f"{self.first_time} to {self.last_time}"
            + ("" if self.first_time.endswith("Z") else " (wall clock)"),
            "Extent": f"latitude {box['min_lat']:g} to {box['max_lat']:g}, "
            f"longitude {box['min_lon']:g} to {box['max_lon']:g}",
            "Columns": "; ".join(f"{role} = {name}" for role, name in self.columns.items()),
            "Not assessed": ", ".join(self.unassessed_columns),
        }
        rows = [f"{label:<13} {text}" for label, text in lines.items() if text]
        return "\n".join([*rows, *(f"{'Note':<13} {flag}" for flag in self.flags)])


def iso_time(time_s: float, zoned: bool) -> str:
    return (datetime(1970, 1, 1) + timedelta(seconds=time_s)).isoformat() + ("Z" if zoned else "")
