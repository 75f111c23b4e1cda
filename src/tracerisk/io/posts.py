"""Tables of posts: `id, time, text`, perhaps with geotags."""

from contextlib import suppress
from dataclasses import replace

import polars as pl

from tracerisk.errors import Doubts, Refusal
from tracerisk.io.columns.choosing import listing
from tracerisk.io.columns.head import Head
from tracerisk.io.columns.ids import IdColumn
from tracerisk.io.columns.layout import Layout
from tracerisk.io.columns.names import words
from tracerisk.io.columns.person import find_person
from tracerisk.io.columns.place_choice import PlaceChoice
from tracerisk.io.columns.time_choice import TimeChoice
from tracerisk.io.faults import REASONS, USABLE, RowCounts
from tracerisk.io.formats.table import Table
from tracerisk.io.options import Readable, ReadOptions
from tracerisk.io.reader import announce
from tracerisk.io.records import seconds_of
from tracerisk.io.rows import standard_rows
from tracerisk.io.values.numeric_times import SECOND
from tracerisk.io.values.positions import Position
from tracerisk.messages import notice

_TEXT = {"text", "post", "tweet", "message", "body", "content", "caption", "status"}
_NO_GEOTAG = Position("degrees", ["\0lat", "\0lon"])


def text_column(table: Table) -> str | None:
    """The wordiest column that is named like a post's text."""
    named = [name for name in table.names if _TEXT & set(words(name)) and set(words(name)) <= _TEXT | {"full", "raw"}]
    lengths = {name: table.sample(name).str.len_chars().sum() for name in named if not table.schema[name].is_nested()}
    return max(lengths, key=lengths.__getitem__, default=None)


def are_posts(tables: list[Table], options: ReadOptions) -> bool:
    """Whether there is text, and some row needs it for want of a position."""
    if not tables or not all(text_column(table) for table in tables):
        return False
    if options.places is not None or options.place:
        return False
    start, end = _geotag(tables[0], options)
    if start is _NO_GEOTAG:
        return True
    untagged = tables[0].rows.select(tables[0].text(start.columns[0]).null_count()).collect().item()
    return end is None and untagged > 0


def _geotag(table: Table, options: ReadOptions) -> tuple[Position, Position | None]:
    with suppress(Refusal):
        start, end = PlaceChoice(Head(table, options)).positions()
        if start.kind != "bare code":
            return start, end
    return _NO_GEOTAG, None


def id_column_of(source: Readable, tables: list[Table], options: ReadOptions) -> IdColumn:
    return IdColumn.of(source, tables, _layout(tables[0], options).id_column)


def announce_posts(source: Readable, tables: list[Table], options: ReadOptions) -> None:
    layout = _layout(tables[0], options)
    geotag = [name for name in layout.position.columns if name in tables[0].names]
    announce(replace(layout, position=Position("degrees", [*geotag, layout.kept["words"]])), source)


def posts_of(tables: list[Table], options: ReadOptions) -> pl.DataFrame:
    """`id, time, text, lat, lon`. A post without a usable geotag has null coordinates."""
    blank = {name: pl.lit(None, pl.Float64) for name in _NO_GEOTAG.columns}
    tables = [Table(table.rows.with_columns(**blank), table.crs) for table in tables]
    rows = standard_rows(tables, options, find=lambda table: _layout(table, options))
    reason = pl.col("reason")
    about_place = [
        n for n, name in enumerate(REASONS) if "time" not in name and "id" not in name.split() and "cells" not in name
    ]
    tagged = reason == USABLE
    timed = pl.col("us").is_not_null() & reason.is_in([USABLE, *about_place])
    frame = rows.frame.with_columns(pl.when(tagged).then(pl.col("lat", "lon")))
    unread = pl.when(reason.is_in(about_place)).then(REASONS.index("unreadable time")).otherwise(reason)
    frame = frame.with_columns(reason=pl.when(timed).then(USABLE).otherwise(unread).cast(pl.UInt8))
    if excluded := RowCounts.of(frame).excluded():
        notice("Posts left out: " + "; ".join(f"{count:,} {why}" for why, count in excluded.items()) + ".")
    frame = frame.filter(reason == USABLE)
    zoned = bool(options.timezone or frame["zoned"].any())
    us = pl.Series(seconds_of(frame["us"], frame["zoned"], zoned, options.timezone) * SECOND).round().cast(pl.Int64)
    who = pl.col("id").cast(pl.String) if "id" in frame else pl.lit("1")
    return frame.select(
        id=who, time=us.cast(pl.Datetime("us", "UTC" if zoned else None)), text="words", lat="lat", lon="lon"
    )


def _layout(table: Table, options: ReadOptions) -> Layout:
    if (text := text_column(table)) is None:
        raise Refusal(f"no column is named like a post's text. Rename one of these to text: {listing(table)}.")
    doubts = Doubts()
    with doubts.noted():
        person = find_person(table, options)
    with doubts.noted():
        time, _ = TimeChoice(Head(table, options)).times(None, None, is_trip=False)
    doubts.refuse_any()
    return Layout(person, time.names, _geotag(table, options)[0], one_person=not person, kept={"words": text})
