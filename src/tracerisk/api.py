"""One function per command. Each takes paths or data frames, and refuses bad input before any long work."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import polars as pl

from tracerisk import defaults
from tracerisk.assessment.audit import AuditSettings, Context, run_audit
from tracerisk.assessment.comparison import compare_attacks
from tracerisk.errors import Refusal
from tracerisk.grids import Cell, TimeBin
from tracerisk.io.codes import read_pois
from tracerisk.io.names import words
from tracerisk.io.options import Reading, ReadOptions, Source
from tracerisk.io.output import check_writable, write_files, write_table
from tracerisk.io.pairs import read_pairs
from tracerisk.io.reader import Dataset, read
from tracerisk.io.sources import blamed_on
from tracerisk.io.summary import Inspection
from tracerisk.linkage.attack import Assumptions, Resolution
from tracerisk.linkage.linking import Linking
from tracerisk.linkage.registry import ATTACKS as LINKAGE
from tracerisk.linkage.registry import IN_AN_EXTRA, make_attack
from tracerisk.messages import collected_notices, notice, progress
from tracerisk.report.benchmark import FILES as BENCHMARK_FILES
from tracerisk.report.benchmark import Benchmark
from tracerisk.report.report import FILES, Report
from tracerisk.simulate import City, simulate_checkins
from tracerisk.uniqueness.attacks import ATTACKS as SINGLING_OUT
from tracerisk.uniqueness.attacks import TIMED, Knowledge

Target = str | PathLike[str]


def inspect(data: Source, **reading: Unpack[Reading]) -> Inspection:
    """What tracerisk reads in a file: the columns it chose, the time span, the extent, and what it excluded."""
    return read(data, ReadOptions(**reading)).inspection


def link(
    release: Source,
    background: Source,
    *,
    attack: str = defaults.ATTACK,
    cell: str | None = None,
    time_bin: str | None = None,
    top: int = defaults.TOP,
    known_pairs: Source | None = None,
    pois: Source | None = None,
    model: Target | None = None,
    save_model: Target | None = None,
    several_ids: bool = False,
    present: float | None = None,
    seed: int = 0,
    out: Target | None = None,
    **reading: Unpack[Reading],
) -> pl.DataFrame:
    """Rank the release's people for each person of the background.

    Returns `background_id, rank, release_id, score, probability`. `present` is the share of the background who
    are in the release at all. People in `known_pairs` are learnt from, and left out of the result. A published
    attack chooses its own `cell` and `time_bin` unless they are given. A neural attack can keep its training in
    `save_model` and start from `model`; `pois` is a table of `category, lat, lon` for `dplink`.
    """
    options, attacker = ReadOptions(**reading), make_attack(attack, seed, Resolution(cell, time_bin))
    _check_range("--top", top, 1, 1_000)
    _check_share(present)
    if (model or save_model) and not attacker.trained:
        raise Refusal(f"{attack} has no model to keep. Use --model and --save-model with {', '.join(IN_AN_EXTRA)}.")
    targets = [Path(target) for target in (out, save_model) if target]
    check_writable(targets, (release, background, known_pairs, pois, model, options.places))
    if model:
        with blamed_on(model):
            attacker.load(Path(model).read_bytes())
    people, queries = _read_both(release, background, options)
    assumptions = Assumptions(top, present or 1.0, joint=not several_ids)
    task = _linking(people, queries, assumptions, known_pairs, pois, options)
    if not model:
        task.fit(attacker)
    asked, found = task.queries.person, task.link(attacker, assumptions)
    if save_model:
        write_files({Path(save_model): attacker.to_bytes()}, private=True)
    row, place = np.nonzero(found.listed)
    probability = pl.lit(None, pl.Float64) if found.probability is None else found.probability[row, place].round(6)
    links = pl.select(
        background_id=queries.ids.gather(asked[row]),
        rank=place + 1,
        release_id=people.ids.gather(found.person[row, place]),
        score=found.score[row, place].round(6),
        probability=probability,
        **({} if found.claimed is None else {"claimed": found.claimed[row] & (place == 0)}),
    ).sort("background_id", "rank")
    if out:
        write_table(links, out)
    return links


def unique(
    data: Source,
    attack: str = "location",
    points: int = defaults.POINTS,
    cell: str = defaults.CELL,
    *,
    time_bin: str = defaults.TIME_BIN,
    tolerance: float = 0.0,
    also_known: str | Sequence[str] = (),
    seed: int = 0,
    out: Target | None = None,
    **reading: Unpack[Reading],
) -> pl.DataFrame:
    """Each person's exact worst-case risk of being singled out by `points` facts, as `id, risk`.

    A risk of 1 means that some choice of facts fits nobody else. Nothing is random, so `seed` has no effect.
    """
    options, known = ReadOptions(**reading), Knowledge(points, Cell.parse(cell), TimeBin.parse(time_bin), tolerance)
    if attack not in SINGLING_OUT:
        raise Refusal(f"There is no attack {attack!r}. Pass --attack one of: {', '.join(SINGLING_OUT)}.")
    _check_range("--points", points, 1, 1_000_000)
    _check_range("--tolerance", tolerance, 0, 1)
    check_writable([Path(out)] if out else [], (data, options.places))
    people = _read(data, options, also_known)
    matches = SINGLING_OUT[attack](people.local if attack in TIMED and known.time_bin.local else people.traces, known)
    risks = pl.DataFrame({"id": people.ids, "risk": 1 / matches}).sort("id")
    if out:
        write_table(risks, out)
    return risks


def audit(
    release: Source,
    *,
    known: int = defaults.KNOWN,
    background: Source | None = None,
    key: Source | None = None,
    attack: str = defaults.ATTACK,
    cell: str | None = None,
    time_bin: str | None = None,
    present: float | None = None,
    several_ids: bool = False,
    sample: int = defaults.SAMPLE,
    also_known: str | Sequence[str] = (),
    population: int | None = None,
    pois: Source | None = None,
    seed: int = 0,
    out: Target | None = None,
    **reading: Unpack[Reading],
) -> Report:
    """Measure a release's risk. With `out`, also write `report.html` and `report.json` into that folder.

    `known` is how many visits the attacker has, and `sample` the most people to test in a scenario.
    `also_known` names further columns that the attacker knows when singling out. `population` is the size of the
    crowd that the release is a sample of. `pois` is a table of `category, lat, lon`.
    """
    options = ReadOptions(**reading)
    make_attack(attack, seed, Resolution(cell, time_bin))
    _check_range("--known", known, 1, 500)
    _check_range("--sample", sample, 10, 100_000)
    _check_share(present)
    if key is not None and background is None:
        raise Refusal("A key pairs background ids with release ids, so it needs a background. Pass --background FILE.")
    files = {"background": background, "key": key, "pois": pois, "places": options.places}
    check_writable(_files_in(out, FILES), (release, *files.values()))
    with collected_notices() as notes:
        context = Context(pois=None if pois is None else read_pois(pois, options))
        if background is None:
            people = _read(release, options, also_known)
        else:
            people, others = _read_both(release, background, options, also_known)
            truth = None if key is None else read_pairs(key, others, people, options.encoding)
            context = replace(context, background=others.local, truth=truth)
        if population is not None:
            _check_range("--population", population, people.traces.people, 10**10)
        placeholders: dict[str, Any] = {name: name.upper() for name, file in files.items() if file is not None}
        settings = AuditSettings(
            known, attack, present, several_ids, sample, ",".join(_names(also_known)), population,
            options.timezone, options.date_order, options.crs, cell=cell, time_bin=time_bin, **placeholders,
        )  # fmt: skip
        return _finished(run_audit(people, context, settings, seed), notes, out)


def benchmark(
    release: Source,
    background: Source,
    key: Source,
    *,
    attacks: str | Sequence[str] = (),
    candidates: int | None = None,
    known_pairs: Source | None = None,
    pois: Source | None = None,
    cell: str | None = None,
    time_bin: str | None = None,
    present: float | None = None,
    several_ids: bool = False,
    seed: int = 0,
    out: Target | None = None,
    **reading: Unpack[Reading],
) -> Benchmark:
    """Compare attacks on a task with a key. With `out`, also write `benchmark.html` and `benchmark.json` there.

    Candidates are the whole release or, with `candidates=32`, the true match and 31 who share a place with the query.
    """
    options, resolution = ReadOptions(**reading), Resolution(cell, time_bin)
    names = _names(attacks) or [name for name in LINKAGE if name not in IN_AN_EXTRA]
    attackers = [make_attack(name, seed, resolution, strict=False) for name in names]
    _check_range("--candidates", 2 if candidates is None else candidates, 2, 1_000)
    _check_share(present)
    check_writable(_files_in(out, BENCHMARK_FILES), (release, background, key, known_pairs, pois, options.places))
    people, queries = _read_both(release, background, options)
    truth = read_pairs(key, queries, people, options.encoding)
    assumptions = Assumptions(present=present or 1.0, joint=not several_ids)
    task = _linking(people, queries, assumptions, known_pairs, pois, options)
    result = Benchmark(**compare_attacks(attackers, task, truth, assumptions, candidates, seed))
    if out:
        result.write(Path(out))
    return result


def demo(*, seed: int = 0, out: Target | None = None) -> Report:
    """Audit the check-ins of a simulated city, taken as a sample of ten times as many people."""
    check_writable(_files_in(out, FILES), ())
    progress("Simulating a city")
    city = City.build(defaults.DEMO_PEOPLE, seed)
    settings = AuditSettings(population=10 * city.people, simulated=True)
    return _finished(run_audit(read(simulate_checkins(city)), Context(pois=city.pois()), settings, seed), [], out)


def _files_in(out: Target | None, names: Sequence[str]) -> list[Path]:
    return [Path(out, name) for name in names] if out else []


def _finished(fields: dict[str, Any], notes: list[str], out: Target | None) -> Report:
    report = Report(**fields, notes=list(notes))
    if out:
        progress("Writing the report")
        report.write(Path(out))
    return report


def _read(source: Source, options: ReadOptions, also_known: str | Sequence[str] = ()) -> Dataset:
    progress("Reading")
    return read(source, options, _names(also_known))


def _names(listed: str | Sequence[str]) -> list[str]:
    return [name.strip() for name in listed.split(",") if name.strip()] if isinstance(listed, str) else list(listed)


def _read_both(
    release: Source, background: Source, options: ReadOptions, also_known: str | Sequence[str] = ()
) -> tuple[Dataset, Dataset]:
    """Both files on one clock. An option that names a column applies to whichever file has that column."""
    both = {
        "release": _read(release, replace(options, shared=True), also_known),
        "background": read(background, replace(options, shared=True)),
    }
    used = {words(name) for data in both.values() for name in data.account.used}
    if unused := [name for name in options.named_columns if words(name) not in used]:
        raise Refusal(f"Neither file has a column {unused[0]!r}. Check the option that names it.")
    if both["release"].traces.zoned != both["background"].traces.zoned:
        role = "background" if both["release"].traces.zoned else "release"
        both[role] = both[role].with_instants()
        notice(
            f"The {role} has wall-clock times and the other file has instants. The wall-clock times were read as "
            "local time at each record's place. If they are not, pass --timezone."
        )
    return both["release"], both["background"]


def _linking(
    people: Dataset,
    queries: Dataset,
    assumptions: Assumptions,
    known_pairs: Source | None,
    pois: Source | None,
    options: ReadOptions,
) -> Linking:
    known = None if known_pairs is None else read_pairs(known_pairs, queries, people, options.encoding)
    return Linking.of(
        people.local, queries.local, assumptions, known, None if pois is None else read_pois(pois, options)
    )


def _check_range(option: str, value: float, least: int, most: int) -> None:
    if not least <= value <= most:
        raise Refusal(f"{option} must be between {least:,} and {most:,}, not {value}.")


def _check_share(present: float | None) -> None:
    if present is not None and not 0 < present <= 1:
        raise Refusal(f"--present is a share above 0 and at most 1, not {present}. For 31%, pass 0.31.")
