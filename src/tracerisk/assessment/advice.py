"""Search protections for the most useful one that meets a target of risk."""

from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from tracerisk.assessment.findings import Finding, Linkage
from tracerisk.assessment.linkability import NewAttack
from tracerisk.assessment.protected import Defence, Released, assess_protected, unique_pairs
from tracerisk.assessment.scenarios import SCENARIOS, Scenario, Setting
from tracerisk.linkage.registry import make_attack
from tracerisk.messages import progress, stage
from tracerisk.protection.aggregates import aggregate, usage_of, with_defaults
from tracerisk.protection.mechanisms import Protected, protect_traces
from tracerisk.protection.recipe import Recipe
from tracerisk.protection.secret import Secret
from tracerisk.protection.utility import Usage, Utility, compare_usage, utility_of
from tracerisk.stays import to_visits
from tracerisk.traces import Traces

LEAST_USEFUL = 0.25
MOST_CONFIRMED = 3
_STEPS = (
    ("500m", "1h"),
    ("1km", "4h"),
    ("1km", "1d"),
    ("2km", "1d"),
    ("2km", "1w"),
    ("5km", "1w"),
    ("5km", "1mo"),
    ("20km", "1mo"),
)
CANDIDATES = (
    Recipe(), Recipe(noise="200m"), Recipe(noise="1km"), Recipe(rotate="1d"), Recipe(hide_anchors="250m"),
    *(Recipe(grid, time) for grid, time in _STEPS),
    *(Recipe(time=time, noise=noise) for noise, time in (("500m", "1d"), ("1km", "1w"), ("2km", "1mo"))),
    *(Recipe(grid, time, max_records=5) for grid, time in _STEPS[2::2]),
    *(Recipe(grid, time, min_crowd=crowd) for grid, time in _STEPS[2:] for crowd in (10, 40)),
    *(
        Recipe(grid, time, rotate=time if time in ("1w", "1mo") else "1d", min_crowd=crowd)
        for grid, time in (*_STEPS[1:], ("5km", "1d"), ("20km", "1w")) for crowd in (10, 40)
    ),
    *(Recipe(grid, time, noise="1km", hide_anchors="250m", max_records=3, min_crowd=25) for grid, time in _STEPS[5:]),
)  # fmt: skip
"""All are tried, because coarser is not always less useful: under a least crowd, it keeps more records."""
AGGREGATES = (Recipe("1km", aggregate=True), Recipe("2km", aggregate=True), Recipe("5km", "1mo", aggregate=True))


@dataclass(frozen=True)
class Option:
    """`risk` is the highest rate that was measured, and `risk_high` the highest upper end of an interval."""

    settings: dict[str, object]
    risk: float
    risk_high: float
    utility: float
    most_active_risk: float | None
    worst: str
    rates: dict[str, float]
    """Only the scenarios that were tested, so any option but the recommended one may be riskier still."""
    meets_target: bool | None
    """None if it passed its first scenario and was tested no further."""
    costs: Utility
    blocked_by: str | None = None
    confirmed: bool | None = None
    """Whether it held on people and draws that the search did not use; None if it was not tried."""
    on_frontier: bool = False


@dataclass(frozen=True)
class AggregateOption:
    settings: dict[str, object]
    utility: float
    costs: Utility


