"""The one reader behind every command: a source becomes validated traces."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from tracerisk.assembly import build_traces
from tracerisk.compute.kernels import Array
from tracerisk.data.shards import Shards
from tracerisk.data.traces import Traces
from tracerisk.errors import Refusal
from tracerisk.io.capacity import Cost, check_capacity, expected_records
from tracerisk.io.columns.further import FurtherColumns
from tracerisk.io.columns.ids import IdColumn
from tracerisk.io.faults import ENDS, USABLE, RowCounts
from tracerisk.io.formats.sources import LoadedSource, blamed_on, open_tables, options_for, origin_of
from tracerisk.io.formats.table import Table
from tracerisk.io.options import Readable, ReadOptions
from tracerisk.io.release import LocalRelease, ReadSummary
from tracerisk.io.rows import StandardRows, standard_rows
from tracerisk.io.values.identifiers import identity, refuse_rounded
from tracerisk.io.values.times import SECOND
from tracerisk.io.values.zones import utc_offsets_s
from tracerisk.messages import progress


@dataclass(frozen=True, eq=False, repr=False)
class Dataset(LoadedSource):
    """The result of `tracerisk.read`. Every function takes it in place of a path."""

    release: LocalRelease | None
    """None for posts, whose places depend on a gazetteer."""

    def __repr__(self) -> str:
        if self.release is None:
            return "<Dataset: posts>"
        return f"<Dataset: {len(self.release.ids):,} ids, {self.release.traces.records:,} records>"


def open_source(source: Readable, options: ReadOptions) -> tuple[list[Table], int]:
    """Its tables, and about how many records they hold."""
    options = options_for(source, options)
    with blamed_on(source):
        tables = open_tables(source, options)
        return tables, expected_records(tables, options)


def read_whole(
    source: Readable,
    options: ReadOptions,
    cost: Cost,
    further: FurtherColumns | None = None,
    background_records: int = 0,
) -> LocalRelease:
    """As `read`, unless work of that cost cannot fit in memory."""
    tables, records = open_source(source, options)
    check_capacity(cost, records, background_records)
    progress("Reading")
    return read(source, options, further, tables)


def read(
    source: Readable,
    options: ReadOptions | None = None,
    further: FurtherColumns | None = None,
    tables: list[Table] | None = None,
) -> LocalRelease:
    """`tables` are the source's, if it is open already."""
    options = options_for(source, options or ReadOptions())
    with blamed_on(source):
        tables = tables or open_tables(source, options)
        if isinstance(source, Dataset) and source.release and _suffices(source.release, tables, further):
            return source.release
        rows = standard_rows(tables, options, further)
        counts = RowCounts.of(rows.frame)
        counts.excluded()  # refuses too many faults before the long work
        zoned = bool(options.timezone or counts.zoned)
        traces, ids, unusable = traces_of(rows.frame, only_id(source), zoned, options.timezone)
        placeless_s = _placeless_s(rows.frame, zoned, options.timezone) if counts.half_trips else None
    layout = rows.layouts[0]
    return LocalRelease(
        shards=Shards.of(traces),
        ids=ids,
        summary=summary_of(rows, counts, traces.people),
        unusable_ids=unusable,
        zoned=zoned,
        timezone=options.timezone,
        id_column=IdColumn.of(source, tables, layout.person),
        traces=traces,
        kept=rows.frame.select(*layout.kept) if layout.kept else None,
        placeless_s=placeless_s,
        trip_details=rows.frame.select(*layout.trip_details) if layout.trip_details else None,
        trip_column=IdColumn.of(source, tables, layout.trip_details.get("trip")),
    )


def _suffices(release: LocalRelease, tables: list[Table], further: FurtherColumns | None) -> bool:
    """Whether nothing is wanted beyond person, time and place."""
    layout = release.summary.layout
    return further is None or (len(tables) == 1 and further.added_to(layout, tables[0]) == layout)


def _placeless_s(frame: pl.DataFrame, zoned: bool, timezone: str | None) -> Array:
    seconds = np.full(len(frame), np.nan)
    for end in ENDS:
        timed = frame[f"{end}us"].is_not_null() & (frame[f"{end}zoned"].eq(zoned) | bool(timezone))
        lacking = (timed & (frame[f"{end}reason"] != USABLE)).fill_null(False)
        own = frame.filter(lacking)
        seconds[lacking.to_numpy()] = seconds_of(own[f"{end}us"], own[f"{end}zoned"], zoned, timezone)
    return seconds


