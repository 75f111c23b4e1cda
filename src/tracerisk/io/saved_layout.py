"""The file that `inspect --save-layout` writes: reading options, settled once."""

import json
import os
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, Unpack

from tracerisk.errors import Refusal
from tracerisk.io.formats.sources import as_path, blamed_on
from tracerisk.io.options import COLUMN_OPTIONS, Reading, ReadOptions, Target
from tracerisk.io.output.drafts import write_files
from tracerisk.io.output.targets import content_of, refuse_to_replace
from tracerisk.io.release import ReadSummary

FORMAT = 1
KEY = "tracerisk_layout"
"""Its value is the format."""
_SAVED = [
    field.name for field in fields(ReadOptions) if field.name not in ("layout", "background_layout", "unit", "shared")
]
_ALTERNATIVES = (("lat", "lon", "place"), ("end_lat", "end_lon", "end_place"), ("id", "one_person"))
"""An option that is given replaces all that the layout says about the same thing."""


def read_options(**reading: Unpack[Reading]) -> ReadOptions:
    """What the user said, on top of any layout that they named."""
    options = ReadOptions(**reading)
    if options.layout is None:
        return options
    given = {name for name in _SAVED if (value := getattr(options, name)) is not None and value is not False}
    given.update(*(names for names in _ALTERNATIVES if given.intersection(names)))
    with blamed_on(options.layout):
        saved = _loaded(Path(options.layout))
        return replace(options, **{name: value for name, value in saved.items() if name not in given})


def background_options(options: ReadOptions) -> ReadOptions:
    """Its own layout if it has one. Otherwise each option applies to whichever file it fits."""
    if options.background_layout is None:
        return replace(options, shared=True)
    return replace(read_options(layout=options.background_layout), shared=True)


def _loaded(file: Path) -> dict[str, Any]:
    try:
        saved = dict(json.loads(file.read_bytes()))
        is_later = saved.pop(KEY) > FORMAT
    except (KeyError, TypeError, ValueError, RecursionError) as error:
        raise Refusal("it is no layout. Write one with tracerisk inspect --save-layout.") from error
    if is_later:
        raise Refusal("it was written by a later tracerisk. Upgrade.")
    for name, value in saved.items():
        if name not in _SAVED or not isinstance(value, bool if name == "one_person" else str):
            raise Refusal(f"it has {name!r} as {value!r}, which no layout has. Correct or remove that.")
    if "places" in saved:
        saved["places"] = file.parent / saved["places"]
    return saved


def check_replaceable(target: Target) -> None:
    if (content := content_of(Path(target))) is not None and KEY.encode() not in content:
        refuse_to_replace(Path(target))


def save_layout(summary: ReadSummary, options: ReadOptions, target: Target) -> None:
    saved = {name: getattr(options, name) for name in _SAVED if name not in COLUMN_OPTIONS}
    # Where a folder's files name a column differently, it is left to be found again.
    first, *others = (layout.as_options() for layout in summary.layouts)
    saved |= {name: value for name, value in first.items() if all(own.get(name) == value for own in others)}
    saved["date_order"] = summary.date_order
    places = as_path(options.places)
    saved["places"] = os.path.relpath(places, Path(target).absolute().parent) if places else None
    content = {KEY: FORMAT} | {name: value for name, value in saved.items() if value}
    write_files({Path(target): json.dumps(content, indent=2, ensure_ascii=False).encode() + b"\n"})
