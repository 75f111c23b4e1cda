"""The one reader behind every command: a source becomes validated traces."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import polars as pl

from tracerisk.errors import Refusal
from tracerisk.io.identifiers import direct_identifiers, identity, refuse_rounded
from tracerisk.io.layout import Layout, column_named
from tracerisk.io.names import PRICE, words
from tracerisk.io.options import ReadOptions, Source
from tracerisk.io.rows import ENDS, USABLE, Rows, excluded_rows, standard_rows
from tracerisk.io.sources import as_path, blamed_on, open_tables
from tracerisk.io.summary import Inspection, iso_time
from tracerisk.io.table import Table
from tracerisk.io.times import SECOND
from tracerisk.io.zones import utc_offsets_s, zone_at
from tracerisk.kernels import Array
from tracerisk.periods import Timeline
from tracerisk.shards import Shards
from tracerisk.traces import Traces, build_traces


@dataclass(frozen=True)
class Account:
    """What only the reading can tell."""

    rows_read: int
    excluded: dict[str, int]
    columns: dict[str, str]
    used: set[str]
    unassessed: list[str]
    half_trips: int
    trips_stand_alone: bool
    layout: Layout
    order: list[str]
    """The names of all columns."""
    projected: bool


@dataclass(frozen=True)
class Dataset:
    traces: Traces
    ids: pl.Series
    """Per person number."""
    account: Account
    unusable_ids: pl.Series
    """Of people who are in the file, but with no usable row."""
    timezone: str | None = None
    kept: pl.DataFrame | None = None
    """Further columns that were asked for, as text, per source row."""

    @cached_property
    def local(self) -> Traces:
        """The traces, with local time. Wall-clock times are local already."""
        return replace(self.traces, utc_offset_s=self._offsets_s()) if self.traces.zoned else self.traces

    def with_instants(self) -> "Dataset":
        """Wall-clock times as instants, each by the zone of its place."""
        moved = self.traces.shifted(-self._offsets_s())
        traces, owners = build_traces(moved.owner, **moved.columns(), zoned=True)
        return replace(self, traces=traces, ids=self.ids.gather(owners))

    def _offsets_s(self) -> Array:
        traces = self.traces
        return utc_offsets_s(traces.time_s, traces.lat, traces.lon, self.timezone, zoned=traces.zoned)

    @cached_property
    def inspection(self) -> Inspection:
        traces, account, counts = self.traces, self.account, self.traces.counts
        direct = {} if account.trips_stand_alone else direct_identifiers(self.ids)
        return Inspection(
            rows_read=account.rows_read,
            rows_used=account.rows_read - sum(account.excluded.values()),
            excluded=account.excluded,
            people=traces.people,
            records=traces.records,
            records_per_person={
                "min": int(counts.min()),
                "median": int(np.median(counts)),
                "max": int(counts.max()),
            },
            first_time=iso_time(traces.time_s.min(), traces.zoned),
            last_time=iso_time(traces.until_s.max(), traces.zoned),
            bounds={
                f"{end.__name__}_{axis}": float(end(getattr(traces, axis)))
                for end in (np.min, np.max)
                for axis in ("lat", "lon")
            },
            columns=account.columns,
            unassessed_columns=account.unassessed,
            direct_identifiers=direct,
            flags=self._flags(direct),
            trips=traces.trip is not None,
            trips_stand_alone=account.trips_stand_alone,
        )

    def _flags(self, direct: dict[str, int]) -> list[str]:
        traces, account = self.traces, self.account
        flags = [
            f"{count:,} ids look like {kind}. These are direct identifiers: replace them with random ones."
            for kind, count in direct.items()
        ]
        if absurd := Timeline.of(Shards.of(traces)).absurd:
            flags.append(
                f"{absurd:,} records are dated years away from the rest, as after a clock reset or a GPS week rollover."
            )
        if account.half_trips:
            flags.append(f"{account.half_trips:,} trips have only one usable end, and give one record each.")
        if account.trips_stand_alone:
            flags.append(
                "No column names the rider, so each trip stands alone. What one person's trips reveal together "
                "(habits, home and workplace, links to other periods) is not assessed."
            )
        elif traces.people == traces.records > 20:
            flags.append(
                "No id appears twice. If the id column numbers rows and not people, name the right one with --id."
            )
        if _seems_swapped(traces):
            flags.append(
                "The records lie at sea or in Antarctica, and would lie on land if latitude and longitude were swapped."
            )
        return flags


def read(
    source: Source,
    options: ReadOptions | None = None,
    also_known: Sequence[str] = (),
    tables: list[Table] | None = None,
    keep: Sequence[str] = (),
    keep_price: bool = False,
) -> Dataset:
    """The values in the `also_known` columns become each record's label. `tables` are the source's, if open."""
    options = options or ReadOptions()
    with blamed_on(source):
        rows = standard_rows(
            tables or open_tables(source, options), options, also_known, partial(_kept, keep, keep_price)
        )
        excluded = excluded_rows(rows)
        path = as_path(source)
        owner, ids = _owners(rows, path.name.split(".")[0] if path else "1")
        traces, owners, half_trips = _traces(rows, owner, options.timezone)
    account = Account(
        rows_read=len(rows.frame),
        excluded=excluded,
        columns=rows.layouts[0].chosen(),
        used={name for layout in rows.layouts for name in layout.used() if name},
        unassessed=rows.unassessed,
        half_trips=half_trips,
        layout=rows.layouts[0],
        order=rows.order,
        projected=rows.projected,
        trips_stand_alone=rows.trips
        and traces.people == len(rows.frame) - sum(excluded.values())
        and not rows.layouts[0].names_people,
    )
    unusable = ids.filter(np.bincount(owners, minlength=len(ids)) == 0)
    return Dataset(
        traces,
        ids.gather(owners),
        account,
        unusable,
        options.timezone,
        rows.frame.select(*kept) if (kept := rows.layouts[0].kept) else None,
    )


def _kept(keep: Sequence[str], price: bool, table: Table, layout: Layout) -> list[str]:
    prices = [name for name in table.names if PRICE & set(words(name))] if price else []
    if price and not prices:
        raise Refusal("no column is named like a price multiplier. Rename it to multiplier, or leave out --price-step.")
    names = list(dict.fromkeys([*(column_named(table, name, "--keep") for name in keep), *prices[:1]]))
    if clash := layout.used().intersection(names):
        raise Refusal(f"keeping {clash.pop()!r} as it is would undo the protection. Leave it out of --keep.")
    return names


def _owners(rows: Rows, only_id: str) -> tuple[Array, pl.Series]:
    """A number per row, and each number's id. Numbers follow the ids' order, not the rows'."""
    if "id" not in rows.frame:
        if rows.trips:
            return np.arange(len(rows.frame)), pl.int_range(1, len(rows.frame) + 1, eager=True).cast(pl.String)
        return np.zeros(len(rows.frame), np.int64), pl.Series([only_id])
    column = rows.frame["id"]
    spellings = column.unique().drop_nulls()
    known = pl.DataFrame({"code": spellings.to_physical(), "id": spellings.cast(pl.String)})
    refuse_rounded(known["id"])
    known = known.with_columns(number=identity(known["id"]).rank("dense") - 1).sort("number", "id")
    number = np.zeros(known["code"].to_numpy().max() + 1, np.int64)
    number[known["code"].to_numpy()] = known["number"].to_numpy()
    ids = known.unique("number", keep="first", maintain_order=True)["id"]
    return number[column.to_physical().fill_null(0).to_numpy()], ids


