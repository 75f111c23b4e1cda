"""Read a release on a cluster: workers read slices of its files, and pass each row on to its person's shard."""

from dataclasses import replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np
import polars as pl

from tracerisk.compute.machine import Machine
from tracerisk.compute.parts import Parts, shuffled
from tracerisk.data.shards import SHARD_RECORDS, Shards
from tracerisk.data.traces import Traces
from tracerisk.io.capacity import Cost, check_capacity
from tracerisk.io.columns.further import FurtherColumns
from tracerisk.io.columns.ids import IdColumn
from tracerisk.io.faults import RowCounts
from tracerisk.io.formats.sources import as_path, blamed_on, file_tables, joined_tables, options_for
from tracerisk.io.formats.table import Table
from tracerisk.io.options import Readable, ReadOptions
from tracerisk.io.plausibility import check_plausible
from tracerisk.io.reader import announced, only_id, read_whole, source_rows_of, summary_of, timezone_of
from tracerisk.io.records import traces_of
from tracerisk.io.release import Release, SourceRows
from tracerisk.io.rows import StandardRows, standard_rows
from tracerisk.io.values.identifiers import identity
from tracerisk.messages import progress

PIECE_ROWS = 1_000_000
"""Large enough for a task's overhead not to matter, and small enough for any worker's memory."""
JUDGED_ROWS = 100_000
"""Spread evenly over the files. They settle what the coordinates mean, for all pieces alike."""
Piece = list[tuple[int, int, int]]
"""Slices of files: the table's number, the first row and the number of rows."""


def read_release(
    source: Readable,
    options: ReadOptions,
    cost: Cost,
    cluster: Machine | None,
    further: FurtherColumns | None = None,
    background_records: int = 0,
) -> Release:
    if cluster is None:
        return read_whole(source, options, cost, further, background_records)
    check_capacity(cost, 0, background_records)
    progress("Reading")
    return read_sharded(source, options, cluster, further)


