"""Text files that are laid out alike are parsed as one, which is many times as fast as one by one."""

from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import polars as pl

from tracerisk.io.formats.delimited import GEOLIFE, START_BYTES, Dialect, dialect_of, head_of, in_utf8, whole
from tracerisk.io.formats.files import File, size_of
from tracerisk.io.formats.table import Table
from tracerisk.io.formats.unreadable import refuse_known_format
from tracerisk.io.options import ReadOptions

BATCH_BYTES = 16_000_000
"""Enough for the overhead not to matter. A larger file is scanned in place."""
_NEXT_FILE = "\x1c"
"""ASCII's file separator. A line of it stands before each file's rows."""
PathColumns = dict[str, str | None]


@dataclass
class _Batch:
    dialect: Dialect
    member: str
    contents: list[Path | bytes] = field(default_factory=list)
    columns: list[PathColumns] = field(default_factory=list)
    length: int = 0

    def table(self) -> Table:
        added = pl.DataFrame(self.columns, dict.fromkeys(self.columns[0], pl.String)).drop(
            self.dialect.names, strict=False
        )
        schema = {**self.dialect.scan(b"").collect_schema(), **added.schema}
        rows = pl.defer(partial(_parsed, self.dialect, self.contents, added), schema=schema, validate_schema=False)
        size = round(self.length / self.dialect.line_bytes)
        return Table(rows, one_person=self.dialect is GEOLIFE, size=size, member=self.member)


def _parsed(dialect: Dialect, contents: list[Path | bytes], added: pl.DataFrame) -> pl.DataFrame:
    line_end = dialect.line_end.encode()
    parts = []
    for content in contents:
        body = b"".join(whole(content).split(line_end, dialect.skip)[dialect.skip :])
        parts += [_NEXT_FILE.encode(), body.removesuffix(line_end)] if body else [_NEXT_FILE.encode()]
    rows = replace(dialect, skip=0).scan(line_end.join(parts)).collect()
    is_border = rows[:, 0].eq_missing(_NEXT_FILE)
    if is_border.sum() != len(contents):
        raise pl.exceptions.ComputeError("CSV malformed")  # a quotation mark in one file ran on into the next
    rows = rows.filter(~is_border)
    return rows.hstack(added[(is_border.cum_sum() - 1).filter(~is_border)]) if added.width else rows


class Batches:
    """The layout is searched for once. Every other file's start is checked against it."""

    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self._batches: list[_Batch] = []

    def add(self, file: File, columns: PathColumns) -> bool:
        """False if the file has to be read by itself."""
        content = in_utf8(file, self._options)
        content = content if isinstance(content, bytes) else content.absolute()
        length = size_of(content)
        start = head_of(content, START_BYTES)
        is_geolife = file.suffix == ".plt"
        if length > BATCH_BYTES or b"\0" in start:
            return False
        alike = (one for one in reversed(self._batches) if (one.dialect is GEOLIFE) == is_geolife)
        batch = next(
            (one for one in alike if one.dialect.fits(start) and one.columns[0].keys() == columns.keys()), None
        )
        if batch is None or batch.length > BATCH_BYTES:
            refuse_known_format(file, start)
            dialect = batch.dialect if batch else GEOLIFE if is_geolife else dialect_of(head_of(content), self._options)
            if not dialect.fits(start):
                return False
            batch = _Batch(dialect, str(file.inner))
            self._batches.append(batch)
        batch.contents.append(content)
        batch.columns.append(columns)
        batch.length += length
        return True

    def tables(self) -> list[Table]:
        return [batch.table() for batch in self._batches]
