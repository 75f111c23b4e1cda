"""CSV, TSV and their kin, and GeoLife's `.plt`."""

import csv
import re
from pathlib import Path

import polars as pl

from tracerisk.errors import Refusal
from tracerisk.io.formats import limits
from tracerisk.io.formats.files import File
from tracerisk.io.formats.table import HEADER_ROWS, SURPLUS, Table, column_names, find_header
from tracerisk.io.options import ReadOptions

SEPARATORS = ",;\t| "
NOT_UTF8 = "it is not UTF-8 text. Save it as CSV UTF-8, or pass --encoding, such as --encoding cp1252 or utf-16."


def read_delimited(file: File, options: ReadOptions) -> Table:
    content = file.read().decode(options.encoding).encode() if options.encoding else file.content()
    head = _head(content)
    if b"\0" in head:
        raise Refusal(NOT_UTF8)
    line_end = b"\r" if b"\r" in head and b"\n" not in head else b"\n"
    lines = head.split(line_end, HEADER_ROWS)[:HEADER_ROWS]
    limits.check(max(map(len, lines)), limits.LINE_BYTES, "bytes in one line", "Check that it is a table.")
    texts = [line.decode("utf-8-sig", "replace").replace("\r", "")[:100_000] for line in lines]
    if not any(text.strip() for text in texts):
        raise Refusal("it is empty. Export it again.")
    separator, at, score, header = _layout(texts, options)
    names = column_names(header, score, options)
    columns = names or [str(number) for number in range(1, len(header) + 1)]
    if any(re.search(f'{re.escape(separator)} +"', text) for text in texts[at:]):
        # A quote opens a cell only at its very start.
        whole = content if isinstance(content, bytes) else content.read_bytes()
        content = re.sub(f'(?<={re.escape(separator)}) +(?="[^"])'.encode(), b"", whole)
    length = len(content) if isinstance(content, bytes) else content.stat().st_size
    size = length * head.count(line_end) // len(head)
    return Table(_scan(content, columns, at + bool(names), separator, line_end.decode()), size=size)


def read_plt(file: File, options: ReadOptions) -> Table:
    names = ["lat", "lon", "unused", "altitude", "days", "date", "time_utc"]
    return Table(_scan(file.content(), names, 6, ",", "\n").drop("unused", "days"), one_person=True)


def _head(content: Path | bytes) -> bytes:
    if isinstance(content, bytes):
        return content[: 2 * limits.LINE_BYTES]
    with content.open("rb") as stream:
        return stream.read(2 * limits.LINE_BYTES)


def _layout(lines: list[str], options: ReadOptions) -> tuple[str, int, int, list[str]]:
    """The separator, and the header's line, score and cells."""
    layouts = []
    for separator in SEPARATORS:
        rows = [next(csv.reader([line], delimiter=separator, skipinitialspace=True), []) for line in lines]
        at, score = find_header(rows, options)
        layouts.append((separator, at, score, rows[at]))
    *usual, spaces = layouts
    best = max(usual, key=lambda layout: (layout[2], len(layout[3])))
    # Spaces also stand inside names and titles, so they separate only where nothing else does.
    return best if len(best[3]) > 1 and (best[2] >= 2 or spaces[2] < 4) else spaces


def _scan(content: Path | bytes, names: list[str], skip: int, separator: str, line_end: str) -> pl.LazyFrame:
    return pl.scan_csv(
        content,
        has_header=False,
        schema=dict.fromkeys([*names, SURPLUS], pl.String),
        skip_lines=skip,
        separator=separator,
        eol_char=line_end,
        truncate_ragged_lines=True,
        missing_columns="insert",
        extra_columns="ignore",
        raise_if_empty=False,
        glob=False,
    )