def read_sharded(
    source: Readable, options: ReadOptions, machine: Machine, further: FurtherColumns | None = None
) -> Release:
    """The same people, numbers and summary as `read` gives."""
    options = options_for(source, options)
    with blamed_on(source):
        # Workers have working folders of their own.
        files = file_tables(path.absolute() if (path := as_path(source)) else source, options)
        # Columns and spellings are told from the head of the whole, so that every piece agrees on them.
        heads = {kind: table.head for kind, table in joined_tables(files).items()}
        sizes = machine.map(_rows_in, [(table.rows,) for table in files])
        pieces = _pieces([size * bool(len(heads[table.kind])) for table, size in zip(files, sizes, strict=True)])
        samples = machine.map(_sampled, [(piece,) for piece in pieces], files, 1 + sum(sizes) // JUDGED_ROWS)
        judged = {
            kind: pl.concat([head.clear(), *(own[kind] for own in samples if kind in own)])
            for kind, head in heads.items()
        }
        read = machine.start(_read_piece, [(piece,) for piece in pieces], files, heads, judged, options, further)
        tallies, outlines = zip(*machine.map(_outline, [(rows,) for rows in read]), strict=True)
        counts = reduce(add, tallies)
        counts.excluded()  # refuses too many faults before the long work
        zoned = bool(options.timezone or counts.zoned)
        shards = max(-(-counts.rows // SHARD_RECORDS), machine.workers)
        firsts = np.cumsum([0, *(tally.rows for tally in tallies[:-1])]).tolist()
        own_id = None if outlines[0].stand_alone else only_id(source)
        frames = machine.start(_addressed, list(zip(read, firsts, strict=True)), own_id, shards)
        del read
        frames = list(shuffled(Parts(frames, machine), shards).handles)
        kept = list(outlines[0].layouts[0].kept)
        built = machine.start(_built, list(enumerate(frames)), zoned, options.timezone, counts, kept)
        del frames
        ids, unusable = zip(*machine.map(lambda shard: shard[1:3], [(shard,) for shard in built]), strict=True)
        filled = Parts[tuple[Any, ...]]([shard for shard, own in zip(built, ids, strict=True) if len(own)], machine)
        traces = filled.then(lambda shard: shard[0]).handles
        source_rows = filled.then(lambda shard: shard[3])
        del built, filled
        everyone = pl.concat(ids)
        precedence = identity(everyone) if outlines[0].layouts[0].person else everyone.cast(pl.UInt64, strict=False)
        people, order = Shards.held_by(machine, traces).renumbered(precedence.arg_sort().to_numpy())
        summary = summary_of(reduce(StandardRows.beside, outlines), counts, len(everyone))
        summary = replace(summary, unread_vertices=sum(table.unread_vertices for table in files))
        layout = summary.layout
        id_column = IdColumn.of(source, list(joined_tables(files).values()), layout.id_column)
        timezone = timezone_of(layout, options, zoned)
        codes = [own.codes for own in outlines if own.codes is not None]
        release = Release(
            people,
            everyone.gather(order),
            summary,
            pl.concat(unusable),
            zoned,
            timezone,
            id_column,
            source_rows=source_rows,
            codes=pl.concat(codes).unique() if codes else None,
        )
        check_plausible(release, options)
    return announced(release, source)


def _rows_in(rows: pl.LazyFrame) -> int:
    count: int = rows.select(pl.len()).collect().item()
    return count


def _pieces(sizes: list[int]) -> list[Piece]:
    """Large files are cut, and small ones are put together."""
    pieces: list[Piece] = [[]]
    room = PIECE_ROWS
    for table, size in enumerate(sizes):
        for first in range(0, size, PIECE_ROWS):
            rows = min(size - first, PIECE_ROWS)
            if rows > room:
                pieces.append([])
                room = PIECE_ROWS
            pieces[-1].append((table, first, rows))
            room -= rows
    return pieces


def _tables_of(piece: Piece, files: list[Table]) -> dict[object, Table]:
    return joined_tables([replace(files[n], rows=files[n].rows.slice(first, rows)) for n, first, rows in piece])


def _sampled(piece: Piece, files: list[Table], step: int) -> dict[object, pl.DataFrame]:
    return {kind: table.rows.gather_every(step).collect() for kind, table in _tables_of(piece, files).items()}


def _read_piece(
    piece: Piece,
    files: list[Table],
    heads: dict[object, pl.DataFrame],
    judged: dict[object, pl.DataFrame],
    options: ReadOptions,
    further: FurtherColumns | None,
) -> StandardRows:
    tables = [table.as_part(heads[kind], judged[kind]) for kind, table in _tables_of(piece, files).items()]
    return standard_rows(tables, options, further)


def _outline(rows: StandardRows) -> tuple[RowCounts, StandardRows]:
    return RowCounts.of(rows.frame), replace(rows, frame=pl.DataFrame())


def _addressed(rows: StandardRows, first_row: int, only_id: str | None, shards: int) -> pl.DataFrame:
    frame = rows.frame.drop("text", "end_text", strict=False)
    unnamed = pl.int_range(first_row + 1, first_row + 1 + pl.len()) if only_id is None else pl.lit(only_id)
    frame = frame.with_columns(id=(pl.col("id") if "id" in frame else unnamed).cast(pl.String))
    return frame.with_columns(shard=(identity(frame["id"]).hash() % shards).cast(pl.UInt32))


def _built(
    shard: int, frame: pl.DataFrame, zoned: bool, timezone: str | None, counts: RowCounts, kept: list[str]
) -> tuple[Traces | None, pl.Series, pl.Series, SourceRows]:
    if not frame["id"].count():
        return None, frame["id"].clear(), frame["id"].clear(), SourceRows()
    frame = frame.cast({"id": pl.Categorical(pl.Categories.random())})
    source_rows = source_rows_of(frame, kept, counts, zoned, timezone)
    traces, ids, unusable = traces_of(frame, "", zoned, timezone, counts.exits > 0)
    if traces.trip is not None:  # so that no two are confused when people of several shards come together
        traces = replace(traces, trip=np.where(traces.trip < 0, traces.trip, traces.trip + shard * counts.rows))
    return traces, ids, unusable, source_rows
