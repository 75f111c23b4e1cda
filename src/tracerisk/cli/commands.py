"""Each command is a thin call to the function of the same name."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import tracerisk
from tracerisk import defaults
from tracerisk.cli.first_run import compiling_ahead
from tracerisk.cli.options import (
    AlsoKnown,
    AttackCell,
    AttackName,
    AttackTimeBin,
    BackgroundArgument,
    ChosenAreas,
    ChosenPeople,
    GazetteerOption,
    IdMap,
    KnownOption,
    KnownPairs,
    NerModel,
    NoSeed,
    PoisOption,
    Present,
    Prices,
    ReleaseArgument,
    ReportFolder,
    Sample,
    SchedulerOption,
    Seed,
    SeveralIds,
    TableFile,
    Transit,
    Unit,
    ZonesOption,
    share,
)
from tracerisk.cli.shell import OVER_LIMIT, command, progress_shown, say, typed_arguments
from tracerisk.defaults import HOLDER_PAGE
from tracerisk.report import renderer
lazy from tracerisk.report.explanation import describe

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)

PRIVATE = "It is personal data: keep it private."


def _show_version(wanted: bool) -> None:
    if wanted:
        say(f"tracerisk {tracerisk.__version__}")
        raise typer.Exit


@app.callback()
def _overview(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Measure how many people in location data could be singled out, linked or profiled, before sharing it."""


@app.command()
@command
@renderer.in_second_process()
@compiling_ahead()
def demo(out: ReportFolder = Path("demo"), seed: Seed = 0) -> None:
    """Audit a simulated city, to see what a report looks like."""
    with progress_shown():
        report = tracerisk.demo(seed=seed, out=out)
    say(f"{report}\nReport: {out / 'report.html'}")


@app.command()
@command
def inspect(
    file: Annotated[str, Argument(help="A file, a folder or a quoted pattern.")],
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    save_layout: Annotated[Path | None, Option(metavar="FILE", help="Where to save the choices, for --layout.")] = None,
    scheduler: SchedulerOption = None,
    **reading: Any,
) -> None:
    """Show how a file is read: columns, people, time span, extent and excluded rows."""
    with progress_shown():
        inspection = tracerisk.inspect(file, save_layout=save_layout, scheduler=scheduler, **reading)
    say(json.dumps(inspection.to_dict(), indent=2) if as_json else inspection)


