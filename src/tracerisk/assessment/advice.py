"""Search protections for the most useful one that meets a target of risk."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from tracerisk.assessment.findings import Finding, Linkage, NotAssessed
from tracerisk.assessment.homes import assess_homes
from tracerisk.assessment.linkability import LinkageAssessor
from tracerisk.assessment.sampling import Sampling
from tracerisk.assessment.scenarios import SCENARIOS
from tracerisk.assessment.subject import ByRecipe, Subject
from tracerisk.assessment.verdict import Limit
from tracerisk.data.activity import Activity
from tracerisk.io.release import LocalRelease
from tracerisk.messages import progress_section
from tracerisk.protection.changed_records import ChangedRecords
from tracerisk.protection.mechanisms import apply_recipe
from tracerisk.protection.recipe import Recipe, RecipeSettings
from tracerisk.protection.secret import Secret
from tracerisk.protection.utility import Utility, Yardstick

LEAST_USEFUL = 0.25
"""Below this, most of what an analyst would count is wrong, and counts serve better."""
MOST_CONFIRMED = 3
"""Each further try widens the interval that every one of them must pass."""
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

    settings: RecipeSettings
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
    settings: RecipeSettings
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
    unit: str = "people"
    """What the target and the options protect: `people` or `trips`."""
    files: dict[str, str] = field(default_factory=dict)
    """The SHA-256 of each further file that was written, by which a later run knows that it may replace it."""


@dataclass(frozen=True)
class _RecipeTester:
    raw: Subject
    records: ChangedRecords
    yardstick: Yardstick
    max_risk: float
    seed: int

    def screen(self, recipe: Recipe, sampling: Sampling) -> Option:
        """By the first attacker of the first scenario, which is quick."""
        protected = apply_recipe(self.records, recipe, Secret(sampling.draws.seed.to_bytes(8)))
        return self._option(recipe, protected, replace(sampling, most_attackers=1), tries=1, whole=False)

    def in_full(self, recipe: Recipe, sampling: Sampling, secret: Secret, tries: int) -> tuple[Option, ChangedRecords]:
        protected = apply_recipe(self.records, recipe, secret)
        return self._option(recipe, protected, sampling, tries, whole=True), protected

    def _option(self, recipe: Recipe, protected: ChangedRecords, sampling: Sampling, tries: int, whole: bool) -> Option:
        """Testing ends with the first finding that is over the target."""
        costs = self.yardstick.of_records(protected, recipe)
        if not protected.after.records:
            return Option(recipe.settings, 1.0, 1.0, costs.score, None, "", {}, False, costs, "it leaves no records")
        subject = ByRecipe(self.raw, self.records, recipe, *protected.released())
        assessor = LinkageAssessor(subject, sampling, self.seed)
        findings: list[Finding | NotAssessed] = []
        for more in _findings_in_turn(assessor):
            findings += more
            limit = Limit.of(findings, self.max_risk, tries)
            if not limit.met or not whole:
                break
        risks = {finding.name: finding.risk for finding in findings if isinstance(finding, Finding) and finding.risk}
        worst = max(risks, key=lambda name: risks[name].rate, default="")
        most_active = [finding.most_active.rate for finding in findings if isinstance(finding, Linkage)]
        return Option(
            settings=recipe.settings,
            risk=risks[worst].rate if risks else 1.0,
            risk_high=limit.risk_high,
            utility=costs.score,
            most_active_risk=max(most_active, default=None),
            worst=worst,
            rates={name: risk.rate for name, risk in risks.items()},
            meets_target=None if limit.met and not whole else limit.met,
            costs=costs,
            blocked_by=limit.blocked_by and f"in {limit.worst}, {limit.blocked_by}",
        )


def _findings_in_turn(assessor: LinkageAssessor) -> Iterator[list[Finding | NotAssessed]]:
    first, *others = SCENARIOS
    yield [assessor.of_scenario(first)]
    yield assess_homes(assessor.subject, assessor.sampling)
    for scenario in reversed(others):  # the last has the most knowledge, and ends the most tests
        yield [assessor.of_scenario(scenario)]


def advise_on(
    data: LocalRelease, known: int, sample: int, max_risk: float, unit: str | None, seed: int
) -> tuple[Advice, ChangedRecords | None]:
    """Also gives the records under the recommended protection, just as they were confirmed."""
    subject = Subject(data)
    raw = data.local
    sampling = replace(subject.sampling(known, sample, seed), details=False)
    in_search = np.zeros(raw.people, bool)
    in_search[np.argsort(sampling.draws.about("halves").uniform(raw.fingerprint))[::2]] = True
    search, confirm = (
        replace(sampling, among=half, draws=sampling.draws.about(n)) for n, half in enumerate((in_search, ~in_search))
    )
    tester = _RecipeTester(subject, ChangedRecords.of(data), Yardstick(Activity.of(raw)), max_risk, seed)

    options = []
    for recipe in CANDIDATES:
        with progress_section(f"Trying {recipe.label}", quiet=True):
            options.append(tester.screen(replace(recipe, unit=unit), search))
    options.sort(key=lambda option: -option.utility)
    chosen = None
    for n, option in enumerate(options):
        if option.meets_target is False or option.utility < LEAST_USEFUL:
            continue
        recipe = Recipe(**option.settings)
        with progress_section(f"Testing {recipe.label}", quiet=True):
            options[n], _ = tester.in_full(recipe, search, Secret(search.draws.seed.to_bytes(8)), tries=1)
        if options[n].meets_target:
            with progress_section(f"Confirming {recipe.label}", quiet=True):
                again, protected = tester.in_full(recipe, confirm, Secret(), tries=MOST_CONFIRMED)
            options[n] = replace(again, confirmed=again.meets_target)
            if again.meets_target:
                chosen = protected
        if chosen or sum(one.confirmed is not None for one in options) == MOST_CONFIRMED:
            break
    options = [
        replace(one, on_frontier=not any(o.risk < one.risk and o.utility >= one.utility for o in options))
        for one in options
    ]
    aggregates: list[AggregateOption] = []
    recommended = next((one for one in options if one.confirmed), None)
    best = recommended or aggregates[0]
    output = "protected.csv" if recommended else "counts.csv"
    advice = Advice(
        max_risk=max_risk,
        known=sampling.known,
        people=raw.people,
        seed=seed,
        options=options,
        recommended=recommended,
        aggregates=aggregates,
        command=f"tracerisk protect RELEASE {Recipe(**best.settings).options} --out {output}" if best.utility else "",
        unit="trips" if unit == "trip" else "people",
    )
    return advice, chosen
