"""JSON Lines, JSON arrays of records, and GeoJSON."""

import json
import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from tracerisk.errors import Refusal
from tracerisk.io.formats import limits
from tracerisk.io.formats.files import File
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
        return _table(json.loads(data, parse_int=str, parse_float=str))
    except json.JSONDecodeError as error:
        raise Refusal(f"it is not valid JSON, or is incomplete ({error}). Export it again.") from error
    except (AttributeError, LookupError, TypeError) as error:
        raise Refusal("its JSON is in no known layout. Save it as an array of flat records.") from error


def _lines(data: bytes) -> Table:
    if b"NaN" in data or b"Infinity" in data:  # not JSON, but what Python writes
        data = re.sub(rb'(?<=":) ?(NaN|-?Infinity)(?=[,}])', b"null", data)
    try:
        return Table(unnested(pl.read_ndjson(data, infer_schema_length=None).lazy()))
    except pl.exceptions.ComputeError as error:
        raise Refusal("one of its lines is not valid JSON, or is incomplete. Export it again.") from error


def _table(document: Any) -> Table:
    if (records := google_records(document)) is not None:
        return Table(from_records(records), one_person=True)
    crs = None
    if isinstance(document, dict):
        crs = (document.get("crs") or {}).get("properties", {}).get("name")
        lists = [
            value for value in document.values() if isinstance(value, list) and value and isinstance(value[0], dict)
        ]
        document = document.get("features", lists[0] if len(lists) == 1 else [document])
    features = any("geometry" in record and "properties" in record for record in document[:10])
    return Table(from_records(_points(document) if features else document), crs=crs)


def _points(features: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    for feature in features:
        known = dict(feature.get("properties") or {})
        if "id" in feature:
            known.setdefault("id", feature["id"])
        line = (feature.get("geometry") or {}).get("coordinates") or [None, None]
        times = known.pop("coordTimes", None) or known.pop("times", None)
        times = times or known.pop("coordinateProperties", {}).get("times")
        if not isinstance(line[0], list):
            yield {**known, "lon": line[0], "lat": line[1]}
        elif times:
            if isinstance(times[0], list):
                line = [point for part in line for point in part]
                times = [time for part in times for time in part]
            for point, time in zip(line, times, strict=False):
                yield {**known, "time": time, "lon": point[0], "lat": point[1]}
        else:
            yield {
                **known,
                "start_lon": line[0][0],
                "start_lat": line[0][1],
                "end_lon": line[-1][0],
                "end_lat": line[-1][1],
            }
