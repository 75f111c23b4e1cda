"""The attackers whom an audit makes from the release itself."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tracerisk.draws import Draws
from tracerisk.io.release import Release
from tracerisk.kernels import Array
from tracerisk.linkage.rehearsal.regimes import Regime, Source
from tracerisk.periods import Period, Timeline
from tracerisk.shards import Shards
from tracerisk.tasks import Task, VisitOrder, sighted, visits_each, wholly_within
from tracerisk.traces import HOUR_S, Traces

SIGHTING_M = 500.0
SIGHTING_S = 2.0 * HOUR_S


@dataclass(frozen=True)
class Staging:
    """One scenario, ready to attack. The same people are asked about at every amount of knowledge."""

    tasks: list[tuple[list[int], Task]]
    """Each task has one part per amount. An amount that withholds more needs a task of its own."""
    tested: Traces
    eligible: int


@dataclass(frozen=True)
class Setting:
    release: Shards
    known: int
    most_tested: int
    draws: Draws
    curve: bool = True
    among: Array | None = None
    """Per person number: who may be tested. Everyone by default."""

    @property
    def amounts(self) -> list[int]:
        """How many visits the attacker knows, along the curve."""
        return sorted({1, 2, 4, 8, 16, self.known}) if self.curve else [self.known]

    def sample(self, eligible: Callable[[Traces], Array]) -> tuple[Traces, int]:
        return self.release.sample(
            self.most_tested, self.draws.about("tested"), partial(_allowed, eligible, self.among)
        )


def setting_for(data: Release, known: int, sample: int, seed: int) -> Setting:
    # A lone trip has two ends and no more.
    return Setting(data.visits(), min(known, 2) if data.account.trips_stand_alone else known, sample, Draws(seed))


def _allowed(eligible: Callable[[Traces], Array], among: Array | None, shard: Traces) -> Array:
    return eligible(shard) if among is None else eligible(shard) & among[shard.person]


def _copies(setting: Setting, noisy: bool) -> Staging | str:
    tested, eligible = setting.sample(partial(_has_records, setting.known))
    if not eligible:
        return f"nobody has {setting.known} visits; try a lower --known"
    seen = sighted(tested, setting.draws, SIGHTING_M, SIGHTING_S) if noisy else tested
    order = replace(VisitOrder.of(tested, setting.draws, grouped=False), people=seen)
    task = Task.of(setting.release, [order.known(amount) for amount in setting.amounts])
    return Staging([(setting.amounts, task)], tested, eligible)


def _same_period(setting: Setting) -> Staging | str:
    known = setting.known
    tested, eligible = setting.sample(partial(_has_visits, known + 1))
    if not eligible:
        return f"nobody has the {known + 1} separate visits needed to withhold {known}; try a lower --known"
    order = VisitOrder.of(tested, setting.draws, grouped=True)
    # Beyond `known`, at most half of a trace is withheld: an emptied trace would look safe.
    limit = np.maximum(order.visits // 2, known)
    tasks = []
    for amounts in ([n for n in setting.amounts if n <= known], [n for n in setting.amounts if n > known]):
        if amounts:
            release = order.withheld_from(setting.release, np.minimum(amounts[-1], limit))
            tasks.append((amounts, Task.of(release, [order.known(np.minimum(n, limit)) for n in amounts])))
    return Staging(tasks, tested, eligible)


def _other_period(setting: Setting) -> Staging | str:
    earlier, later = Timeline.of(setting.release).split()
    tested, eligible = setting.sample(partial(_spans, earlier, later, setting.known))
    if not eligible:
        return f"nobody has {setting.known} visits in the earlier half of the data and one in the later half"
    order = VisitOrder.of(wholly_within(tested, earlier), setting.draws, grouped=True)
    task = Task.of(setting.release.transform(later.cut), [order.known(amount) for amount in setting.amounts])
    return Staging([(setting.amounts, task)], tested, eligible)


def _has_records(least: int, shard: Traces) -> Array:
    return shard.counts >= least


def _has_visits(least: int, shard: Traces) -> Array:
    return visits_each(shard) >= least


def _spans(earlier: Period, later: Period, known: int, shard: Traces) -> Array:
    spans: Array = (visits_each(shard, earlier) >= known) & (shard.total(later.holds(shard)) > 0)
    return spans


@dataclass(frozen=True)
class Scenario:
    name: str
    stage: Callable[[Setting], Staging | str]
    """Gives the reason instead where the data cannot support the scenario."""
    regime: Regime
    """A stated attacker knows what kind of source they hold."""


SCENARIOS = (
    Scenario("exact", partial(_copies, noisy=False), Regime(Source.COPIES)),
    Scenario(
        "sightings",
        partial(_copies, noisy=True),
        Regime(Source.COPIES, (SIGHTING_M, SIGHTING_M), (SIGHTING_S, SIGHTING_S)),
    ),
    Scenario("same-period", _same_period, Regime(Source.OTHER_VISITS)),
    Scenario("other-period", _other_period, Regime(Source.EARLIER)),
)
