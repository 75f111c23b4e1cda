"""Scenarios against a protected release. Knowledge comes from the raw data, and the attacker knows the recipe."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from tracerisk.assembly import build_traces
from tracerisk.assessment.findings import Exposure, Finding, NotAssessed, Point, ProtectedLinkage
from tracerisk.assessment.linkability import ALONE, MAYBE_ABSENT, FirstPicks, NewAttack, measures, open_world
from tracerisk.assessment.scenarios import Scenario, Setting
from tracerisk.draws import hashed
from tracerisk.grids import Cell
from tracerisk.index import number, slots_among
from tracerisk.inference.anchors import find_anchors
from tracerisk.kernels import Array
from tracerisk.linkage.adapting import averaged, stitched
from tracerisk.linkage.attack import Assumptions, Hints
from tracerisk.linkage.metrics import Standing, confidence
from tracerisk.linkage.rehearsal.regimes import Regime, Source
from tracerisk.linkage.shortlist import Shortlists, Wanted
from tracerisk.messages import stage
from tracerisk.protection.mechanisms import coarsened, periods, protect_traces
from tracerisk.protection.recipe import Recipe
from tracerisk.protection.secret import Secret
from tracerisk.shards import Shards
from tracerisk.stats import Rate
from tracerisk.stays import to_visits
from tracerisk.tasks import NOBODY, Task
from tracerisk.traces import Traces

PAIR_CELL = Cell(1_000.0)


@dataclass(frozen=True)
class Released:
    """A protected release, and its key."""

    traces: Traces
    owner: Array
    """Per trace: whose records most of it is."""
    own_records: Array
    """Per trace: how many records are that person's."""

    @classmethod
    def of(cls, traces: Traces, owner: Array) -> "Released":
        return cls(traces, owner, traces.counts)

    def adapted(self, recipe: Recipe) -> "Released":
        result = self
        if recipe.rotate:
            pieces, period = self.traces, periods(self.traces, recipe)[0][self.traces.offsets[:-1]]
            chain = stitched(pieces, period, max(100, 3 * recipe.noise_m))
            traces, chains = build_traces(pieces.spread(chain), zoned=pieces.zoned, **pieces.columns())
            share, first = number(chain, self.owner)
            records = np.bincount(share, pieces.counts)
            largest, ascending = np.empty(pieces.people, np.int64), np.argsort(records, kind="stable")
            largest[chain[first][ascending]] = ascending
            result = Released(traces, self.owner[first][largest[chains]], records[largest[chains]])
        return replace(result, traces=averaged(result.traces, recipe.noise_m)) if recipe.noise else result


@dataclass(frozen=True)
class Defence:
    recipe: Recipe
    actual: Released
    thorough: bool = True
    """Also try averaging and stitching, and measure the curve and the rate at 90% precision."""

    @cached_property
    def adapted(self) -> Released:
        return self.actual.adapted(self.recipe)


class InformedAttacker:
    """Trains on the protected data, and coarsens what they know as the recipe does."""

    def __init__(self, new_attack: NewAttack, scenario: Scenario, recipe: Recipe, kept: float, by_period: bool) -> None:
        self.attack, self.recipe, regime = new_attack(), recipe, scenario.regime
        self.vague, self.by_period = scenario.name == "sightings", by_period
        if regime.source is Source.COPIES:
            blur_m = np.hypot(0.9 * recipe.noise_m, self.vague * recipe.cell.side_m / 3.5)
            noise_m = float(np.hypot(regime.noise_m[0], blur_m))
            delay_s = regime.delay_s[0] + self.vague * (recipe.time_bin.length_s or 0) / 4
            regime = Regime(
                Source.COPIES if kept > 0.97 else Source.SOME_COPIES, (noise_m, noise_m), (delay_s, delay_s), kept
            )
        self.regime = regime

    def _questions(self, queries: Traces) -> tuple[Traces, Array]:
        """What is asked, and the query that each question belongs to."""
        # A sighting is too rough to put in one cell, so it is only moved to the middle of what its bin could be.
        known = (
            queries.shifted(-(self.recipe.time_bin.length_s or 0) / 2)
            if self.vague
            else coarsened(queries, self.recipe)
        )
        owner = queries.owner
        question, first = number(
            owner, *(periods(queries if self.vague else known, self.recipe) if self.by_period else [])
        )
        questions, numbers = build_traces(question, zoned=known.zoned, **known.columns())
        return questions, owner[first][numbers]

    def fit(self, release: Shards, background: Traces) -> None:
        self.attack.fit(release, self._questions(background)[0], Hints(self.regime))

    def link(self, release: Shards, queries: Traces, assumptions: Assumptions) -> Shortlists:
        """Each query takes the answer to its surest question."""
        questions, query = self._questions(queries)
        found = self.attack.finish(
            self.attack.score(release, questions, Wanted(ALONE.top)), release.people, assumptions
        ).ranked()
        surest = np.lexsort((-confidence(found), query))
        return found.rows(surest[np.searchsorted(query[surest], np.arange(queries.people))])


def by_owner(found: Shortlists, owner: Array) -> Shortlists:
    """Any piece of a person stands for them, at the place of their best."""
    person = np.where(found.listed, owner[found.person], NOBODY)
    again = np.tril(person[:, :, None] == person[:, None], -1).any(axis=2)
    return replace(found, person=np.where(again, NOBODY, person), score=np.where(again, -np.inf, found.score))