def summary_of(rows: StandardRows, counts: RowCounts, people: int) -> ReadSummary:
    used = {name for layout in rows.layouts for name in layout.used() if name}
    return ReadSummary(
        rows_read=counts.rows,
        excluded=counts.excluded(),
        half_trips=counts.half_trips,
        people=people,
        layout=rows.layouts[0],
        used=used,
        unassessed=rows.unassessed,
        order=rows.order,
        projected=rows.projected,
        wall_clock=not counts.zoned,
    )


def only_id(source: Readable) -> str:
    """The id of the one person in a file that has no ids."""
    return path.name.split(".")[0] if (path := origin_of(source)) else "1"


def traces_of(
    frame: pl.DataFrame, only_id: str, zoned: bool, timezone: str | None
) -> tuple[Traces, pl.Series, pl.Series]:
    """From standard rows. Also returns each trace's id, and the ids that have no usable row."""
    trips = "end_reason" in frame
    owner, ids = _owners(frame, only_id, trips)
    columns = _columns(frame, trips, zoned, timezone)
    whole = len(columns["row"]) == len(owner) and not trips
    traces, owners = build_traces(owner if whole else owner[columns["row"]], zoned=zoned, **columns)
    return traces, ids.gather(owners), ids.filter(np.bincount(owners, minlength=len(ids)) == 0)


def _owners(frame: pl.DataFrame, only_id: str, trips: bool) -> tuple[Array, pl.Series]:
    """A number per row, and each number's id. Numbers follow the ids' order, not the rows'."""
    if "id" not in frame:
        if trips:
            return np.arange(len(frame)), pl.int_range(1, len(frame) + 1, eager=True).cast(pl.String)
        return np.zeros(len(frame), np.int64), pl.Series([only_id])
    column = frame["id"]
    spellings = column.unique().drop_nulls()
    known = pl.DataFrame({"code": spellings.to_physical(), "id": spellings.cast(pl.String)})
    refuse_rounded(known["id"])
    known = known.with_columns(number=identity(known["id"]).rank("dense") - 1).sort("number", "id")
    number = np.zeros(known["code"].to_numpy().max() + 1, np.int64)
    number[known["code"].to_numpy()] = known["number"].to_numpy()
    ids = known.unique("number", keep="first", maintain_order=True)["id"]
    return number[column.to_physical().fill_null(0).to_numpy()], ids


def _columns(frame: pl.DataFrame, trips: bool, zoned: bool, timezone: str | None) -> dict[str, Array]:
    """The fields of `Traces`, per usable record."""
    frame = frame.with_row_index("row")
    fields = ("us", "zoned", "lat", "lon", "precision_m", "weight")
    stay = ["end_us", "end_zoned"] if "end_us" in frame and not trips else []
    ends = []
    for end in ENDS[: 1 + trips]:
        own = [pl.col(end + name).alias(name) for name in fields if end + name in frame]
        usable = frame[f"{end}reason"] == USABLE
        wanted = frame.select("row", *own, *stay)
        ends.append(wanted if usable.all() else wanted.filter(usable))
    records = pl.concat(ends, how="diagonal")
    columns = {name: records[name].to_numpy() for name in ("row", "lat", "lon")}
    columns["time_s"], row = seconds_of(records["us"], records["zoned"], zoned, timezone), columns["row"]
    if stay:
        known = records.select(
            pl.coalesce("end_us", "us"),
            pl.when(pl.col("end_us").is_null()).then("zoned").otherwise("end_zoned"),
        )
        columns["end_s"] = np.maximum(seconds_of(known[:, 0], known[:, 1], zoned, timezone), columns["time_s"])
    if trips:
        columns["trip"] = row.astype(np.int64)
        columns["arrival"] = np.arange(len(row)) >= len(ends[0])
    for name in ("label", "attributes"):
        if name in frame:
            columns[name] = frame[name].fill_null(0).to_numpy()[row]
    for name in ("precision_m", "weight"):
        if name in records:
            columns[name] = records[name].fill_null(0).cast(pl.Float32).to_numpy()
    return columns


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
