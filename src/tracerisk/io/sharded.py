"""Read a release on a cluster: workers read slices of its files, and pass each row on to its person's shard."""

from dataclasses import replace
from functools import reduce
from itertools import pairwise
from operator import add, getitem

import numpy as np
import polars as pl

from tracerisk.compute.machine import Handle, Machine
from tracerisk.data.shards import SHARD_RECORDS, Shards
from tracerisk.data.traces import Traces
from tracerisk.io.columns.further import FurtherColumns
from tracerisk.io.columns.ids import IdColumn
from tracerisk.io.faults import RowCounts
from tracerisk.io.formats.sources import as_path, blamed_on, file_tables, joined_tables, options_for
from tracerisk.io.formats.table import Table
from tracerisk.io.options import Readable, ReadOptions
from tracerisk.io.plausibility import check_plausible
from tracerisk.io.reader import announced, only_id, summary_of, timezone_of, traces_of
from tracerisk.io.release import Release
from tracerisk.io.rows import StandardRows, standard_rows
from tracerisk.io.values.identifiers import identity

PIECE_ROWS = 1_000_000
"""Large enough for a task's overhead not to matter, and small enough for any worker's memory."""
FAN_OUT = 32
"""Rows reach their shard in steps of at most so many branches, or the tasks would grow with the size squared."""
Piece = list[tuple[int, int, int]]
"""Slices of files: the table's number, the first row and the number of rows."""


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
        read = machine.start(_read_piece, [(piece,) for piece in pieces], files, heads, options, further)
        tallies, outlines = zip(*machine.map(_outline, [(rows,) for rows in read]), strict=True)
        counts = reduce(add, tallies)
        counts.excluded()  # refuses too many faults before the long work
        zoned = bool(options.timezone or counts.zoned)
        shards = max(-(-counts.rows // SHARD_RECORDS), machine.workers)
        firsts = np.cumsum([0, *(tally.rows for tally in tallies[:-1])]).tolist()
        own_id = None if outlines[0].stand_alone else only_id(source)
        frames = machine.start(_addressed, list(zip(read, firsts, strict=True)), own_id, shards)
        del read
        frames = _delivered(machine, frames, 0, shards)
        built = machine.start(_built, [(frame,) for frame in frames], zoned, options.timezone, counts.exits > 0)
        del frames
        ids, unusable = zip(*machine.map(lambda shard: shard[1:], [(shard,) for shard in built]), strict=True)
        traces = machine.start(getitem, [(shard, 0) for shard, own in zip(built, ids, strict=True) if len(own)])
        del built
        everyone = pl.concat(ids)
        precedence = identity(everyone) if outlines[0].layouts[0].person else everyone.cast(pl.UInt64, strict=False)
        people, order = Shards.held_by(machine, traces).renumbered(precedence.arg_sort().to_numpy())
        summary = summary_of(reduce(StandardRows.beside, outlines), counts, len(everyone))
        summary = replace(summary, unread_vertices=sum(table.unread_vertices for table in files))
        layout = summary.layout
        id_column = IdColumn.of(source, list(joined_tables(files).values()), layout.id_column)
        timezone = timezone_of(layout, options, zoned)
        release = Release(people, everyone.gather(order), summary, pl.concat(unusable), zoned, timezone, id_column)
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


def _read_piece(
    piece: Piece,
    files: list[Table],
    heads: dict[object, pl.DataFrame],
    options: ReadOptions,
    further: FurtherColumns | None,
) -> StandardRows:
    slices = [replace(files[table], rows=files[table].rows.slice(first, rows)) for table, first, rows in piece]
    tables = [table.with_head(heads[kind]) for kind, table in joined_tables(slices).items()]
    return standard_rows(tables, options, further)


def _outline(rows: StandardRows) -> tuple[RowCounts, StandardRows]:
    return RowCounts.of(rows.frame), replace(rows, frame=pl.DataFrame(), codes=None)


def _addressed(rows: StandardRows, first_row: int, only_id: str | None, shards: int) -> pl.DataFrame:
    frame = rows.frame.drop("text", "end_text", strict=False)
    unnamed = pl.int_range(first_row + 1, first_row + 1 + pl.len()) if only_id is None else pl.lit(only_id)
    frame = frame.with_columns(id=(pl.col("id") if "id" in frame else unnamed).cast(pl.String))
    return frame.with_columns(shard=(identity(frame["id"]).hash() % shards).cast(pl.UInt32))


def _delivered(machine: Machine, frames: list[Handle], first: int, last: int) -> list[Handle]:
    """One frame for each of the shards `first:last`, with rows in their order in the files."""
    branches = min(last - first, FAN_OUT)
    edges = [first + (last - first) * branch // branches for branch in range(branches + 1)]
    split = machine.start(_split, [(frame,) for frame in frames], edges)
    shares = [machine.start(getitem, [(parts, branch) for parts in split]) for branch in range(branches)]
    if branches == last - first:
        return machine.start(_together, [(own,) for own in shares])
    delivered = []
    for (start, stop), own in zip(pairwise(edges), shares, strict=True):
        step = -(-len(own) // (stop - start))
        fewer = machine.start(_together, [(own[at : at + step],) for at in range(0, len(own), step)])
        delivered += _delivered(machine, fewer, start, stop) if stop - start > 1 else fewer
    return delivered


def _split(frame: pl.DataFrame, edges: list[int]) -> list[pl.DataFrame]:
    return [frame.filter(pl.col("shard").is_between(start, stop, "left")) for start, stop in pairwise(edges)]


def _together(frames: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(frames, how="diagonal")


def _built(
    frame: pl.DataFrame, zoned: bool, timezone: str | None, has_taps: bool
) -> tuple[Traces | None, pl.Series, pl.Series]:
    if not frame["id"].count():
        return None, frame["id"].clear(), frame["id"].clear()
    return traces_of(frame.cast({"id": pl.Categorical(pl.Categories.random())}), "", zoned, timezone, has_taps)
