"""One audit: every assessment of one release."""

import hashlib
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from tracerisk import defaults
from tracerisk.assessment.findings import Finding, NotAssessed
from tracerisk.assessment.linkability import assess_background, assess_scenario
from tracerisk.assessment.scenarios import SCENARIOS, Setting
from tracerisk.draws import Draws
from tracerisk.io.reader import Dataset
from tracerisk.kernels import Array
from tracerisk.linkage.attack import Assumptions
from tracerisk.shards import Shards
from tracerisk.stays import WAYPOINT_FOR_LINKING_S, to_visits
from tracerisk.traces import Traces

FORMAT = 1


@dataclass(frozen=True)
class AuditSettings:
    known: int = defaults.KNOWN
    attack: str = defaults.ATTACK
    present: float | None = None
    several_ids: bool = False
    sample: int = defaults.SAMPLE
    timezone: str | None = None
    date_order: str | None = None
    crs: str | None = None
    background: str | None = None
    """This and the other files are named by a placeholder, never by their path."""
    key: str | None = None
    places: str | None = None
    simulated: bool = False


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

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def run_audit(
    data: Dataset, background: Traces | None, truth: Array | None, settings: AuditSettings, seed: int
) -> dict[str, Any]:
    """The fields of an `Audit`, but for the notes."""
    visits = to_visits(data.local)
    # A lone trip has two ends and no more.
    known = min(settings.known, 2) if data.account.trips_stand_alone else settings.known
    setting = Setting(Shards.of(visits), known, settings.sample, Draws(seed))
    linkage: list[Finding | NotAssessed] = []
    for scenario in SCENARIOS:
        if data.account.trips_stand_alone and scenario.name.endswith("-period"):
            linkage.append(NotAssessed(scenario.name, "no column names the rider, so each trip stands alone"))
        else:
            linkage.append(assess_scenario(scenario, setting, settings.attack, seed))
    if background is None:
        linkage.append(NotAssessed("background", "no --background file was given"))
    else:
        release, queries = (to_visits(traces, WAYPOINT_FOR_LINKING_S) for traces in (data.local, background))
        assumptions = Assumptions(joint=not settings.several_ids)
        linkage.append(
            assess_background(
                Shards.of(release), queries, truth, assumptions, settings.present, settings.attack, seed
            )
        )
    described = {name: value for name, value in data.inspection.to_dict().items() if name != "bounds"}
    run = {
        "version": version("tracerisk"),
        "date": datetime.now(UTC).date().isoformat(),
        "seed": seed,
        "settings": asdict(settings),
        "fingerprint": hashlib.sha256(data.traces.fingerprint.astype("<u8").tobytes()).hexdigest(),
    }
    return {
        "format": FORMAT,
        "input": {**described, "visits": visits.records},
        "run": run,
        "singling_out": [],
        "linkage": linkage,
        "inference": [],
    }