@app.command()
@command
@renderer.in_second_process()
@compiling_ahead()
def audit(
    context: typer.Context,
    release: ReleaseArgument,
    out: ReportFolder,
    settings: Annotated[
        Path | None, Option(metavar="FILE", help="TOML with these options, and your words for a record to sign.")
    ] = None,
    people: Annotated[
        Path | None, Option(metavar="FILE", help="Test everyone, and write each one's risk and home. Keep it private.")
    ] = None,
    known: Annotated[str, Option(metavar="N|all", help="The most visits that the attacker knows.")] = str(
        defaults.KNOWN
    ),
    max_risk: Annotated[
        float | None,
        Option(metavar="SHARE", parser=share, help=f"Exit with status {OVER_LIMIT} unless the risk stays under this."),
    ] = None,
    background: Annotated[str | None, Option(metavar="FILE", help="Records that an attacker could hold.")] = None,
    key: Annotated[str | None, Option(metavar="FILE", help="background_id, release_id: used only to score.")] = None,
    original: Annotated[str | None, Option(metavar="RAW", help="If the release is protected: the raw data.")] = None,
    recipe: Annotated[Path | None, Option(metavar="FILE", help="The recipe that protect wrote.")] = None,
    id_map: Annotated[Path | None, Option(metavar="FILE", help="old_id, new_id, if ids were replaced.")] = None,
    holdout: Annotated[
        str | None, Option(metavar="FILE", help="For synthetic data: real people who were kept from the generator.")
    ] = None,
    rule: Annotated[
        str | None,
        Option(metavar="FILE", help="For other people's counts: how they were made; or chicago or louisville."),
    ] = None,
    zones: ZonesOption = None,
    chosen_people: ChosenPeople = None,
    chosen_areas: ChosenAreas = None,
    attack: Annotated[str, Option(metavar="NAME", help="An attack to try beside the standard ones.")] = defaults.ATTACK,
    cell: AttackCell = None,
    time_bin: AttackTimeBin = None,
    present: Present = None,
    several_ids: SeveralIds = False,
    sample: Sample = defaults.SAMPLE,
    also_known: AlsoKnown = "",
    not_known: Annotated[
        str, Option(metavar="COLUMNS", help="Further columns that no attacker can know, with commas; or all.")
    ] = "",
    population: Annotated[
        int | None, Option(metavar="N", help="The size of the crowd that the release is a sample of.")
    ] = None,
    pois: PoisOption = None,
    transit: Transit = None,
    prices: Prices = None,
    gazetteer: GazetteerOption = None,
    ner_model: NerModel = None,
    seed: Seed = 0,
    scheduler: SchedulerOption = None,
    **reading: Any,
) -> None:
    """Measure a release's risk and write a report."""
    with progress_shown():
        report = tracerisk.audit(**typed_arguments(context))
    say(f"{report}\nReport: {out / 'report.html'}")
    if (out / HOLDER_PAGE).exists():
        say(f"What was lost: {out / HOLDER_PAGE}. It shows the original, so do not pass it on.")
    if people:
        say(f"Each person's risk is in {people}. {PRIVATE}")
    if report.limit and not report.limit.met:
        raise typer.Exit(OVER_LIMIT)


@app.command()
@command
def compare(
    before: Annotated[Path, Argument(help="An audit's folder, or its report.json.")],
    after: Annotated[Path, Argument(help="Another.")],
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The folder for comparison.html and comparison.json.")
    ] = None,
) -> None:
    """Set the findings of two saved audits side by side."""
    say(tracerisk.compare(before, after, out=out))
    if out:
        say(f"Page: {out / 'comparison.html'}")


@app.command()
@command
@compiling_ahead()
def link(
    release: ReleaseArgument,
    background: BackgroundArgument,
    out: Annotated[Path | None, Option(metavar="FILE", help="The links to write; needed unless --explain.")] = None,
    explain: Annotated[str | None, Option(metavar="ID", help="Show the visits behind a background id's match.")] = None,
    attack: AttackName = defaults.ATTACK,
    cell: AttackCell = None,
    time_bin: AttackTimeBin = None,
    top: Annotated[int, Option(metavar="K", help="Candidates per background person.")] = defaults.TOP,
    known_pairs: KnownPairs = None,
    pois: PoisOption = None,
    gazetteer: GazetteerOption = None,
    ner_model: NerModel = None,
    model: Annotated[
        Path | None, Option(metavar="FILE", help="A neural attack's saved model, to skip training.")
    ] = None,
    save_model: Annotated[Path | None, Option(metavar="FILE", help="Where to save it. It holds personal data.")] = None,
    several_ids: SeveralIds = False,
    present: Present = None,
    seed: Seed = 0,
    scheduler: SchedulerOption = None,
    **reading: Any,
) -> None:
    """Rank the release's people for each person of a background."""
    if out is None and explain is None:
        raise tracerisk.Refusal("Say where the links are to go, as in --out links.csv.")
    with progress_shown():
        table = tracerisk.link(
            release,
            background,
            attack=attack,
            cell=cell,
            time_bin=time_bin,
            top=top,
            known_pairs=known_pairs,
            pois=pois,
            gazetteer=gazetteer,
            ner_model=ner_model,
            model=model,
            save_model=save_model,
            several_ids=several_ids,
            present=present,
            explain=explain,
            seed=seed,
            out=out,
            scheduler=scheduler,
            **reading,
        )
    if explain is None:
        say(f"Candidates for {table['background_id'].n_unique():,} people are in {out}. {PRIVATE}")
    else:
        say(f"{describe(explain, table)}\n\n{f'All links are in {out}. ' if out else ''}{PRIVATE}")


