"""One audit: every assessment of one release."""

import hashlib
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np
import polars as pl

from tracerisk import defaults
from tracerisk.assessment.findings import Finding, NotAssessed
from tracerisk.assessment.limit import Limit
from tracerisk.assessment.linkability import assess_background, assess_scenario
from tracerisk.assessment.profiling import assess_inference
from tracerisk.assessment.protected import Defence, Released, assess_protected
from tracerisk.assessment.scenarios import SCENARIOS, Scenario, setting_for
from tracerisk.assessment.singling_out import assess_singling_out
from tracerisk.assessment.trip_purpose import assess_purpose
from tracerisk.draws import Draws
from tracerisk.inference.purposes.features import Sources
from tracerisk.io.inspecting import inspection_of
from tracerisk.io.release import Release
from tracerisk.kernels import Array
from tracerisk.linkage.attack import Assumptions, Attack, Resolution
from tracerisk.linkage.linking import Linking
from tracerisk.linkage.registry import make_attack, without_path
from tracerisk.protection.recipe import Recipe
from tracerisk.shards import Shards

FORMAT = 1
NO_RIDER = "no column names the rider, so each trip stands alone"


@dataclass(frozen=True)
class AuditSettings:
    known: int = defaults.KNOWN
    attack: str = defaults.ATTACK
    present: float | None = None
    several_ids: bool = False
    sample: int = defaults.SAMPLE
    also_known: str = ""
    population: int | None = None
    timezone: str | None = None
    date_order: str | None = None
    crs: str | None = None
    background: str | None = None
    """This and the other files are named by a placeholder, never by their path."""
    key: str | None = None
    pois: str | None = None
    transit: str | None = None
    prices: str | None = None
    original: str | None = None
    recipe: str | None = None
    id_map: str | None = None
    gazetteer: str | None = None
    ner_model: str | None = None
    places: str | None = None
    cell: str | None = None
    time_bin: str | None = None
    max_risk: float | None = None
    simulated: bool = False

    def new_attack(self, seed: int) -> Attack[Any, Any]:
        return make_attack(self.attack, seed, Resolution(self.cell, self.time_bin))


@dataclass(frozen=True)
class Audit:
    """The content of `report.json`. It holds no ids, coordinates or paths."""

    format: int
    input: dict[str, Any]
    run: dict[str, Any]
    singling_out: list[Finding | NotAssessed]
    linkage: list[Finding | NotAssessed]
    inference: list[Finding | NotAssessed]
    notes: list[str]
    limit: Limit | None = None

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class Context:
    """The files that a user may give besides the release."""

    background: Release | None = None
    truth: Array | None = None
    sources: Sources = Sources()  # noqa: RUF009
    trips: pl.DataFrame | None = None
    """The release, if it is trips with purposes."""
    without_trips: str = "the trips have neither a purpose nor a destination's name"
    purposes_from_text: bool = False
    protection: tuple[Release, Recipe, Array] | None = None
    """If the release is protected: the raw data, the recipe, and each pseudonym's person."""


def run_audit(data: Release, context: Context, settings: AuditSettings, seed: int) -> dict[str, Any]:
    """The fields of an `Audit`, but for the notes."""
    setting, alone = setting_for(data, settings.known, settings.sample, seed), data.account.trips_stand_alone
    new_attack = partial(settings.new_attack, seed)
    assess: Callable[[Scenario], Finding | NotAssessed] = partial(
        assess_scenario, setting=setting, new_attack=new_attack
    )
    if context.protection:
        raw, recipe, owner = context.protection
        on_raw, defence = (
            replace(setting, release=raw.visits()),
            Defence(recipe, Released.of(setting.release.whole(), owner)),
        )
        assess = partial(assess_protected, setting=on_raw, defence=defence, new_attack=new_attack)
    linkage = [
        NotAssessed(scenario.name, NO_RIDER) if alone and scenario.name.endswith("-period") else assess(scenario)
        for scenario in SCENARIOS
    ]
    linkage.append(_background(data, context, settings, seed))
    inference = [
        NotAssessed(finding.name, NO_RIDER) if alone and finding.name in ("home", "workplace", "home-work") else finding
        for finding in assess_inference(setting, context.sources.pois)
    ]
    if context.trips is not None:
        inference.append(assess_purpose(context.trips, context.sources, context.purposes_from_text, Draws(seed)))
    elif data.account.trips:
        inference.append(NotAssessed("purpose", context.without_trips))
    described = {name: value for name, value in inspection_of(data).to_dict().items() if name != "bounds"}
    return {
        "format": FORMAT,
        "input": {**described, "visits": setting.release.records},
        "run": {
            "version": version("tracerisk"),
            "date": datetime.now(UTC).date().isoformat(),
            "seed": seed,
            "settings": asdict(replace(settings, attack=without_path(settings.attack))),
            "fingerprint": _fingerprint(data.shards),
        },
        "singling_out": assess_singling_out(setting, settings.population, data.account.trips),
        "linkage": linkage,
        "inference": inference,
        "limit": None if settings.max_risk is None else Limit.of(linkage, settings.max_risk),
    }


def _fingerprint(release: Shards) -> str:
    people = np.sort(np.concatenate(release.map(lambda shard: shard.fingerprint)))
    return hashlib.sha256(people.astype("<u8").tobytes()).hexdigest()


def _background(data: Release, context: Context, settings: AuditSettings, seed: int) -> Finding | NotAssessed:
    if context.background is None:
        return NotAssessed("background", "no --background file was given")
    assumptions = Assumptions(present=settings.present or 1.0, joint=not settings.several_ids)
    task = Linking.of(data, context.background, assumptions, pois=context.sources.pois)
    return assess_background(settings.new_attack(seed), task, context.truth, assumptions, settings.present)
