"""Tables in the format that a name asks for, never written over an input."""

import gzip
import io
import tempfile
from collections.abc import Iterable
from os import PathLike
from pathlib import Path

import polars as pl

from tracerisk.errors import Refusal
from tracerisk.io.drafts import write_files
from tracerisk.io.options import Source
from tracerisk.io.sources import files_of
from tracerisk.messages import notice

SHEET_ROWS = 1_048_575
_FORMULA = r"^'*[=+\-@\t\r]"
_NUMBER = r"^[+-]?\d+(\.\d+)?$"


def check_writable(targets: Iterable[Path], inputs: Iterable[Source | None]) -> None:
    """Refuse now what would fail after the long work. Creates nothing."""
    read = [file for source in inputs if source is not None for file in files_of(source)]
    targets = list(targets)
    if len({target.resolve() for target in targets}) < len(targets):
        raise Refusal("Two outputs have the same name. Give each its own.")
    for target in targets:
        if target.is_dir():
            raise Refusal(f"{target} is a folder. Pass --out the name of a file.")
        if target.exists() and any(target.samefile(file) for file in read):
            raise Refusal(f"{target} is an input, and would be overwritten. Pass --out another name.")
        if target.exists() and not target.is_file():
            raise Refusal(f"{target} is not a regular file. Pass --out the name of a file.")
        try:
            with tempfile.TemporaryFile(dir=next(folder for folder in target.absolute().parents if folder.exists())):
                pass
        except OSError as error:
            raise Refusal(f"{target} cannot be written ({error.strerror}). Pass --out another place.") from error


def write_table(table: pl.DataFrame, target: str | PathLike[str]) -> None:
    """Per-person output, for its owner alone."""
    write_files({Path(target): table_bytes(table, target)}, private=True)


def table_bytes(table: pl.DataFrame, target: str | PathLike[str]) -> bytes:
    """In the format that the name's ending asks for."""
    path, buffer = Path(target), io.BytesIO()
    endings = [ending.lower() for ending in path.suffixes[-2:]]
    if endings[-1:] == [".parquet"]:
        table.write_parquet(buffer)
    elif endings[-1:] == [".xlsx"]:
        if len(table) > SHEET_ROWS:
            raise Refusal(f"{len(table):,} rows do not fit in a workbook. Pass --out a name ending in .csv.")
        from xlsxwriter import Workbook

        with Workbook(buffer, {"in_memory": True}) as book:
            sheet = book.add_worksheet()
            sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
            for number, row in enumerate([tuple(table.columns), *_iso_times(table).iter_rows()]):
                sheet.write_row(number, 0, row)
    else:
        _iso_times(_escaped(table)).write_csv(buffer, separator="\t" if ".tsv" in endings else ",")
    content = buffer.getvalue()
    return gzip.compress(content, 3, mtime=0) if endings[-1:] == [".gz"] else content


def _iso_times(table: pl.DataFrame) -> pl.DataFrame:
    zones = {name: kind.time_zone for name, kind in table.schema.items() if isinstance(kind, pl.Datetime)}
    ending = {None: "", "UTC": "Z"}
    return table.with_columns(
        table[name].dt.to_string(f"%Y-%m-%dT%H:%M:%S%.f{ending.get(zone, '%:z')}") for name, zone in zones.items()
    )


def _escaped(table: pl.DataFrame) -> pl.DataFrame:
    """An apostrophe before each text that a spreadsheet would run as a formula. `unescaped` undoes it."""
    risky = {c.name: c.str.contains(_FORMULA) & ~c.str.contains(_NUMBER) for c in table if c.dtype == pl.String}
    if count := sum(marks.sum() for marks in risky.values()):
        notice(
            f"{count:,} cells would be formulas in a spreadsheet, so each starts with an added apostrophe. "
            "To get them unchanged, write .parquet or .xlsx."
        )
    return table.with_columns(
        pl.when(marks).then("'" + table[name]).otherwise(table[name]).alias(name)
        for name, marks in risky.items()
        if marks.any()
    )


def unescaped(texts: pl.Series) -> pl.Series:
    return texts.str.replace(r"^'('*[=+\-@\t\r])", "$1")