@app.command()
@command
def unique(
    release: ReleaseArgument,
    out: TableFile,
    attack: Annotated[
        str,
        Option(
            metavar="NAME",
            help="location, sequence, location-time, unique-location, frequency, "
            "probability, proportion, home-work or trip.",
        ),
    ] = "location",
    points: Annotated[int, Option(metavar="K", help="How many facts the attacker knows.")] = defaults.POINTS,
    cell: Annotated[
        str, Option(metavar="SIZE", help="What counts as one place: exact, 250m or h3:12.")
    ] = defaults.CELL,
    time_bin: Annotated[
        str, Option(metavar="LENGTH", help="For location-time and trip: 15min, 1h, 1d.")
    ] = defaults.TIME_BIN,
    tolerance: Annotated[float, Option(metavar="SHARE", help="For frequency, probability and proportion.")] = 0.0,
    also_known: AlsoKnown = "",
    facts: Annotated[bool, Option("--facts", help="Also name each person's most telling facts.")] = False,
    seed: NoSeed = 0,
    scheduler: SchedulerOption = None,
    **reading: Any,
) -> None:
    """Give each person's exact worst-case risk of being singled out."""
    with progress_shown():
        risk = tracerisk.unique(
            release,
            attack,
            points,
            cell,
            time_bin=time_bin,
            tolerance=tolerance,
            also_known=also_known,
            facts=facts,
            seed=seed,
            out=out,
            scheduler=scheduler,
            **reading,
        )["risk"]
    say(f"{(risk == 1).sum():,} of {len(risk):,} can be singled out. Each one's risk is in {out}. {PRIVATE}")


@app.command()
@command
def benchmark(
    release: ReleaseArgument,
    background: BackgroundArgument,
    key: Annotated[str, Argument(help="background_id, release_id: used only to score.")],
    attacks: Annotated[str, Option(metavar="NAMES", help="With commas; all but the neural ones by default.")] = "",
    candidates: Annotated[int | None, Option(metavar="N", help="Per query, such as 32; everyone by default.")] = None,
    known_pairs: KnownPairs = None,
    pois: PoisOption = None,
    gazetteer: GazetteerOption = None,
    ner_model: NerModel = None,
    cell: AttackCell = None,
    time_bin: AttackTimeBin = None,
    tuned: Annotated[bool, Option("--tuned", help="Also show each attack at its best resolution by the key.")] = False,
    present: Present = None,
    several_ids: SeveralIds = False,
    seed: Seed = 0,
    out: Annotated[Path | None, Option(metavar="DIR", help="The folder for benchmark.html and benchmark.json.")] = None,
    scheduler: SchedulerOption = None,
    **reading: Any,
) -> None:
    """Compare linkage attacks on a task with a key."""
    with progress_shown():
        result = tracerisk.benchmark(
            release,
            background,
            key,
            attacks=attacks,
            candidates=candidates,
            known_pairs=known_pairs,
            pois=pois,
            gazetteer=gazetteer,
            ner_model=ner_model,
            cell=cell,
            time_bin=time_bin,
            tuned=tuned,
            present=present,
            several_ids=several_ids,
            seed=seed,
            out=out,
            scheduler=scheduler,
            **reading,
        )
    say(result)


@app.command()
@command
def geoparse(
    posts: Annotated[str, Argument(help="A table of id, time, text.")],
    out: TableFile,
    gazetteer: GazetteerOption = None,
    ner_model: NerModel = None,
    seed: NoSeed = 0,
    **reading: Any,
) -> None:
    """Turn the places that posts mention into records, offline."""
    with progress_shown():
        records = tracerisk.geoparse(posts, gazetteer=gazetteer, ner_model=ner_model, seed=seed, out=out, **reading)
    say(f"{len(records):,} places are in {out}. {PRIVATE}")


