"""`tracerisk advise`."""

import hashlib
import json
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from tracerisk import defaults
from tracerisk.api.arguments import check_max_risk, check_range, files_in
from tracerisk.assessment.advice import advise_on
from tracerisk.errors import Refusal
from tracerisk.io.capacity import ADVISE
from tracerisk.io.formats.sources import options_for
from tracerisk.io.options import Readable, Reading, ReadOptions, Target
from tracerisk.io.output.drafts import write_files
from tracerisk.io.output.tables import tables_at
from tracerisk.io.output.targets import check_writable, content_of, refuse_to_replace
from tracerisk.io.reader import read_whole
from tracerisk.io.saved_layout import read_options
from tracerisk.protection.applying import files_for
from tracerisk.protection.recipe import Recipe, as_options
from tracerisk.protection.unit import check_unit
from tracerisk.report.advice import FILES, AdviceReport

RECIPES = {"protected.csv": "recipe.json", "counts.csv": "counts.recipe.json", "synthetic.csv": "synthetic.recipe.json"}
"""The releases that can be written, each with its recipe."""
LEAST_PEOPLE = 2
"""One for each half."""


def advise(
    release: Readable,
    max_risk: float,
    *,
    known: int = defaults.KNOWN,
    sample: int = defaults.SAMPLE,
    unit: str | None = None,
    id_map: Target | None = None,
    seed: int = 0,
    out: Target | None = None,
    **reading: Unpack[Reading],
) -> AdviceReport:
    """Find the most useful records, counts and synthetic data whose risk stays under `max_risk`.

    With `out`, write `report.html` and `advice.json` there and, for each form that meets the target, `protected.csv`,
    `counts.csv` or `synthetic.csv` with its recipe. An earlier run's copies of the others are removed. `unit` says
    whether an id is a `person` or a `trip`, where the file leaves doubt. The result has the tables as objects too.
    """
    options = options_for(release, read_options(**reading))
    check_range("--known", known, 1, 500)
    check_range("--sample", sample, 10, 100_000)
    check_max_risk(max_risk, sample)
    Recipe(unit=unit)
    pages = files_in(out, FILES)
    products = _products_in(out)
    check_writable([*pages, *products, *tables_at(id_map)], (release, *options.inputs))
    data = read_whole(release, replace(options, unit=unit), ADVISE)
    data.need_coordinates("Advice")
    check_unit(data, unit, options.names_person, "Advice")
    if data.traces.people < LEAST_PEOPLE:
        raise Refusal(
            f"Advice takes {LEAST_PEOPLE} people or more: some to choose a protection on, and others to test it on."
        )
    advice, releases = advise_on(data, known, sample, max_risk, unit, seed)
    if advice.command:
        advice = replace(advice, command=f"{advice.command} {_reading_options(options)}".rstrip())
    protected = releases.get("protected.csv")
    written: dict[Path, bytes] = {}
    for name, own in releases.items():
        if out:
            written |= {Path(out, RECIPES[name]): own.recipe.to_json()} | files_for(own, Path(out, name), None)
    digests = {path.name: _digest(content) for path, content in written.items()}
    report = AdviceReport.of(replace(advice, files=digests), releases)
    reports = dict(zip(pages, report.contents(), strict=True)) if out else {}
    id_maps = files_for(protected, None, id_map) if protected else {}
    stale = [path for path in _products_in(out) if path not in written]  # checked again, as the search took long
    write_files(id_maps | written | reports, private=True)
    for path in stale:
        path.unlink(missing_ok=True)
    return report


def _reading_options(options: ReadOptions) -> str:
    """The command has to read the release as this run did, and a report holds no paths."""
    renamed = {"time": None, "time_column": options.time, "places": options.places is not None and "PLACES"}
    return as_options(vars(options) | renamed | {"unit": None, "layout": None, "background_layout": None})


def _products_in(out: Target | None) -> list[Path]:
    """Refuses any that is there already and is not just as an earlier run left it."""
    if not out:
        return []
    try:
        digests = dict(json.loads(content_of(Path(out, "advice.json")) or b"{}").get("files", {}))
    except (ValueError, TypeError, AttributeError):
        digests = {}
    products = [Path(out, name) for name in (*RECIPES, *RECIPES.values())]
    for path in products:
        if (content := content_of(path)) is not None and _digest(content) != digests.get(path.name):
            refuse_to_replace(path)
    return products


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
