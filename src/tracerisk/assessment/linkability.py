"""Attack each scenario and measure how it went."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from math import ceil
from typing import Any

import numpy as np

from tracerisk.assessment.explanation import carriers
from tracerisk.assessment.findings import Band, Claim, Claimed, Confident, Linkage, NotAssessed, Point
from tracerisk.assessment.scenarios import Scenario, Setting
from tracerisk.draws import Draws
from tracerisk.kernels import Array
from tracerisk.linkage.attack import Assumptions, Attack, Hints
from tracerisk.linkage.linking import Linking
from tracerisk.linkage.metrics import Standing, claimed_at_precision, confidence
from tracerisk.linkage.shortlist import Shortlists, Wanted
from tracerisk.messages import stage
from tracerisk.shards import Shards
from tracerisk.stats import Rate
from tracerisk.tasks import NOBODY
from tracerisk.traces import Traces

NewAttack = Callable[[], Attack[Any, Any]]

ALONE = Assumptions(joint=False)
MAYBE_ABSENT = Assumptions(joint=False, present=0.5)
PRECISION = 0.9
SHARES_PRESENT = (1.0, 0.5, 0.25, 0.1)
MOST_REMOVED = 0.2
"""Absent people are taken out a few at a time, so that the crowd stays nearly whole."""
LEAST_IN_BAND = 20


@dataclass(frozen=True)
class FirstPicks:
    """Per query: how sure the attacker is of their first pick, and whether it is right."""

    confidence: Array
    right: Array
    present: Array
    half: Array
    """Which of two halves of the people the query belongs to."""


def assess_scenario(scenario: Scenario, setting: Setting, new_attack: NewAttack) -> Linkage | NotAssessed:
    setting = replace(setting, draws=setting.draws.about(scenario.name))
    staging = scenario.stage(setting) if setting.release.people > 1 else "there is only one person"
    if isinstance(staging, str):
        return NotAssessed(scenario.name, staging)
    if staging.tasks[0][1].release.people < 2:
        return NotAssessed(scenario.name, "only one person is left to choose from")
    curve = []
    for amounts, task in staging.tasks:
        attack, candidates = new_attack(), task.release.people
        with stage(f"Scenario {scenario.name}"):
            attack.fit(task.release, task.background, Hints(scenario.regime))
            scored = attack.score(task.release, task.background, Wanted(ALONE.top))
            for part, amount in enumerate(amounts):
                queries = np.flatnonzero(task.part == part)
                truth = task.truth[queries]
                standing = Standing.of(attack.finish(scored.rows(queries), candidates, ALONE), truth, candidates)
                curve.append(Point(**asdict(Rate.of(standing.within(1), standing.chance(1))), known=amount))
                if amount == setting.known:
                    background = task.background.select(queries)
                    picks = _open_world(attack, task.release, background, truth, scored.rows(queries), setting.draws)
                    measured = measures(standing, picks, staging.tested.counts[staging.tested.find(truth)])
                    measured["evidence"] = carriers(attack, task.release, background, truth, standing.within(1))
    too_few = setting.release.people - staging.eligible
    return Linkage(
        **measured,
        name=scenario.name,
        known=setting.known,
        eligible=staging.eligible,
        too_few_records=too_few,
        by_known=curve,
    )


def _open_world(
    attack: Attack[Any, Any], release: Shards, queries: Traces, truth: Array, scored: Shortlists, draws: Draws
) -> FirstPicks:
    def without(absent: Array) -> Shortlists:
        return attack.link(release.without(truth[absent]), queries.select(absent), MAYBE_ABSENT)

    return open_world(
        attack.finish(scored, release.people, MAYBE_ABSENT), without, queries, truth, release.people, draws
    )


def open_world(
    found: Shortlists, without: Callable[[Array], Shortlists], queries: Traces, truth: Array, people: int, draws: Draws
) -> FirstPicks:
    """Ask about everyone twice: `found` with them in the release, and `without` them really in it."""
    turn = np.argsort(np.argsort(draws.about("absent").uniform(queries.fingerprint)))
    folds = min(ceil(len(truth) / (MOST_REMOVED * people)), len(truth))
    astray = np.empty(len(truth))
    for fold in range(folds):
        absent = np.flatnonzero(turn % folds == fold)
        astray[absent] = confidence(without(absent))
    return FirstPicks(
        confidence=np.concatenate([confidence(found), astray]),
        right=np.concatenate([Standing.of(found, truth, people).within(1), np.zeros(len(truth))]),
        present=np.repeat([True, False], len(truth)),
        half=np.tile(turn // folds % 2, 2),
    )


def _at_precision(picks: FirstPicks) -> Confident:
    claimed = claimed_at_precision(picks.confidence, picks.right, picks.half, PRECISION)
    precision = round(float(picks.right[claimed].mean()), 6) if claimed.any() else None
    return Confident(**asdict(Rate.of((picks.right * claimed)[picks.present])), precision=precision)


def measures(standing: Standing, picks: FirstPicks | None, visits: Array) -> dict[str, Any]:
    first = standing.within(1)
    return {
        **asdict(Rate.of(first, standing.chance(1))),
        "candidates": standing.candidates,
        "top10": Rate.of(standing.within(10), standing.chance(10)),
        "at_90_precision": picks and _at_precision(picks),
        "most_active": Rate.of(first[visits >= np.quantile(visits, 0.9)], standing.chance(1)),
        "by_activity": _bands(first, visits, standing.chance(1)),
    }


def _bands(successes: Array, visits: Array, chance: float) -> list[Band]:
    """Up to five bands of about equal size, none so small that it would describe individuals."""
    starts = [int(visits.min())]
    for edge in np.quantile(visits, [0.2, 0.4, 0.6, 0.8], method="higher").tolist():
        if min(np.sum((visits >= starts[-1]) & (visits < edge)), np.sum(visits >= edge)) >= LEAST_IN_BAND:
            starts.append(edge)
    band = np.searchsorted(starts, visits, side="right") - 1
    ends = [*(start - 1 for start in starts[1:]), None]
    return [
        Band(**asdict(Rate.of(successes[band == n], chance)), least=start, most=ends[n])
        for n, start in enumerate(starts)
    ]


def assess_background(
    attack: Attack[Any, Any], task: Linking, truth: Array | None, assumptions: Assumptions, present: float | None
) -> Linkage | Claimed | NotAssessed:
    """The user's own background: measured if they have a key, otherwise claimed."""
    release, background, candidates = task.release, task.background, task.release.people
    with stage("Scenario background"):
        task.fit(attack)
        scored = attack.score(release, background, Wanted(assumptions.top))
    if truth is None:
        possible = min(candidates / background.people, 1) if assumptions.joint else 1
        claims = []
        for share in dict.fromkeys(min(share, possible) for share in ([present] if present else SHARES_PRESENT)):
            found = attack.finish(scored, candidates, replace(assumptions, present=share))
            if found.probability is None:
                return NotAssessed("background", f"there is no key, and {attack.name} gives no probabilities")
            best = found.probability.max(axis=1)
            claims.append(Claim(round(share, 4), round(float(best.sum()), 1), int(np.sum(best >= PRECISION))))
        return Claimed(
            "background",
            "there is no key, so matches are claimed and not measured",
            background.people,
            claims,
        )
    found, linked = attack.finish(scored, candidates, assumptions), truth != NOBODY
    standing = Standing.of(found.rows(linked), truth[linked], candidates)
    right = np.zeros(len(truth))
    right[linked] = standing.within(1)
    picks = FirstPicks(
        confidence(found), right, linked, Draws(attack.seed).about("half").uniform(background.fingerprint) < 0.5
    )
    measured = measures(standing, picks, release.counts_of(truth[linked]))
    measured["evidence"] = carriers(attack, release, background, truth, right)
    return Linkage(**measured, name="background", known=None, eligible=int(linked.sum()), too_few_records=0)