@app.command()
@command
def download(
    model: Annotated[str, Argument(help="A name on the Hugging Face Hub, such as dslim/bert-base-NER.")],
) -> None:
    """Fetch a language model for later use. No other command uses the network."""
    say(f"{model} is in {tracerisk.download(model)}")


@app.command()
@command
def purpose(
    trips: Annotated[str, Argument(help="The trips to predict.")],
    train: Annotated[str, Option(metavar="FILE", help="Trips with a purpose or a destination column.")],
    out: TableFile,
    pois: PoisOption = None,
    transit: Transit = None,
    prices: Prices = None,
    release_holds_prices: Annotated[
        bool, Option("--release-holds-prices", help="Use each trip's own price, not only hourly means.")
    ] = False,
    model: Annotated[str, Option(metavar="NAME", help="boosted, ann or crossed.")] = "boosted",
    names: Annotated[str | None, Option(metavar="FILE", help="name, category: to learn labels from text.")] = None,
    text_model: Annotated[str | None, Option(metavar="NAME", help="A language model to fine-tune on them.")] = None,
    report: Annotated[Path | None, Option(metavar="DIR", help="The folder for purpose.html and purpose.json.")] = None,
    seed: Seed = 0,
    **reading: Any,
) -> None:
    """Predict why trips were made, and measure whether prices give it away."""
    with progress_shown():
        tracerisk.purpose(
            trips,
            train,
            pois=pois,
            transit=transit,
            prices=prices,
            model=model,
            names=names,
            text_model=text_model,
            release_holds_prices=release_holds_prices,
            seed=seed,
            out=out,
            report=report,
            evaluated=say,
            **reading,
        )
    say(f"The purposes are in {out}. {PRIVATE}")


