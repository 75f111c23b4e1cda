"""Any source becomes tables: one, or one per layout where a folder's files differ."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from tracerisk.errors import Refusal, is_lack_of_memory
from tracerisk.io.formats.delimited import NOT_UTF8, read_delimited, read_plt
from tracerisk.io.formats.files import File, list_files
from tracerisk.io.formats.frames import read_frame
from tracerisk.io.formats.geopackage import read_geopackage
from tracerisk.io.formats.gpx import read_gpx
from tracerisk.io.formats.jsons import read_json
from tracerisk.io.formats.parquet import read_parquet
from tracerisk.io.formats.table import FILE_PERSON, Table
from tracerisk.io.formats.workbook import read_workbook
from tracerisk.io.options import Readable, ReadOptions

FORMATS: dict[str, Callable[[File, ReadOptions], Table]] = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt", ".psv", ".dat"), read_delimited),
    **dict.fromkeys((".parquet", ".pq", ".parq", ".geoparquet"), read_parquet),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), read_workbook),
    **dict.fromkeys((".json", ".jsonl", ".ndjson", ".geojson", ".geojsonl"), read_json),
    ".gpx": read_gpx,
    ".gpkg": read_geopackage,
    ".plt": read_plt,
}
COMPANIONS = ("readme", "license", "licence", "labels", "notes", "settings")
"""Text files that come with data sets and hold no records."""


@dataclass(frozen=True, eq=False, repr=False)
class LoadedSource:
    """A source whose tables are in memory, so that its files are not needed again."""

    path: Path | None
    files: list[Path]
    tables: list[Table]
    options: ReadOptions

    @property
    def columns(self) -> list[str]:
        """The names of the columns."""
        return self.tables[0].names


def as_path(source: object) -> Path | None:
    return Path(source) if isinstance(source, str | PathLike) else None


def origin_of(source: Readable) -> Path | None:
    """The path that a source's rows come from, if it is no frame."""
    return source.path if isinstance(source, LoadedSource) else as_path(source)


def options_for(source: Readable, options: ReadOptions) -> ReadOptions:
    """What was read already keeps its own options. Those that are given for several files apply to the others."""
    if not isinstance(source, LoadedSource):
        return options
    if not options.shared and options is not source.options and options.any_given:
        raise Refusal("This data was read already. Give the options for reading it to tracerisk.read().")
    return source.options


def files_of(source: Readable) -> list[Path]:
    """Every file on disk that reading the source could touch."""
    if isinstance(source, LoadedSource):
        return source.files
    path = as_path(source)
    if path is None:
        return []
    with blamed_on(source):
        return [path] if path.is_file() else [file.path for file in list_files(path)[0]]


@contextmanager
def blamed_on(source: Readable) -> Iterator[None]:
    """Whatever goes wrong in reading becomes one refusal that starts with the source's name."""
    name = origin_of(source) or "the data frame"
    try:
        yield
    except Refusal as error:
        raise Refusal(f"{name}: {error.with_options}") from error
    except UnicodeError as error:
        raise Refusal(f"{name}: {NOT_UTF8}") from error
    except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        if is_lack_of_memory(error):
            raise MemoryError from error
        if isinstance(error, OSError):
            raise Refusal(f"{name}: it cannot be read ({error.strerror or error}). Check the file.") from error
        detail = str(error).split("\n")[0][:120]
        if "utf-8" in detail.lower() or "utf8" in detail.lower():
            raise Refusal(f"{name}: {NOT_UTF8}") from error
        if "CSV malformed" in detail or detail.startswith('could not parse `"'):
            detail = "a quotation mark is never closed, or stands inside a cell that is not quoted"
        raise Refusal(f"{name}: it is damaged or incomplete ({detail}). Export it again.") from error


def open_tables(source: Readable, options: ReadOptions, member: str | None = None) -> list[Table]:
    """`member` picks one file out of a collection that has it, such as a GTFS feed's `stops.txt`."""
    return list(joined_tables(file_tables(source, options, member)).values())


def joined_tables(files: list[Table]) -> dict[object, Table]:
    """One table for each kind."""
    alike: dict[object, list[Table]] = defaultdict(list)
    for table in files:
        alike[table.kind].append(table)
    return {
        kind: replace(own[0], rows=pl.concat([table.rows for table in own]), size=sum(table.size for table in own))
        for kind, own in alike.items()
    }


def file_tables(source: Readable, options: ReadOptions, member: str | None = None) -> list[Table]:
    if isinstance(source, LoadedSource):
        return source.tables
    path = as_path(source)
    if path is None:
        return [read_frame(source)]
    files, collection = list_files(path)
    if member and (chosen := [file for file in files if file.unpacked_name.name.lower() == member]):
        files = chosen[:1]
        collection = False
    if not collection:
        if files[0].empty:
            raise Refusal("it is empty. Export it again.")
        return [FORMATS.get(files[0].suffix, read_delimited)(files[0], options)]
    files = [f for f in files if f.suffix in FORMATS and f.unpacked_name.stem.lower() not in COMPANIONS and not f.empty]
    if not files:
        raise Refusal(f"it holds no files to read. They must end in one of {', '.join(FORMATS)}.")
    tables = []
    for file, person in zip(files, _people(files), strict=True):
        with blamed_on(file.inner):
            table = FORMATS[file.suffix](file, options)
            extra = {name: value for name, value in _partitions(file).items() if name not in table.schema}
            extra |= {FILE_PERSON: person} if person else {}
            rows = table.rows.with_columns(pl.lit(value).alias(name) for name, value in extra.items())
            if table.names:
                tables.append(Table(rows, table.crs, size=table.size))
    return tables


def open_table(source: Readable, options: ReadOptions, member: str | None = None) -> Table:
    """For sources that are one table, such as a key or a list of places."""
    tables = open_tables(source, options, member)
    if len(tables) != 1:
        raise Refusal("its files do not all have the same columns. Name one file.")
    return tables[0]


def _partitions(file: File) -> dict[str, str]:
    """Columns that are written into folder names, as in `user=7/part-0.parquet`."""
    return {
        unquote(part.split("=")[0]): unquote(part.split("=", 1)[1]) for part in file.inner.parent.parts if "=" in part
    }


def _people(files: list[File]) -> list[str | None]:
    """Whom each file stands for if it has no id column: its subfolder, or else itself."""
    paths = [file.unpacked_name.with_suffix("").parts for file in files]
    # A folder that wraps everything is no person, unless it is the only folder.
    while all(len(parts) > 2 and parts[0] == paths[0][0] for parts in paths):
        paths = [parts[1:] for parts in paths]
    if files[0].archive and all(len(parts) > 1 and parts[0] == paths[0][0] for parts in paths):
        paths = [parts[1:] for parts in paths]
    people: list[str | None] = []
    for file, parts in zip(files, paths, strict=True):
        whole = (file.path / file.inner if file.archive else file.path).absolute()
        if file.suffix == ".plt" and whole.parent.name.lower() == "trajectory":
            people.append(whole.parent.parent.name)
        else:
            people.append(None if _partitions(file) or file.inner.name.startswith("part-") else parts[0])
    return people
