"""CSV, TSV and their kin, and GeoLife's `.plt`."""

import csv
import re
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from tracerisk.errors import Refusal
from tracerisk.io.formats import limits
from tracerisk.io.formats.files import File, size_of
from tracerisk.io.formats.table import HEADER_ROWS, SURPLUS, Table, column_names, find_header
from tracerisk.io.formats.unreadable import refuse_known_format
from tracerisk.io.options import ReadOptions

SEPARATORS = ",;\t| "
NOT_UTF8 = "it is not UTF-8 text. Save it as CSV UTF-8, or pass --encoding, such as --encoding cp1252 or utf-16."
HEAD_BYTES = 2 * limits.LINE_BYTES
"""The header is searched for in so many."""
START_BYTES = 4_096
"""Enough of a file to tell whether it is laid out as another."""
_PADDING = re.compile(rb"\0+(?![^,;\t|\r\n])|(?<![^,;\t|\n])\0+")
"""Some loggers fill each cell to a fixed width with NUL bytes."""


@dataclass(frozen=True)
class Dialect:
    """How a text file is laid out. Searching for it is slow, so the files of a folder share one where they can."""

    names: tuple[str, ...]
    separator: str = ","
    line_end: str = "\n"
    skip: int = 0
    """Lines before the data."""
    start: re.Pattern[bytes] | None = None
    """What the files of this dialect start with. None if they need mending before they can be scanned."""
    line_bytes: float = 64.0

    def fits(self, start: bytes) -> bool:
        return bool(self.start and self.start.match(start)) and not _needs_mending(start, self.separator)

    def scan(self, content: Path | bytes) -> pl.LazyFrame:
        return pl.scan_csv(
            content,
            has_header=False,
            schema=dict.fromkeys([*self.names, SURPLUS], pl.String),
            skip_lines=self.skip,
            separator=self.separator,
            eol_char=self.line_end,
            truncate_ragged_lines=True,
            missing_columns="insert",
            extra_columns="ignore",
            raise_if_empty=False,
            glob=False,
        )


GEOLIFE = Dialect(("lat", "lon", "\0zero", "altitude", "\0days", "date", "time_utc"), skip=6, start=re.compile(b""))


def read_plt(file: File, options: ReadOptions) -> Table:
    return Table(GEOLIFE.scan(file.content()), one_person=True)


def read_delimited(file: File, options: ReadOptions) -> Table:
    content = in_utf8(file, options)
    head = head_of(content)
    refuse_known_format(file, head)
    if b"\0" in head:
        content = _PADDING.sub(b"", whole(content))
        head = head_of(content)
        if b"\0" in head:
            raise Refusal(f"it has NUL bytes within its cells, so {NOT_UTF8}")
    dialect = dialect_of(head, options)
    if _needs_mending(head, dialect.separator):
        # A quote opens a cell only at its very start.
        content = re.sub(f'(?<={re.escape(dialect.separator)}) +(?="[^"])'.encode(), b"", whole(content))
    length = size_of(content)
    return Table(dialect.scan(content), size=round(length / dialect.line_bytes))


def in_utf8(file: File, options: ReadOptions) -> Path | bytes:
    return file.read().decode(options.encoding).encode() if options.encoding else file.content()


def dialect_of(head: bytes, options: ReadOptions) -> Dialect:
    line_end = b"\r" if b"\r" in head and b"\n" not in head else b"\n"
    lines = head.split(line_end, HEADER_ROWS)[:HEADER_ROWS]
    limits.check(max(map(len, lines)), limits.LINE_BYTES, "bytes in one line", "Check that it is a table.")
    texts = [line.decode("utf-8-sig", "replace").replace("\r", "")[:100_000] for line in lines]
    if not any(text.strip() for text in texts):
        raise Refusal("it is empty. Export it again.")
    separator, at, score, header = _layout(texts, options)
    names = column_names(header, score, options)
    if names:
        start = rb"[^\n]*\n" * at + re.escape(lines[at] + line_end)
    else:
        names = [str(number) for number in range(1, len(header) + 1)]
        start = _like(header, separator) if at == 0 and line_end == b"\n" else b"(?!)"
        at -= 1
    line_bytes = len(head) / max(head.count(line_end), 1)
    return Dialect(tuple(names), separator, line_end.decode(), at + 1, re.compile(start), line_bytes)


def _like(cells: list[str], separator: str) -> bytes:
    """A pattern for a line with as many cells, which has numbers, dates and other text in the same places."""
    other = f"[^{re.escape(separator)}\n]*"
    kinds = (r"-?\d+(?:\.\d+)?", rf"\d+[-/.]\d+[-/.]\d{other}", other)
    patterns = [next((kind for kind in kinds if re.fullmatch(kind, cell)), other) for cell in cells]
    return (re.escape(separator).join(patterns) + r"\r?(?:\n|$)").encode()


def _needs_mending(head: bytes, separator: str) -> bool:
    return b"\0" in head or (b' "' in head and bool(re.search(f'{re.escape(separator)} +"'.encode(), head)))


def whole(content: Path | bytes) -> bytes:
    return content if isinstance(content, bytes) else content.read_bytes()


def head_of(content: Path | bytes, length: int = HEAD_BYTES) -> bytes:
    if isinstance(content, bytes):
        return content[:length]
    with content.open("rb") as stream:
        return stream.read(length)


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
