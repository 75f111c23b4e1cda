"""JSON Lines and JSON documents."""

import json
import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from tracerisk.errors import Refusal
from tracerisk.io.columns.names import header_score
from tracerisk.io.formats import limits
from tracerisk.io.formats.files import File
from tracerisk.io.formats.geojson import table_of_features
from tracerisk.io.formats.google import google_records
from tracerisk.io.formats.table import Table, from_records, unnested
from tracerisk.io.options import ReadOptions


def read_json(file: File, options: ReadOptions) -> Table:
    """The layout is told from the content, because `.json` is used for all of them."""
    data = file.read().decode(options.encoding or "utf-8-sig").strip().encode()
    limits.check_json_nesting(data)
    if re.match(rb"\{[^\r\n]*\}[ \t]*[\r\n]\s*\{", data):
        lines = data.replace(b"\r", b"\n")
        if b'"geometry"' not in lines[: lines.index(b"\n")]:
            return _lines(lines)
        data = b"[" + b",".join(line for line in lines.split(b"\n") if line.strip()) + b"]"
    limits.check(len(data), limits.DOCUMENT_BYTES, "bytes in one JSON document", "Save it as JSON Lines.")
    try:
        # Numbers stay text, so that long ids keep their digits.
        return _table(json.loads(data, parse_int=str, parse_float=str), options)
    except json.JSONDecodeError as error:
        raise Refusal(f"it is not valid JSON, or is incomplete ({error}). Export it again.") from error
    except Refusal:
        raise
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise Refusal("its JSON is in no known layout. Save it as an array of flat records.") from error


def _lines(data: bytes) -> Table:
    if b"NaN" in data or b"Infinity" in data:  # not JSON, but what Python writes
        data = re.sub(rb'(?<=":) ?(NaN|-?Infinity)(?=[,}])', b"null", data)
    try:
        return Table(unnested(pl.read_ndjson(data, infer_schema_length=None).lazy()))
    except pl.exceptions.ComputeError as error:
        raise Refusal("one of its lines is not valid JSON, or is incomplete. Export it again.") from error


def _table(document: Any, options: ReadOptions) -> Table:
    if (records := google_records(document)) is not None:
        return Table(from_records(records), one_person=True)
    crs = None
    if isinstance(document, dict):
        crs = (document.get("crs") or {}).get("properties", {}).get("name")
        document = document["features"] if "features" in document else _records_in(document, options)
    if any("geometry" in record and "properties" in record for record in document[:10]):
        return table_of_features(document, crs)
    return Table(from_records(document))


def _records_in(document: dict[str, Any], options: ReadOptions) -> list[Any]:
    """The list that holds the data, however deep: GBFS has its stations under `data.stations`."""
    lists = dict(_lists(document, ""))
    if options.sheet in lists:
        return lists[options.sheet]
    telling = [name for name, records in lists.items() if header_score(list(records[0]), options.named_columns) > 1]
    if len(telling) > 1:
        raise Refusal(f"the lists {telling[:10]} could each hold the data. Pass --sheet NAME.")
    return lists[telling[0]] if telling else next(iter(lists.values())) if len(lists) == 1 else [document]


def _lists(document: dict[str, Any], prefix: str) -> Iterator[tuple[str, list[Any]]]:
    for name, value in document.items():
        if isinstance(value, dict):
            yield from _lists(value, f"{prefix}{name}.")
        elif isinstance(value, list) and value and isinstance(value[0], dict):
            yield prefix + name, value
