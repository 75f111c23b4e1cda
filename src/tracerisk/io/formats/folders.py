"""The files of a folder, a pattern or an archive: which to read, and whom each stands for."""

import re
from dataclasses import replace
from fnmatch import fnmatch
from urllib.parse import unquote

import polars as pl

from tracerisk.errors import Refusal
from tracerisk.io.columns.names import word_set
from tracerisk.io.formats.files import File
from tracerisk.io.formats.table import FILE_PERSON, Table

COMPANIONS = re.compile(
    r"(?i)(read.?me|licen[cs]e|copying|citation|changelog|labels|notes|settings|timeline edits|tombstones"
    r"|encrypted backups)\b|.*\.recipe$"
)
"""The names of files that come with data sets and hold no records."""
NOT_DATA = word_set(
    ".md .rst .rtf .doc .docx .odt .pdf .htm .html .css .js .py .r .ipynb .sh .bib .ini .yml .yaml .png .jpg "
    ".jpeg .gif .svg .crc .md5 .sha256 .shx .dbf .prj .cpg .sbn .sbx .qix .qpj .qmd .lyr"
)
"""Endings of documents, code and pictures, and of a Shapefile's further parts."""
HIVE_BLANK = "__HIVE_DEFAULT_PARTITION__"
_GOOGLE_MONTH = re.compile(r"(19|20)\d\d_[^\W\d_]+")
_GOOGLE_WHOLE = re.compile(r"(?i)records|timeline|location.history")


def data_files(files: list[File], pattern: str | None) -> list[File]:
    """Those that `--files` names, or else all but the ones that cannot hold records."""
    if pattern:
        return [file for file in files if fnmatch(str(file.inner), pattern) or fnmatch(file.inner.name, pattern)]
    return [
        file
        for file in files
        if file.suffix not in NOT_DATA
        and not COMPANIONS.match(file.unpacked_name.stem)
        and not file.inner.name.lower().endswith(".shp.xml")
    ]


def columns_from_paths(files: list[File]) -> list[dict[str, str | None]]:
    """Per file: the columns in its folders' names, as in `user=7/part-0.parquet`, or else whom it stands for."""
    is_alone = len(files) == 1 and files[0].suffix != ".plt"  # it is read as if it had been named
    columns: list[dict[str, str | None]] = []
    for file, person in zip(files, _people(files), strict=True):
        pairs = [map(unquote, part.split("=", 1)) for part in file.inner.parts[:-1] if "=" in part]
        own: dict[str, str | None] = {name: None if value == HIVE_BLANK else value for name, value in pairs}
        columns.append(own if own or is_alone or file.inner.name.startswith("part-") else {FILE_PERSON: person})
    return columns


def _people(files: list[File]) -> list[str]:
    """Whom each file stands for if it has no id column: its subfolder, or else itself."""
    paths = [_own_parts(file) for file in files]
    # A folder that wraps everything is no person, unless it is the only folder.
    while all(len(parts) > 2 and parts[0] == paths[0][0] for parts in paths):
        paths = [parts[1:] for parts in paths]
    if files[0].archive and all(len(parts) > 1 and parts[0] == paths[0][0] for parts in paths):
        paths = [parts[1:] for parts in paths]
    people = [parts[0] for parts in paths]
    for number, file in enumerate(files):
        if file.suffix == ".plt":
            folder = (file.path / file.inner if file.archive else file.path).absolute().parent
            people[number] = folder.parent.name if folder.name.lower() == "trajectory" else people[number]
    return people


def _own_parts(file: File) -> tuple[str, ...]:
    """The parts of its path. Those that Google gives every export are replaced by one."""
    *folders, _ = file.inner.parts
    stem = file.unpacked_name.stem
    if file.suffix == ".json" and _GOOGLE_MONTH.fullmatch(stem):
        return (*_without_export(folders[:-2] if folders[-1:] == [stem[:4]] else folders), "export")
    if file.suffix == ".json" and _GOOGLE_WHOLE.fullmatch(stem):
        return (*_without_export(folders), "export")
    return (*folders, stem)


def _without_export(folders: list[str]) -> list[str]:
    return folders[: folders.index("Takeout")] if "Takeout" in folders else folders


def with_columns(table: Table, columns: dict[str, str | None]) -> Table:
    added = (pl.lit(value, pl.String).alias(name) for name, value in columns.items() if name not in table.schema)
    return replace(table, rows=table.rows.with_columns(added))


def refuse_unread(files: list[File], readable: list[File]) -> None:
    names = ", ".join(repr(str(file.inner)) for file in files[:3])
    more = f" and {len(files) - 3:,} more" if len(files) > 3 else ""
    remedy = f"pass --files '*{files[0].inner.suffix}' to read them as text"
    if readable:
        remedy = f"pass --files '*{readable[0].inner.suffix}' to leave them out"
    raise Refusal(f"{names}{more} may hold records, in no format that tracerisk reads. Convert them, or {remedy}.")
