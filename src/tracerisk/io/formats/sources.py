"""Any source becomes tables: one, or one per layout where a folder's files differ."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

import polars as pl

from tracerisk.errors import Refusal, is_lack_of_memory
from tracerisk.io.formats import folders
from tracerisk.io.formats.arrow import read_feather, read_parquet
from tracerisk.io.formats.batches import Batches
from tracerisk.io.formats.delimited import (
    NOT_UTF8,
    read_delimited,
    read_plt,
)
from tracerisk.io.formats.files import File, list_files
from tracerisk.io.formats.frames import read_frame
from tracerisk.io.formats.gis import read_geopackage, read_kml, read_shapefile
from tracerisk.io.formats.gpx import read_gpx
from tracerisk.io.formats.jsons import read_json
from tracerisk.io.formats.table import Table
from tracerisk.io.formats.unreadable import SIGN_BYTES, refuse_known_format
from tracerisk.io.formats.workbook import read_workbook
from tracerisk.io.options import Readable, ReadOptions

FORMATS: dict[str, Callable[[File, ReadOptions], Table]] = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt", ".psv", ".dat"), read_delimited),
    **dict.fromkeys((".parquet", ".pq", ".parq", ".geoparquet"), read_parquet),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), read_workbook),
    **dict.fromkeys((".json", ".jsonl", ".ndjson", ".geojson", ".geojsonl"), read_json),
    **dict.fromkeys((".feather", ".arrow", ".ipc"), read_feather),
    ".shp": read_shapefile,
    ".kml": read_kml,
    ".gpx": read_gpx,
    ".gpkg": read_geopackage,
    ".plt": read_plt,
}


class UnreadableInput(Refusal):
    """A refusal that arose in reading, so that the options which it names are those for reading."""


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
        raise UnreadableInput(f"{name}: {error.with_options}") from error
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
        kind: replace(
            own[0],
            rows=pl.concat([table.rows for table in own]),
            size=sum(table.size for table in own),
            unread_vertices=sum(table.unread_vertices for table in own),
        )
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
    if collection:
        return _collection_tables(files, options)
    if files[0].empty:
        raise Refusal("it is empty. Export it again.")
    return [_reader_of(files[0])(files[0], options)]


def _reader_of(file: File) -> Callable[[File, ReadOptions], Table]:
    return FORMATS.get(file.suffix, read_delimited)


def _collection_tables(files: list[File], options: ReadOptions) -> list[Table]:
    chosen = folders.data_files(files, options.files)
    is_named = bool(chosen and options.files)
    files = [file for file in (chosen or folders.data_files(files, None) * options.shared) if not file.empty]
    if not files:
        raise Refusal(f"it holds no files to read. Check --files, or end their names in one of {', '.join(FORMATS)}.")
    if not is_named and (unknown := [file for file in files if file.suffix not in FORMATS]):
        if len(unknown) == len(files):
            with blamed_on(unknown[0].inner):
                refuse_known_format(unknown[0], unknown[0].start(SIGN_BYTES))
        folders.refuse_unread(unknown, [file for file in files if file.suffix in FORMATS])
    tables = []
    batches = Batches(options)
    for file, columns in zip(files, folders.columns_from_paths(files), strict=True):
        reader = _reader_of(file)
        with blamed_on(file.inner):
            if reader in (read_delimited, read_plt) and batches.add(file, columns):
                continue
            if (table := reader(file, options)).names:
                tables.append(folders.with_columns(replace(table, member=str(file.inner)), columns))
    return tables + batches.tables()


def open_table(source: Readable, options: ReadOptions, member: str | None = None) -> Table:
    """For sources that are one table, such as a key or a list of places."""
    tables = open_tables(source, options, member)
    if len(tables) != 1:
        raise Refusal("its files do not all have the same columns. Name one file.")
    return tables[0]
