"""`tracerisk audit`, and `tracerisk demo`, which audits a simulated city."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from tracerisk import defaults
from tracerisk.api.arguments import Target, check_max_risk, check_range, check_share, files_in, names_in
from tracerisk.api.capacity import AUDIT, PROTECT
from tracerisk.api.inputs import PostReading, read_both, read_release
from tracerisk.api.trip_inputs import labelled, trip_sources
from tracerisk.assessment.audit import AuditSettings, Context, run_audit
from tracerisk.cluster import Scheduler, cluster_at
from tracerisk.errors import Refusal
from tracerisk.inference.purposes.features import Sources
from tracerisk.io.options import Reading, ReadOptions, Source
from tracerisk.io.output import check_writable
from tracerisk.io.pairs import read_pairs
from tracerisk.io.reader import read
from tracerisk.io.release import Release
from tracerisk.io.sources import blamed_on
from tracerisk.io.trips import further_columns, read_trips
from tracerisk.kernels import Array
from tracerisk.linkage.attack import Resolution
from tracerisk.linkage.registry import make_attack
from tracerisk.messages import collected_notices, notice, progress
from tracerisk.protection.recipe import Recipe
from tracerisk.report.report import FILES, Report
from tracerisk.simulate import City, simulate_checkins
from tracerisk.tasks import NOBODY


def audit(
    release: Source,
    *,
    known: int = defaults.KNOWN,
    max_risk: float | None = None,
    background: Source | None = None,
    key: Source | None = None,
    original: Source | None = None,
    recipe: Target | None = None,
    id_map: Source | None = None,
    attack: str = defaults.ATTACK,
    cell: str | None = None,
    time_bin: str | None = None,
    present: float | None = None,
    several_ids: bool = False,
    sample: int = defaults.SAMPLE,
    also_known: str | Sequence[str] = (),
    population: int | None = None,
    pois: Source | None = None,
    transit: Source | None = None,
    prices: Source | None = None,
    gazetteer: Source | None = None,
    ner_model: str | None = None,
    seed: int = 0,
    scheduler: Scheduler | None = None,
    out: Target | None = None,
    **reading: Unpack[Reading],
) -> Report:
    """Measure a release's risk. With `out`, also write `report.html` and `report.json` into that folder.

    `known` is how many visits the attacker has, and `sample` the most people to test in a scenario.
    `also_known` names further columns that the attacker knows when singling out. `population` is the size of the
    crowd that the release is a sample of. `pois` is a table of `category, lat, lon`. For a release that
    `protect` made, pass its `original`, `recipe` and `id_map`. With `max_risk`, the report's `limit.met` says
    whether every linkage scenario stays under it.
    """
    options = ReadOptions(**reading)
    make_attack(attack, seed, Resolution(cell, time_bin))
    check_range("--known", known, 1, 500)
    check_range("--sample", sample, 10, 100_000)
    check_max_risk(max_risk, sample)
    check_share("--present", present)
    if key is not None and background is None:
        raise Refusal("A key pairs background ids with release ids, so it needs a background. Pass --background FILE.")
    if len({file is None for file in (original, recipe, id_map)}) > 1:
        raise Refusal(
            "A protected release is audited with all three of --original, --recipe and --id-map. Add the rest."
        )
    if original is not None and scheduler is not None:
        raise Refusal("A protected release is audited on one machine. Leave out --scheduler.")
    options = replace(options, shared=original is not None)
    files = {
        "background": background,
        "key": key,
        "original": original,
        "recipe": recipe,
        "id_map": id_map,
        "pois": pois,
        "transit": transit,
        "prices": prices,
        "gazetteer": gazetteer,
        "ner_model": ner_model,
        "places": options.places,
    }
    check_writable(
        files_in(out, FILES),
        (release, background, key, original, recipe, id_map, pois, transit, prices, gazetteer, options.places),
    )
    with collected_notices() as notes, cluster_at(scheduler) as cluster:
        context = Context(sources=trip_sources(pois, transit, prices, options))
        if background is None:
            people = read_release(release, options, AUDIT, cluster, also_known)
        else:
            posts = PostReading(gazetteer, ner_model)
            people, others = read_both(release, background, options, posts, AUDIT, cluster, also_known)
            truth = None if key is None else read_pairs(key, others, people, options.encoding)
            context = replace(context, background=others, truth=truth)
        with_purposes = (
            people.account.trips and {"purpose", "destination"} & further_columns(people.account.unassessed).keys()
        )
        if with_purposes and cluster:
            context = replace(context, without_trips="it needs all trips on one machine; run it without --scheduler")
        elif with_purposes:
            trips, from_text = labelled(read_trips(release, replace(options, shared=True)), None, None, options, seed)
            context = replace(context, trips=trips, purposes_from_text=from_text)
        if original is not None and recipe and id_map is not None:
            context = replace(context, protection=_protection(people, original, recipe, id_map, options))
        if population is not None:
            check_range("--population", population, len(people.ids), 10**10)
        placeholders: dict[str, Any] = {name: name.upper() for name, file in files.items() if file is not None}
        settings = AuditSettings(
            known, attack, present, several_ids, sample, ",".join(names_in(also_known)), population,
            options.timezone, options.date_order, options.crs, cell=cell, time_bin=time_bin, max_risk=max_risk,
            **placeholders,
        )  # fmt: skip
        return _finished(run_audit(people, context, settings, seed), notes, out)


def _protection(
    people: Release, original: Source, recipe: Target, id_map: Source, options: ReadOptions
) -> tuple[Release, Recipe, Array]:
    with blamed_on(recipe):
        settings = Recipe.from_json(Path(recipe).read_bytes())
    raw = read_release(original, options, PROTECT, None)
    owner = read_pairs(id_map, people, raw, options.encoding, ("new", "old"))
    if (owner == NOBODY).any():
        raise Refusal(
            f"The id map lacks {(owner == NOBODY).sum():,} of the release's ids. Pass the one that was written with it."
        )
    notice(
        f"The attacker knows the protection ({settings.label}) and holds raw records. "
        "Singling out and inference take each pseudonym as a person."
    )
    return raw, settings, owner


def demo(*, seed: int = 0, out: Target | None = None) -> Report:
    """Audit the check-ins of a simulated city, taken as a sample of ten times as many people."""
    check_writable(files_in(out, FILES), ())
    progress("Simulating a city")
    city = City.build(defaults.DEMO_PEOPLE, seed)
    settings = AuditSettings(population=10 * city.people, simulated=True)
    return _finished(
        run_audit(read(simulate_checkins(city)), Context(sources=Sources(city.pois())), settings, seed), [], out
    )


def _finished(fields: dict[str, Any], notes: list[str], out: Target | None) -> Report:
    report = Report(**fields, notes=list(notes))
    if out:
        progress("Writing the report")
        report.write(Path(out))
    return report