@app.command()
@command
def protect(
    release: ReleaseArgument,
    out: TableFile,
    grid: Annotated[str | None, Option(metavar="SIZE", help="Move places to cell centres: 500m or h3:8.")] = None,
    time: Annotated[str | None, Option(metavar="LENGTH", help="Round times down: 1h, 1d, 1w or 1mo.")] = None,
    noise: Annotated[str | None, Option(metavar="DISTANCE", help="Planar Laplace noise of this mean: 200m.")] = None,
    rotate: Annotated[str | None, Option(metavar="LENGTH", help="New pseudonyms every 1d, 1w or 1mo.")] = None,
    min_crowd: Annotated[int | None, Option(metavar="K", help="Drop rows that fewer people share.")] = None,
    hide_anchors: Annotated[str | None, Option(metavar="DISTANCE", help="Drop records this near home or work.")] = None,
    max_records: Annotated[int | None, Option(metavar="N", help="Keep at most so many per person.")] = None,
    price_step: Annotated[float | None, Option(metavar="STEP", help="Keep price multipliers, rounded to this.")] = None,
    keep: Annotated[str | None, Option(metavar="COLUMNS", help="Further columns to keep, with commas.")] = None,
    aggregate: Annotated[bool, Option("--aggregate", help="Private counts instead of records.")] = False,
    exact: Annotated[bool, Option("--exact", help="With --aggregate: true counts of crowds of --min-crowd.")] = False,
    synthetic: Annotated[bool, Option("--synthetic", help="Private synthetic data instead of records.")] = False,
    epsilon: Annotated[
        float | None, Option(help="The budget of private counts or synthetic data; 1 by default.")
    ] = None,
    typical_days: Annotated[
        str | None,
        Option(metavar="all|month", help="Keep only weekday or weekend of each date, and perhaps its month."),
    ] = None,
    trim: Annotated[
        str | None, Option(metavar="DISTANCE", help="Drop a track's fixes this near a journey's ends.")
    ] = None,
    thin: Annotated[str | None, Option(metavar="LENGTH", help="Keep one record per person and 5min, say.")] = None,
    shift_dates: Annotated[
        str | None, Option(metavar="LENGTH", help="Move each person's dates by up to 30d, or by whole weeks: 8w.")
    ] = None,
    drop: Annotated[
        str | None,
        Option(metavar="CHOICE", help="Drop people, areas, kinds of place such as health, or hours such as 22-5h."),
    ] = None,
    coarsen: Annotated[str | None, Option(metavar="CHOICE", help="The same, but make those records coarse.")] = None,
    coarsen_to: Annotated[str | None, Option(metavar="LEVEL", help="How coarse: 5km, 1d or 5km,1d.")] = None,
    chosen_people: ChosenPeople = None,
    chosen_areas: ChosenAreas = None,
    pois: PoisOption = None,
    zones: ZonesOption = None,
    levels: Annotated[
        str | None, Option(metavar="COLUMNS", help="Of --zones or --places: ever larger areas, with commas.")
    ] = None,
    drop_outside: Annotated[bool, Option("--drop-outside", help="Leave out what lies outside every zone.")] = False,
    as_trips: Annotated[bool, Option("--as-trips", help="Write the flows as a table of trips without ids.")] = False,
    unit: Unit = None,
    new_ids_only: Annotated[bool, Option("--new-ids-only", help="Replace the ids, and protect nothing else.")] = False,
    secret_file: Annotated[
        Path | None, Option(metavar="FILE", help="Random bytes that make the run repeatable.")
    ] = None,
    id_map: IdMap = None,
    recipe: Annotated[
        Path | None, Option(metavar="FILE", help="A saved recipe to apply or, with other options, where to save them.")
    ] = None,
    seed: Annotated[int, Option(help="Has no effect: noise and pseudonyms never come from it.")] = 0,
    scheduler: SchedulerOption = None,
    **reading: Any,
) -> None:
    """Write a protected copy of a release, counts, or synthetic data."""
    with progress_shown():
        table = tracerisk.protect(
            release,
            grid=grid,
            time=time,
            noise=noise,
            rotate=rotate,
            min_crowd=min_crowd,
            hide_anchors=hide_anchors,
            max_records=max_records,
            price_step=price_step,
            keep=keep,
            aggregate=aggregate,
            exact=exact,
            synthetic=synthetic,
            epsilon=epsilon,
            typical_days=typical_days,
            trim=trim,
            thin=thin,
            shift_dates=shift_dates,
            drop=drop,
            coarsen=coarsen,
            coarsen_to=coarsen_to,
            chosen_people=chosen_people,
            chosen_areas=chosen_areas,
            pois=pois,
            zones=zones,
            levels=levels,
            drop_outside=drop_outside,
            as_trips=as_trips,
            unit=unit,
            new_ids_only=new_ids_only,
            secret_file=secret_file,
            id_map=id_map,
            recipe=recipe,
            scheduler=scheduler,
            seed=seed,
            out=out,
            **reading,
        )
    say(f"{'The' if out.is_dir() else f'{len(table):,}'} rows are in {out}. Audit them before you share them.")


@app.command()
@command
@compiling_ahead()
def advise(
    release: ReleaseArgument,
    max_risk: Annotated[
        float, Option(metavar="SHARE", parser=share, help="The most risk that you accept, such as 0.05.")
    ],
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the report and any protected file.")],
    known: KnownOption = defaults.KNOWN,
    sample: Sample = defaults.SAMPLE,
    unit: Unit = None,
    id_map: IdMap = None,
    seed: Seed = 0,
    scheduler: SchedulerOption = None,
    **reading: Any,
) -> None:
    """Find the most useful protection that meets a target of risk."""
    with progress_shown():
        advice = tracerisk.advise(
            release,
            max_risk,
            known=known,
            sample=sample,
            unit=unit,
            id_map=id_map,
            seed=seed,
            scheduler=scheduler,
            out=out,
            **reading,
        )
    say(f"{advice}\nReport: {out / 'report.html'}")
