"""`tracerisk advise`."""

from pathlib import Path
from typing import Unpack

from tracerisk import defaults
from tracerisk.api.arguments import Target, check_max_risk, check_range, files_in
from tracerisk.api.capacity import ADVISE
from tracerisk.api.inputs import read_whole
from tracerisk.assessment.advice import advise_on
from tracerisk.assessment.scenarios import setting_for
from tracerisk.io.drafts import write_files
from tracerisk.io.options import Reading, ReadOptions, Source
from tracerisk.io.output import check_writable, table_bytes
from tracerisk.protection.layout import protected_table
from tracerisk.protection.recipe import as_options
from tracerisk.protection.secret import Secret
from tracerisk.report.advice import FILES, AdviceReport


def advise(
    release: Source,
    max_risk: float,
    *,
    known: int = defaults.KNOWN,
    sample: int = defaults.SAMPLE,
    id_map: Target | None = None,
    seed: int = 0,
    out: Target | None = None,
    **reading: Unpack[Reading],
) -> AdviceReport:
    """Find the most useful protection whose risk stays under `max_risk`, with 95% confidence, in every scenario.

    With `out`, write `report.html` and `advice.json` there and, if there is a recommendation, `recipe.json` and
    `protected.csv`. An earlier run's copies of those two are removed if there is none.
    """
    options = ReadOptions(**reading)
    check_range("--known", known, 1, 500)
    check_range("--sample", sample, 10, 100_000)
    check_max_risk(max_risk, sample)
    targets = files_in(out, FILES)
    check_writable([*targets, *([Path(id_map)] if id_map else [])], (release, options.places))
    data = read_whole(release, options, ADVISE)
    fields, chosen = advise_on(data.local, setting_for(data, known, sample, seed), max_risk, seed)
    if fields["command"]:
        # The command has to read the release as this run did, and a report holds no paths.
        own = {"time": None, "time_column": options.time, "places": options.places is not None and "PLACES"}
        fields["command"] = f"{fields['command']} {as_options({**reading, **own})}".rstrip()
    advice = AdviceReport(**fields)
    contents = list(advice.contents()) if out else []
    files = {}
    if chosen:
        table, ids = protected_table(data, chosen[1], chosen[0], Secret())
        contents += [chosen[0].to_json(), table_bytes(table, FILES[-1])] if out else []
        files = {Path(id_map): table_bytes(ids, id_map)} if id_map else {}
    write_files(files | dict(zip(targets, contents, strict=False)), private=True)
    for stale in targets[len(contents) :]:
        stale.unlink(missing_ok=True)
    return advice
