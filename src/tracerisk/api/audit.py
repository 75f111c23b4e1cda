"""`tracerisk audit`, and `tracerisk demo`, which audits a simulated city."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import polars as pl

from tracerisk import defaults
from tracerisk.api.arguments import check_max_risk, check_range, check_share, files_in, names_in, whole_number
from tracerisk.api.audit_forms import FormFiles
from tracerisk.api.inputs import PostReading, on_one_clock, read_both
from tracerisk.api.originals import protected_subject
from tracerisk.api.settings_file import with_settings_file
from tracerisk.api.trip_inputs import labelled, trip_sources
from tracerisk.assessment.audit import MOST_KNOWN, Audit, AuditSettings, Context, form_audit, run_audit
from tracerisk.assessment.findings import Finding
from tracerisk.assessment.forms import FormAssessor
from tracerisk.assessment.per_person import MOST_PEOPLE, PersonResults
from tracerisk.assessment.record import Record
from tracerisk.assessment.subject import Subject
from tracerisk.compute.cluster import Scheduler, cluster_at
from tracerisk.errors import Refusal
from tracerisk.inference.purposes.features import TripContext
from tracerisk.io.capacity import AUDIT
from tracerisk.io.columns.further import FurtherColumns, trip_columns
from tracerisk.io.formats.sources import as_path, options_for
from tracerisk.io.options import Readable, Reading, ReadOptions, Target
from tracerisk.io.output.tables import tables_at, write_table
from tracerisk.io.output.targets import check_writable
from tracerisk.io.pairs import read_pairs
from tracerisk.io.reader import read
from tracerisk.io.release import LocalRelease, Release
from tracerisk.io.saved_layout import read_options
from tracerisk.io.sharded import read_release
from tracerisk.io.trips import trip_table
from tracerisk.linkage.attack import Resolution
from tracerisk.linkage.registry import make_attack
from tracerisk.messages import collected_notices, progress
from tracerisk.protection.choice_files import ChoiceSources
from tracerisk.protection.counts.rule import EXAMPLES, Rule
from tracerisk.protection.recipe import Recipe
from tracerisk.protection.recipe_files import as_recipe
from tracerisk.report.pages import renderer_started
from tracerisk.report.report import FILES, Report
from tracerisk.simulate import City, simulate_checkins


@with_settings_file
def audit(
    release: Readable,
    *,
    known: int | str = defaults.KNOWN,
    max_risk: float | None = None,
    background: Readable | None = None,
    key: Readable | None = None,
    original: Readable | None = None,
    recipe: Recipe | Target | None = None,
    id_map: Readable | None = None,
    holdout: Readable | None = None,
    rule: Rule | Target | None = None,
    zones: Readable | None = None,
    chosen_people: Readable | None = None,
    chosen_areas: Readable | None = None,
    attack: str = defaults.ATTACK,
    cell: str | None = None,
    time_bin: str | None = None,
    present: float | None = None,
    several_ids: bool = False,
    sample: int = defaults.SAMPLE,
    also_known: str | Sequence[str] = (),
    not_known: str | Sequence[str] = (),
    population: int | None = None,
    pois: Readable | None = None,
    transit: Readable | None = None,
    prices: Readable | None = None,
    gazetteer: Readable | None = None,
    ner_model: str | None = None,
    seed: int = 0,
    scheduler: Scheduler | None = None,
    settings: Target | None = None,
    record: Record | None = None,
    people: Target | None = None,
    out: Target | None = None,
    **reading: Unpack[Reading],
) -> Report:
    """Measure a release's risk. With `out`, also write `report.html` and `report.json` into that folder.

    `known` is the most visits that the attacker has, and `sample` the most people to test in a scenario. `attack` is
    tried beside the standard attackers. The attacker of `exact` knows every further column but those in `not_known`,
    or none if that is `all`; `also_known` names those that count when singling out. `population` is the size of the
    crowd that the release is a sample of. `pois` is a table of `category, lat, lon`.

    For a protected release, pass its `original`, its `id_map` if ids were replaced, and its `recipe` if `protect` made
    it, with any `chosen_people` and `chosen_areas` of that run. With `max_risk`, the report's `limit.met` says whether
    linkage and located homes stay under it.

    Counts and synthetic data are tested for membership, against their `original`. Those that `protect` did not make
    need their `rule`, or a `holdout` of real people who were kept from the generator. `known` can be `all`.

    `people` is a table to write with each person's risk, for which everyone is tested. `settings` is a TOML file of
    these options and of a `record`, which the report prints with a block to sign.
    """
    options = read_options(**reading)
    make_attack(attack, seed, Resolution(cell, time_bin))
    known = "all" if str(known).lower() == "all" else whole_number("--known", known)
    check_range("--known", 1 if isinstance(known, str) else known, 1, MOST_KNOWN)
    check_range("--sample", sample, 10, 100_000)
    check_max_risk(max_risk, sample)
    check_share("--present", present)
    if key is not None and background is None:
        raise Refusal("A key pairs background ids with release ids, so it needs a background. Pass --background FILE.")
    if original is None and (recipe is not None or id_map is not None):
        raise Refusal("A recipe and an id map lead back to the raw data, so they need it. Pass --original FILE.")
    options = replace(options, shared=original is not None)
    files: dict[str, Any] = {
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
        "holdout": holdout,
        "rule": rule,
        "zones": zones,
        "chosen_people": chosen_people,
        "chosen_areas": chosen_areas,
    }
    read_files = [file for name, file in files.items() if name != "ner_model" and not isinstance(file, Recipe | Rule)]
    is_example = str(rule).lower() in EXAMPLES
    read_files = [file for file in read_files if not (is_example and file is rule)]
    check_writable([*files_in(out, FILES), *tables_at(people)], (release, settings, *read_files, *options.inputs))
    choice = ChoiceSources(chosen_people, chosen_areas, pois)
    placeholders: dict[str, Any] = {name: name.upper() for name, file in files.items() if file is not None}
    protection = None if recipe is None else as_recipe(recipe)
    with collected_notices() as notes, cluster_at(scheduler) as cluster, renderer_started(bool(out)):
        stated = rule if rule is None or isinstance(rule, Rule) else Rule.load(rule)
        form_files = FormFiles(release, original, protection, stated, holdout, zones, choice, options, cluster)
        form_files = form_files.with_own_recipe()
        choice.check(form_files.recipe or Recipe())
        context = Context(sources=trip_sources(pois, transit, prices, options))
        if form_files.form != "records":
            if people is not None:
                raise Refusal("Counts and synthetic data hold nobody's records. Use --people on the raw data.")
            if unused := [name for name in ("background", "id_map") if files[name] is not None]:
                raise Refusal(f"Counts and synthetic data have no real ids. Leave out --{unused[0].replace('_', '-')}.")
            run = AuditSettings(known, sample=sample, timezone=options.timezone, max_risk=max_risk, **placeholders)
            assessor = FormAssessor(defaults.KNOWN if isinstance(known, str) else known, known == "all", sample, seed)
            audited = form_audit(form_files.assessed(assessor), context, run, seed)
            return _finished(_with_record(audited, record, release), notes, out)
        with_prices = bool(protection and protection.price_step)
        further = FurtherColumns(
            names_in(also_known),
            names_in(not_known),
            keep_price=with_prices,
            trip_details=cluster is None,
            row_numbers=original is not None,
        )
        if background is None:
            data = as_read = read_release(release, options, AUDIT, cluster, further)
        else:
            both = read_both(release, background, options, PostReading(gazetteer, ner_model), AUDIT, cluster, further)
            as_read = both["release"]
            # A protected release stays on its original's clock.
            data, others = on_one_clock(both, stays=None if original is None else "release")
            context = replace(context, background=others)
        if pois is not None:
            data.need_coordinates("A file of --pois")
        if original is None:
            subject = Subject(data)
        else:
            data, subject = protected_subject(data, original, protection, id_map, choice, options, cluster)
        if context.background and key is not None:
            context = replace(context, truth=read_pairs(key, context.background, data, options.encoding))
        context = _with_trips(context, as_read, options, seed)
        if population is not None:
            check_range("--population", population, len(data.ids), 10**10)
        read_with = options_for(release, replace(options, shared=True))
        if people is not None:
            sample = max(sample, _everyone(data, subject))
        run = AuditSettings(
            known=known,
            attack=attack,
            present=present,
            several_ids=several_ids,
            sample=sample,
            also_known=",".join(further.also_known),
            not_known=",".join(further.not_known),
            population=population,
            timezone=read_with.timezone,
            date_order=read_with.date_order,
            crs=read_with.crs,
            cell=cell,
            time_bin=time_bin,
            max_risk=max_risk,
            **placeholders,
        )
        audited, results = run_audit(data, subject, context, run, seed)
        if people is not None:
            write_table(_per_person(audited, results, subject), people)
        return _finished(_with_record(audited, record, release), notes, out)


def demo(*, seed: int = 0, out: Target | None = None) -> Report:
    """Audit the check-ins of a simulated city, taken as a sample of ten times as many people."""
    check_writable(files_in(out, FILES), ())
    progress("Simulating a city")
    city = City.build(defaults.DEMO_PEOPLE, seed)
    settings = AuditSettings(population=10 * city.people, simulated=True)
    people = read(simulate_checkins(city))
    with renderer_started(bool(out)):
        audited, _ = run_audit(people, Subject(people), Context(sources=TripContext(city.pois())), settings, seed)
    return _finished(audited, [], out)


def _everyone(release: Release, subject: Subject) -> int:
    """The sample that leaves nobody out."""
    count = max(len(release.ids), len(subject.original.ids))
    if count > MOST_PEOPLE:
        raise Refusal(
            f"--people tests everyone, for up to {MOST_PEOPLE:,} ids, and there are {count:,}. Leave it out: "
            "tracerisk unique gives each one's risk of being singled out, at any size."
        )
    return count


def _per_person(audited: Audit, results: PersonResults, subject: Subject) -> pl.DataFrame:
    ids = subject.original.ids
    findings = (*audited.linkage, *audited.inference, *audited.singling_out)
    counted = [own.name for own in findings if isinstance(own, Finding) and own.risk]
    has_homes = subject.has_coordinates and not subject.trips_stand_alone
    return results.table(
        ids,
        [own.name for own in findings],
        counted,
        subject.actual().holds(np.arange(len(ids))),
        subject.anchors if has_homes else None,
    )


def _with_trips(context: Context, release: Release, options: ReadOptions, seed: int) -> Context:
    """Purposes are assessed where the trips have them, or the names of their destinations."""
    layout = release.summary.layout
    details = trip_columns(release.summary.unassessed)
    if not layout.end_position or not layout.has_coordinates or details.keys().isdisjoint({"purpose", "destination"}):
        return context
    if not isinstance(release, LocalRelease):
        return replace(context, without_trips="it needs all trips on one machine; run it without --scheduler")
    trips, from_text = labelled(trip_table(release), None, None, options, seed)
    return replace(context, trips=trips, purposes_from_text=from_text)


def _with_record(audited: Audit, record: Record | None, release: Readable) -> Audit:
    path = as_path(release)
    if record is None or path is None or not path.is_file():
        return replace(audited, record=record)
    with path.open("rb") as file:
        checksum = hashlib.file_digest(file, "sha256").hexdigest()
    return replace(audited, record=record, run={**audited.run, "release_sha256": checksum})


def _finished(audited: Audit, notes: list[str], out: Target | None) -> Report:
    report = Report.of(replace(audited, notes=list(dict.fromkeys(notes))))
    if out:
        progress("Writing the report")
        report.write(out)
    return report
