"""`tracerisk audit`, and `tracerisk demo`, which audits a simulated city."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from tracerisk import defaults
from tracerisk.api.arguments import Target, check_max_risk, check_range, check_share, files_in, names_in
from tracerisk.api.inputs import PostReading, read_both, read_release
from tracerisk.api.originals import protected_subject
from tracerisk.api.recipes import read_recipe
from tracerisk.api.trip_inputs import labelled, trip_sources
from tracerisk.assessment.audit import AuditSettings, Context, run_audit
from tracerisk.assessment.subject import Subject
from tracerisk.compute.cluster import Scheduler, cluster_at
from tracerisk.errors import Refusal
from tracerisk.inference.purposes.features import TripContext
from tracerisk.io.capacity import AUDIT
from tracerisk.io.columns.further import FurtherColumns
from tracerisk.io.options import Reading, ReadOptions, Source
from tracerisk.io.output.targets import check_writable
from tracerisk.io.pairs import read_pairs
from tracerisk.io.reader import read
from tracerisk.io.trips import further_columns, read_trips
from tracerisk.linkage.attack import Resolution
from tracerisk.linkage.registry import make_attack
from tracerisk.messages import collected_notices, progress
from tracerisk.report.report import FILES, Report
from tracerisk.simulate import City, simulate_checkins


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
    not_known: str | Sequence[str] = (),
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

    `known` is the most visits that the attacker has, and `sample` the most people to test in a scenario. `attack` is
    tried beside the standard attackers. The attacker of `exact` knows every further column but those in `not_known`,
    or none if that is `all`; `also_known` names those that count when singling out. `population` is the size of the
    crowd that the release is a sample of. `pois` is a table of `category, lat, lon`.

    For a protected release, pass its `original`, its `id_map` if ids were replaced, and its `recipe` if `protect` made
    it. With `max_risk`, the report's `limit.met` says whether linkage and located homes stay under it.
    """
    options = ReadOptions(**reading)
    make_attack(attack, seed, Resolution(cell, time_bin))
    check_range("--known", known, 1, 500)
    check_range("--sample", sample, 10, 100_000)
    check_max_risk(max_risk, sample)
    check_share("--present", present)
    if key is not None and background is None:
        raise Refusal("A key pairs background ids with release ids, so it needs a background. Pass --background FILE.")
    if original is None and (recipe is not None or id_map is not None):
        raise Refusal("A recipe and an id map lead back to the raw data, so they need it. Pass --original FILE.")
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
        protection = None if recipe is None else read_recipe(recipe)
        with_prices = bool(protection and protection.price_step)
        further = FurtherColumns(names_in(also_known), names_in(not_known), keep_price=with_prices)
        if background is None:
            people = read_release(release, options, AUDIT, cluster, further)
        else:
            posts = PostReading(gazetteer, ner_model)
            people, others = read_both(
                release, background, options, posts, AUDIT, cluster, further, original is not None
            )
            context = replace(context, background=others)
        if original is None:
            subject = Subject(people)
        else:
            people, subject = protected_subject(people, original, protection, id_map, options)
        if context.background and key is not None:
            context = replace(context, truth=read_pairs(key, context.background, people, options.encoding))
        with_purposes = (
            people.summary.trips and {"purpose", "destination"} & further_columns(people.summary.unassessed).keys()
        )
        if with_purposes and cluster:
            context = replace(context, without_trips="it needs all trips on one machine; run it without --scheduler")
        elif with_purposes:
            trips, from_text = labelled(read_trips(release, replace(options, shared=True)), None, None, options, seed)
            context = replace(context, trips=trips, purposes_from_text=from_text)
        if population is not None:
            check_range("--population", population, len(people.ids), 10**10)
        placeholders: dict[str, Any] = {name: name.upper() for name, file in files.items() if file is not None}
        settings = AuditSettings(
            known=known,
            attack=attack,
            present=present,
            several_ids=several_ids,
            sample=sample,
            also_known=",".join(further.also_known),
            not_known=",".join(further.not_known),
            population=population,
            timezone=options.timezone,
            date_order=options.date_order,
            crs=options.crs,
            cell=cell,
            time_bin=time_bin,
            max_risk=max_risk,
            **placeholders,
        )
        return _finished(run_audit(people, subject, context, settings, seed), notes, out)


def demo(*, seed: int = 0, out: Target | None = None) -> Report:
    """Audit the check-ins of a simulated city, taken as a sample of ten times as many people."""
    check_writable(files_in(out, FILES), ())
    progress("Simulating a city")
    city = City.build(defaults.DEMO_PEOPLE, seed)
    settings = AuditSettings(population=10 * city.people, simulated=True)
    people = read(simulate_checkins(city))
    return _finished(
        run_audit(people, Subject(people), Context(sources=TripContext(city.pois())), settings, seed), [], out
    )


def _finished(fields: dict[str, Any], notes: list[str], out: Target | None) -> Report:
    report = Report(**fields, notes=list(notes))
    if out:
        progress("Writing the report")
        report.write(Path(out))
    return report
