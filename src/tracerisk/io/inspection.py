"""What a release holds, and what looks wrong in it."""

from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from tracerisk.compute.draws import Draws
from tracerisk.data.periods import Timeline
from tracerisk.data.shards import Shards
from tracerisk.data.traces import Traces
from tracerisk.io.release import Release
from tracerisk.io.values.identifiers import direct_identifiers
from tracerisk.io.values.zones import zone_at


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
            f"longitude {box['min_lon']:g} to {box['max_lon']:g}"
            if box
            else "",
            "Columns": "; ".join(f"{role} = {name}" for role, name in self.columns.items()),
            "Not assessed": ", ".join(self.unassessed_columns),
        }
        rows = [f"{label:<13} {text}" for label, text in lines.items() if text]
        return "\n".join([*rows, *(f"{'Note':<13} {flag}" for flag in self.flags)])


def iso_time(time_s: float, zoned: bool) -> str:
    return (datetime(1970, 1, 1) + timedelta(seconds=time_s)).isoformat() + ("Z" if zoned else "")


def inspection_of(release: Release) -> Inspection:
    summary, shards = release.summary, release.shards
    counts = np.concatenate(shards.map(lambda shard: shard.counts))
    extents = np.array(shards.map(_extent))
    (first_s, *low), (last_s, *high) = extents[:, :3].min(axis=0).tolist(), extents[:, 3:].max(axis=0).tolist()
    bounds = dict(zip(("min_lat", "min_lon", "max_lat", "max_lon"), low + high, strict=True))
    direct = {} if summary.trips_stand_alone else direct_identifiers(release.ids)
    return Inspection(
        rows_read=summary.rows_read,
        rows_used=summary.rows_used,
        excluded=summary.excluded,
        people=shards.people,
        records=shards.records,
        records_per_person={"min": int(counts.min()), "median": int(np.median(counts)), "max": int(counts.max())},
        first_time=iso_time(first_s, release.zoned),
        last_time=iso_time(last_s, release.zoned),
        bounds=bounds if summary.layout.has_coordinates else {},
        columns=summary.layout.chosen(),
        unassessed_columns=summary.unassessed,
        direct_identifiers=direct,
        flags=_flags(release, direct),
        trips=summary.trips,
        trips_stand_alone=summary.trips_stand_alone,
    )


def _extent(shard: Traces) -> tuple[float, ...]:
    return shard.time_s.min(), shard.lat.min(), shard.lon.min(), shard.until_s.max(), shard.lat.max(), shard.lon.max()


def _flags(release: Release, direct: dict[str, int]) -> list[str]:
    shards, summary = release.shards, release.summary
    flags = [
        f"{count:,} ids look like {kind}. These are direct identifiers: replace them with random ones."
        for kind, count in direct.items()
    ]
    if absurd := Timeline.of(shards).absurd:
        flags.append(
            f"{absurd:,} records are dated years away from the rest, as after a clock reset or a GPS week rollover."
        )
    if summary.half_trips:
        flags.append(f"{summary.half_trips:,} trips have only one usable end, and give one record each.")
    if summary.trips_stand_alone:
        flags.append(
            "No column names the rider, so each trip stands alone. What one person's trips reveal together "
            "(habits, home and workplace, links to other periods) is not assessed."
        )
    elif shards.people == shards.records > 20:
        flags.append("No id appears twice. If the id column numbers rows and not people, name the right one with --id.")
    if summary.has_taps:
        flags.append("Each entry and the exit after it are read as a trip. A tap without its fellow is half a trip.")
    if summary.unread_vertices:
        flags.append(
            f"Lines without times are read as trips between their ends. The {summary.unread_vertices:,} vertices "
            "between those are not assessed, and tell an attacker more."
        )
    if not summary.layout.has_coordinates:
        flags.append(
            "The places are codes without coordinates, so only whether two are the same is used. An attacker who knows "
            "where they lie can do more: pass --places for that, and for homes and workplaces."
        )
    elif _seems_swapped(shards):
        flags.append(
            "The records lie at sea or in Antarctica, and would lie on land if latitude and longitude were swapped."
        )
    return flags


def _seems_swapped(shards: Shards) -> bool:
    traces, _ = shards.sample(20, Draws(0))
    picks = np.linspace(0, traces.records - 1, 20).astype(int)
    points = list(zip(traces.lat[picks].tolist(), traces.lon[picks].tolist(), strict=True))

    def on_land(lat: float, lon: float) -> bool:
        return abs(lat) <= 90 and not zone_at(lat, lon).startswith(("Etc/", "Antarctica/"))

    return not any(on_land(lat, lon) for lat, lon in points) and all(on_land(lon, lat) for lat, lon in points)