@dataclass(frozen=True)
class Advice:
    """The content of `advice.json`."""

    max_risk: float
    known: int
    people: int
    seed: int
    options: list[Option]
    recommended: Option | None
    aggregates: list[AggregateOption]
    command: str
    """Empty if neither records nor counts can be shared."""

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def advise_on(
    raw: Traces, setting: Setting, max_risk: float, seed: int
) -> tuple[dict[str, Any], tuple[Recipe, Protected] | None]:
    """The fields of an `Advice`, and the recommended protection as it is to be released."""
    in_search = np.zeros(raw.people, bool)
    in_search[np.argsort(setting.draws.about("halves").uniform(raw.fingerprint))[::2]] = True
    search, confirm = (
        replace(setting, among=half, draws=setting.draws.about(n)) for n, half in enumerate((in_search, ~in_search))
    )
    judge = partial(_judge, raw, max_risk, partial(make_attack, "multiscale", seed))

    supported = _supported(search)

    def tried(recipe: Recipe, earlier: Option | None = None) -> Option:
        """In the first scenario or, for one that has passed it `earlier`, in all."""
        with stage(f"Trying {recipe.label}", quiet=True):
            protected = protect_traces(raw, recipe, Secret(search.draws.seed.to_bytes(8)))
            costs = earlier.costs if earlier else utility_of(raw, protected, recipe)
            return judge(recipe, protected, costs, search, supported, whole=earlier is not None)

    options = sorted(map(tried, CANDIDATES), key=lambda option: -option.utility)
    chosen = None
    for n, option in enumerate(options):
        if option.meets_target is False or option.utility < LEAST_USEFUL:
            continue
        recipe = Recipe(**option.settings)  # type: ignore[arg-type]
        options[n] = tried(recipe, option)
        if options[n].meets_target:
            with stage(f"Confirming {recipe.options}", quiet=True):
                protected = protect_traces(raw, recipe, Secret())
                costs = utility_of(raw, protected, recipe)
                again = judge(recipe, protected, costs, confirm, _supported(confirm), whole=True, thorough=True)
            options[n] = replace(again, confirmed=again.meets_target)
            if again.meets_target:
                chosen = (recipe, protected)
        if chosen or sum(one.confirmed is not None for one in options) == MOST_CONFIRMED:
            break
    options = [
        replace(one, on_frontier=not any(o.risk < one.risk and o.utility >= one.utility for o in options))
        for one in options
    ]
    aggregates = sorted((_aggregate_option(raw, recipe) for recipe in AGGREGATES), key=lambda option: -option.utility)
    best = chosen[0] if chosen else Recipe(**aggregates[0].settings)  # type: ignore[arg-type]
    command = f"tracerisk protect RELEASE {best.options} --out {'protected' if chosen else 'counts'}.csv"
    fields = {
        "max_risk": max_risk, "known": setting.known, "people": raw.people, "seed": seed, "options": options,
        "recommended": next((one for one in options if one.confirmed), None), "aggregates": aggregates,
        "command": command if chosen or aggregates[0].utility else "",
    }  # fmt: skip
    return fields, chosen


def _supported(setting: Setting) -> list[Scenario]:
    """The scenarios that the raw data can stage."""
    return [scenario for scenario in SCENARIOS if not isinstance(scenario.stage(replace(setting, curve=False)), str)]


def _judge(
    raw: Traces,
    max_risk: float,
    new_attack: NewAttack,
    recipe: Recipe,
    protected: Protected,
    costs: Utility,
    setting: Setting,
    scenarios: list[Scenario],
    *,
    whole: bool,
    thorough: bool = False,
) -> Option:
    """Unless `whole`, only the first scenario is tested."""
    findings, blocked = list[Finding](), None
    traces, owner = protected.released() if protected.after.records else (raw, np.zeros(0, int))
    defence = Defence(recipe, Released.of(to_visits(traces), owner), thorough)
    for scenario in scenarios:
        result = assess_protected(scenario, setting, defence, new_attack) if len(owner) else None
        if not isinstance(result, Finding):
            blocked = f"{scenario.name} can be assessed on the raw data but not on the protected data"
            break
        findings.append(result)
        if result.high > max_risk or not whole:
            break
    else:
        blocked = None if findings else "no linkage scenario can be assessed; try a lower --known"
        findings += [unique_pairs(defence, setting.among)] if findings else []
    worst, high = (
        max(findings, key=lambda finding: finding.rate, default=None),
        max((f.high for f in findings), default=1.0),
    )
    meets = False if high > max_risk or blocked else True if whole else None
    return Option(
        recipe.settings, worst.rate if worst else 1.0, high, costs.score,
        max((f.most_active.rate for f in findings if isinstance(f, Linkage)), default=None),
        worst.name if worst else "",
        {finding.name: finding.rate for finding in findings}, meets, costs, blocked,
    )  # fmt: skip


def _aggregate_option(raw: Traces, recipe: Recipe) -> AggregateOption:
    recipe = with_defaults(recipe)
    progress(f"Trying {recipe.options}")
    costs = compare_usage(Usage.of(raw, raw.owner), usage_of(aggregate(raw, recipe)).spread_out(recipe), None)
    return AggregateOption(recipe.settings, costs.score, costs)
