"""The attackers whom an audit makes from the original: what each knows, and what is left to release."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tracerisk.assessment.setting import Setting
from tracerisk.compute.draws import Draws
from tracerisk.compute.kernels import Array
from tracerisk.data.cohorts import Cohorts
from tracerisk.data.stays import WAYPOINT_FOR_LINKING_S
from tracerisk.data.tasks import VisitOrder, sighted, visits_each
from tracerisk.data.traces import HOUR_S, Traces
from tracerisk.linkage.training.regimes import Regime, Source

SIGHTING_M = 500.0
SIGHTING_S = 2.0 * HOUR_S

Marks = Callable[[Traces], Array]
"""Marks some of a shard's visits, each person's by themselves."""


@dataclass(frozen=True)
class Division:
    """The original, divided between the attacker and the release."""

    known: dict[int | None, Traces]
    """By the most visits that are known, or None for all: those of each tested person."""
    released: Marks | None = None
    """None if the release is the actual one."""
    cohorts: Cohorts | None = None
    """If there are several. The attacker knows when each one's later period starts."""


@dataclass(frozen=True)
class Staging:
    """One scenario, ready to attack. The same people are asked about at every amount of knowledge."""

    divisions: list[Division]
    """The first has the amount of knowledge that was asked for."""
    tested: Traces
    eligible: int


@dataclass(frozen=True)
class Scenario:
    name: str
    stage: Callable[[Setting], Staging | str]
    """Gives the reason instead where the data cannot support the scenario."""
    regime: Regime
    """A stated attacker knows what kind of source they hold."""
    whole_rows: bool = False
    """Whether they know their records just as the holder has them, with the further columns."""
    joint: bool = False
    """Whether they hold everyone's records, so that people compete for candidates."""
    waypoint_s: float = HOUR_S

    @property
    def has_copies(self) -> bool:
        """Otherwise it takes several trips by one person."""
        return self.regime.source is Source.COPIES


def _copies(setting: Setting, noisy: bool) -> Staging:
    tested, eligible = setting.sample()
    seen = sighted(tested, setting.draws, SIGHTING_M, SIGHTING_S) if noisy else tested
    order = replace(VisitOrder.of(tested, setting.draws, grouped=False), people=seen)
    return Staging([Division({amount: order.known(amount) for amount in setting.amounts})], tested, eligible)


def _same_period(setting: Setting) -> Staging | str:
    tested, eligible = setting.sample(_has_a_visit_to_spare)
    if not eligible:
        return "nobody has the two separate visits needed to withhold one"
    order = VisitOrder.of(tested, setting.draws, grouped=True)
    divisions = []
    # The curve beyond `known` has a release of its own, so that it does not thin the one behind the headline.
    for amounts in (
        [n for n in setting.amounts if n <= setting.known],
        [n for n in setting.amounts if n > setting.known],
    ):
        if amounts:
            known: dict[int | None, Traces] = {amount: order.known(_spared(order, amount)) for amount in amounts}
            divisions.append(Division(known, partial(_not_withheld, setting.draws, amounts[-1])))
    return Staging(divisions, tested, eligible)


def _has_a_visit_to_spare(shard: Traces) -> Array:
    return visits_each(shard) >= 2


def _spared(order: VisitOrder, most: int) -> Array:
    """At most half of a trace is withheld: an emptied trace would look safe."""
    spared: Array = np.minimum(most, order.visits // 2)
    return spared


def _not_withheld(draws: Draws, most: int, shard: Traces) -> Array:
    """Everyone loses visits, tested or not. Otherwise the shorter traces would show who is being tested."""
    order = VisitOrder.of(shard, draws, grouped=True)
    return ~order.among_first(_spared(order, most))


def _earlier_period(setting: Setting, whole: bool) -> Staging | str:
    cohorts = Cohorts.of(setting.release)
    tested, eligible = setting.sample(cohorts.in_both)
    if not eligible:
        return "nobody has visits in both an earlier and a later period"
    earlier = tested.keep(cohorts.earlier(tested))
    known: dict[int | None, Traces] = {None: earlier}
    if not whole:
        order = VisitOrder.of(earlier, setting.draws, grouped=True)
        known = {amount: order.known(amount) for amount in setting.amounts}
    several = len(cohorts.later_start_s) > 1
    return Staging([Division(known, cohorts.later, cohorts if several else None)], tested, eligible)


SCENARIOS = (
    Scenario("exact", partial(_copies, noisy=False), Regime(Source.COPIES), whole_rows=True),
    Scenario(
        "sightings",
        partial(_copies, noisy=True),
        Regime(Source.COPIES, (SIGHTING_M, SIGHTING_M), (SIGHTING_S, SIGHTING_S)),
    ),
    Scenario("same-period", _same_period, Regime(Source.OTHER_VISITS)),
    Scenario("other-period", partial(_earlier_period, whole=False), Regime(Source.EARLIER)),
    Scenario(
        "earlier-release",
        partial(_earlier_period, whole=True),
        Regime(Source.EARLIER),
        joint=True,
        waypoint_s=WAYPOINT_FOR_LINKING_S,
    ),
)