def _traces(rows: Rows, owner: Array, timezone: str | None) -> tuple[Traces, Array, int]:
    frame = rows.frame.with_row_index("row")
    fields = ("us", "zoned", "lat", "lon", "precision_m", "weight")
    stay = ["end_us", "end_zoned"] if "end_us" in frame and not rows.trips else []
    ends = []
    for end in ENDS[: 1 + rows.trips]:
        own = [pl.col(end + name).alias(name) for name in fields if end + name in frame]
        usable = frame[f"{end}reason"] == USABLE
        ends.append((frame if usable.all() else frame.filter(usable)).select("row", *own, *stay))
    records = pl.concat(ends, how="diagonal")
    half_trips = int(((frame["reason"] == USABLE) ^ (frame["end_reason"] == USABLE)).sum()) if rows.trips else 0
    row, lat, lon = (records[name].to_numpy() for name in ("row", "lat", "lon"))
    zoned = bool(timezone or records["zoned"].any())
    columns = {
        "row": row,
        "lat": lat,
        "lon": lon,
        "time_s": seconds_of(records["us"], records["zoned"], zoned, timezone),
    }
    if stay:
        known = records.select(
            pl.coalesce("end_us", "us"),
            pl.when(pl.col("end_us").is_null()).then("zoned").otherwise("end_zoned"),
        )
        columns["end_s"] = np.maximum(seconds_of(known[:, 0], known[:, 1], zoned, timezone), columns["time_s"])
    if rows.trips:
        columns["trip"], columns["arrival"] = row.astype(np.int64), np.arange(len(row)) >= len(ends[0])
    if "label" in frame:
        columns["label"] = frame["label"].to_numpy()[row]
    for name in ("precision_m", "weight"):
        if name in records:
            columns[name] = records[name].fill_null(0).cast(pl.Float32).to_numpy()
    return *build_traces(
        owner if len(row) == len(owner) and not rows.trips else owner[row], zoned=zoned, **columns
    ), half_trips


def seconds_of(us: pl.Series, instant: pl.Series, zoned: bool, timezone: str | None) -> Array:
    seconds: Array = us.to_numpy() / SECOND
    if instant.all() if zoned else not instant.any():
        return seconds
    if timezone is None:
        raise Refusal(
            "some of its times have a zone or offset and others have none. Pass --timezone for those without."
        )
    wall = (~instant).to_numpy()
    seconds[wall] -= utc_offsets_s(seconds[wall], seconds[:0], seconds[:0], timezone, zoned=False)
    return seconds


def _seems_swapped(traces: Traces) -> bool:
    picks = np.linspace(0, traces.records - 1, 20).astype(int)
    points = list(zip(traces.lat[picks].tolist(), traces.lon[picks].tolist(), strict=True))

    def on_land(lat: float, lon: float) -> bool:
        return abs(lat) <= 90 and not zone_at(lat, lon).startswith(("Etc/", "Antarctica/"))

    return not any(on_land(lat, lon) for lat, lon in points) and all(on_land(lon, lat) for lat, lon in points)