def assess_protected(
    scenario: Scenario, setting: Setting, defence: Defence, new_attack: NewAttack
) -> ProtectedLinkage | NotAssessed:
    setting = replace(
        setting, draws=setting.draws.about(scenario.name), curve=defence.thorough and scenario.name != "same-period"
    )
    staging = scenario.stage(setting) if setting.release.people > 1 else "there is only one person"
    if isinstance(staging, str):
        return NotAssessed(scenario.name, staging)
    amounts, task = staging.tasks[0]
    if task.release is not setting.release:
        # An evaluation's noise may come from the seed, because nothing of it is released.
        secret = Secret(setting.draws.about("secret").seed.to_bytes(8))
        protected = protect_traces(task.release.whole(), defence.recipe, secret)
        defence = replace(defence, actual=Released.of(*protected.released()))
    released = defence.actual
    candidates, present = len(np.unique(released.owner)), np.isin(task.truth, released.owner)
    if candidates < 2 or not present.any():
        return NotAssessed(scenario.name, "the protection leaves too few of the people to test")
    recipe, kept = defence.recipe, released.traces.records / task.release.records
    versions = [released, *([defence.adapted] if defence.thorough and (recipe.noise or recipe.rotate) else [])]
    main = np.flatnonzero(present & (task.part == amounts.index(setting.known)))
    truth, attempts = task.truth[main], []
    # A pseudonym's own period singles it out if much is kept, and the habits of all periods do if little is.
    splits = (True, False) if recipe.rotate and scenario.regime.source is not Source.EARLIER else (False,)
    with stage(f"Scenario {scenario.name}"):
        for version, by_period in product(versions, splits):
            attacker = InformedAttacker(new_attack, scenario, recipe, kept, by_period)
            shards = Shards.of(version.traces)
            attacker.fit(shards, task.background)
            found = attacker.link(shards, task.background, ALONE)
            standing = Standing.of(by_owner(found, version.owner).rows(main), truth, candidates)
            attempts.append((standing.within(1).mean(), standing, attacker, version, found))
        _, standing, attacker, version, found = max(attempts, key=lambda attempt: attempt[0])
        picks = _open_world(attacker, version, task, main, setting) if defence.thorough else None
    owners, curve = by_owner(found, version.owner), []
    for part, amount in enumerate(amounts):
        rows = np.flatnonzero(present & (task.part == part))
        own = Standing.of(owners.rows(rows), task.truth[rows], candidates)
        curve.append(Point(**asdict(Rate.of(own.within(1), own.chance(1))), known=amount))
    return ProtectedLinkage(
        **measures(standing, picks, staging.tested.counts[staging.tested.find(truth)]),
        name=scenario.name,
        known=setting.known,
        eligible=round(staging.eligible * len(main) / staging.tested.people),
        too_few_records=setting.release.people - staging.eligible,
        by_known=curve if setting.curve else [],
        exposure=_exposure(found.person[main, 0], truth, version, versions[-1], released),
    )


def _open_world(
    attacker: InformedAttacker, released: Released, task: Task, rows: Array, setting: Setting
) -> FirstPicks:
    shards, queries, truth = Shards.of(released.traces), task.background.select(rows), task.truth[rows]

    def without(absent: Array) -> Shortlists:
        pieces = np.flatnonzero(np.isin(released.owner, truth[absent]))
        return attacker.link(shards.without(pieces), queries.select(absent), MAYBE_ABSENT)

    found = by_owner(attacker.link(shards, queries, MAYBE_ABSENT), released.owner)
    return open_world(found, without, queries, truth, len(np.unique(released.owner)), setting.draws)


def _exposure(picked: Array, truth: Array, used: Released, joined: Released, released: Released) -> Exposure | None:
    """For those who were found: how much of their released trace the found piece, and then its whole chain, holds."""
    right = (picked != NOBODY) & (used.owner[picked] == truth)
    if not right.any():
        return None
    picked, truth = picked[right], truth[right]
    total = np.bincount(released.owner, released.own_records)[truth]
    chain = picked
    if joined.traces.people < used.traces.people:
        keys = [hashed([own.traces.time_s, own.traces.spread(own.owner)]) for own in (used, joined)]
        _, first = number(keys[1])
        slot = slots_among(keys[0][used.traces.offsets[picked]], keys[1][first])
        chain = np.where(slot >= 0, joined.traces.owner[first[slot]], -1)
    exposed = np.where(chain >= 0, joined.own_records[chain], used.own_records[picked])
    return Exposure(
        round(float(np.mean(used.own_records[picked] / total)), 4), round(float(np.mean(exposed / total)), 4)
    )


def unique_pairs(defence: Defence, among: Array | None = None) -> Finding:
    """The share of all the people for whom a home and a workplace are found that nobody else shares."""
    released, adapted = defence.actual, defence.adapted
    anchors = find_anchors(to_visits(adapted.traces))
    both = anchors.has_home & anchors.has_work
    places = ((anchors.home_lat, anchors.home_lon), (anchors.work_lat, anchors.work_lon))
    pair, _ = number(*(PAIR_CELL.keys(lat[both], lon[both])[0] for lat, lon in places))
    owner = adapted.owner[both]
    alone = owner[np.bincount(pair[number(pair, owner)[1]], minlength=1)[pair] == 1]
    people = np.unique(released.owner)
    people = people if among is None or not among[people].any() else people[among[people]]
    return Finding(**asdict(Rate.of(np.isin(people, alone))), name="home-work")
