"""`tracerisk.read`."""

from dataclasses import replace
from typing import Unpack

from tracerisk.io import reader
from tracerisk.io.capacity import LOAD, check_capacity
from tracerisk.io.formats.sources import blamed_on, files_of, options_for, origin_of
from tracerisk.io.formats.table import Table
from tracerisk.io.options import Readable, Reading
from tracerisk.io.posts import announce_posts, are_posts, posts_of
from tracerisk.io.reader import Dataset
from tracerisk.io.saved_layout import read_options


def read(source: Readable, **reading: Unpack[Reading]) -> Dataset:
    """Read records, trips or posts once. Every function takes the result in place of the file.

    It keeps the reading options, and holds every column in memory.
    """
    options = options_for(source, read_options(**reading))
    tables, records = reader.open_source(source, options)
    check_capacity(LOAD, records)
    with blamed_on(source):
        tables = [_in_memory(table) for table in tables]
        is_posts = are_posts(tables, options)
        if is_posts:
            posts_of(tables, options)  # refuses now what it would refuse later
            announce_posts(source, tables, options)
    release = None if is_posts else reader.announced(reader.read(source, options, tables=tables), source)
    files = [file.absolute() for file in files_of(source)]
    return Dataset(origin_of(source), files, tables, options, release)


def _in_memory(table: Table) -> Table:
    rows = table.rows.collect()
    return replace(table, rows=rows.lazy(), size=len(rows))
