"""The one reader behind every command: a source becomes validated traces."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tracerisk.compute.kernels import Array
from tracerisk.compute.parts import Parts
from tracerisk.data.shards import Shards
from tracerisk.io.capacity import Cost, check_capacity, expected_records
from tracerisk.io.columns.further import FurtherColumns
from tracerisk.io.columns.ids import IdColumn
from tracerisk.io.columns.layout import Layout
from tracerisk.io.faults import ENDS, PLACEHOLDER, REASONS, USABLE, RowCounts
from tracerisk.io.formats.sources import LoadedSource, blamed_on, open_tables, options_for, origin_of
from tracerisk.io.formats.table import Table
from tracerisk.io.options import Readable, ReadOptions
from tracerisk.io.plausibility import check_plausible
from tracerisk.io.records import seconds_of, traces_of
from tracerisk.io.release import LocalRelease, ReadSummary, Release, SourceRows
from tracerisk.io.rows import StandardRows, standard_rows
from tracerisk.messages import ACCOUNT, LOGGER, progress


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
    return announced(read(source, options, further, tables), source)


def announced[AnyRelease: Release](release: AnyRelease, source: Readable) -> AnyRelease:
    announce(release.summary.layout, source)
    return release


def announce(layout: Layout, source: Readable) -> None:
    """Says how a source was read."""
    LOGGER.log(ACCOUNT, f"Read {origin_of(source) or 'the data frame'}: {layout.account()}")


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
        own_id = None if rows.stand_alone else only_id(source)
        layout = rows.layouts[0]
        source_rows = source_rows_of(rows.frame, list(layout.kept), counts, zoned, options.timezone)
        trip_details = rows.frame.select(*layout.trip_details) if layout.trip_details else None
        traces, ids, unusable = traces_of(rows.frame, own_id, zoned, options.timezone, counts.exits > 0)
        if further and not further.row_numbers and traces.trip is None:
            traces = replace(traces, row=None)
        release = LocalRelease(
            shards=Shards.of(traces),
            ids=ids,
            summary=summary_of(rows, counts, traces.people),
            unusable_ids=unusable,
            zoned=zoned,
            timezone=timezone_of(layout, options, zoned),
            id_column=IdColumn.of(source, tables, layout.id_column),
            traces=traces,
            source_rows=Parts.here(source_rows),
            trip_details=trip_details,
            trip_column=IdColumn.of(source, tables, layout.trip_details.get("trip")),
            codes=rows.codes,
        )
        check_plausible(release, options)
    return release


def timezone_of(layout: Layout, options: ReadOptions, zoned: bool) -> str | None:
    """None means that of each record's place, which a bare code does not have."""
    return options.timezone or ("UTC" if zoned and not layout.has_coordinates else None)


def _suffices(release: LocalRelease, tables: list[Table], further: FurtherColumns | None) -> bool:
    """Whether nothing is wanted beyond person, time and place."""
    layout = release.summary.layout
    return further is None or (len(tables) == 1 and further.added_to(layout, tables[0]) == layout)


def source_rows_of(
    frame: pl.DataFrame, kept: list[str], counts: RowCounts, zoned: bool, timezone: str | None
) -> SourceRows:
    placeless_s = _placeless_s(frame, zoned, timezone) if counts.half_trips else None
    return SourceRows(frame.select(*kept) if kept else None, placeless_s)


def _placeless_s(frame: pl.DataFrame, zoned: bool, timezone: str | None) -> Array:
    seconds = np.full(len(frame), np.nan)
    for end in ENDS:
        timed = frame[f"{end}us"].is_not_null() & (frame[f"{end}zoned"].eq(zoned) | bool(timezone))
        timed &= frame[f"{end}reason"] != REASONS.index(PLACEHOLDER)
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
        layouts=rows.layouts,
        used=used,
        unassessed=rows.unassessed,
        order=rows.order,
        projected=rows.projected,
        wall_clock=not counts.zoned,
        date_order=rows.date_order,
        has_taps=counts.exits > 0,
        unread_vertices=rows.unread_vertices,
    )


def only_id(source: Readable) -> str:
    """The id of the one person in a file that has no ids."""
    return path.name.split(".")[0] if (path := origin_of(source)) else "1"
