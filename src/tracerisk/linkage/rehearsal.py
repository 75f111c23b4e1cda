"""Linkage tasks simulated from the release, to stand in for the labelled pairs that users do not have."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from tracerisk.draws import Draws
from tracerisk.kernels import Array
from tracerisk.linkage.regimes import OVERLAPPING, Mix, Regime, Source, apart
from tracerisk.periods import Period, Timeline
from tracerisk.shards import Shards
from tracerisk.tasks import Task, VisitOrder, sighted
from tracerisk.traces import DAY_S, WEEK_S, Traces

ABSENT_SHARE = 0.12
MOST_RECORDS = 64
MOST_ROUNDS = 16
"""A small release is drawn from again and again, but each round adds less."""
LEAST_QUERIES = 100
PERIODS = (Source.EARLIER, Source.LATER)


@dataclass(frozen=True)
class Rehearsal:
    """Makes tasks whose queries are as long as the real ones, and as far from the release in time."""

    release: Shards
    timeline: Timeline
    sizes: Array
    outside: Source | None
    """Whether the background lies before or after the release."""
    gap_s: float

    @classmethod
    def of(cls, release: Shards, background: Traces) -> "Rehearsal":
        timeline, known = Timeline.of(release), Timeline.of(Shards.of(background))
        gaps_s = {
            Source.EARLIER: timeline.quantile_s(0.002) - known.quantile_s(0.99),
            Source.LATER: known.quantile_s(0.01) - timeline.quantile_s(0.998),
        }
        side = max(gaps_s, key=gaps_s.__getitem__)
        sizes = np.sort(np.minimum(background.counts, MOST_RECORDS))
        return cls(release, timeline, sizes, side if gaps_s[side] > 0 else None, max(gaps_s[side], 0))

    @property
    def prior(self) -> Mix:
        return apart(self.outside) if self.outside else OVERLAPPING

    def tasks(self, mix: Mix, queries: int, draws: Draws) -> Iterator[tuple[Task, Array]]:
        """Tasks with about that many queries in all, each with its queries' places in `mix`."""
        regimes, made_in_all = list(mix), 0
        for family in (None, *PERIODS):
            within = [(regime.source if regime.source in PERIODS else None) is family for regime in regimes]
            shares = np.array(list(mix.values())) * within / sum(mix.values())
            wanted = int(queries * shares.sum())
            for turn in range(MOST_ROUNDS):
                if wanted < queries / 25:  # not worth another pass over the release
                    break
                round_ = _Round(self, regimes, shares / shares.sum(), draws.about((family, turn)))
                made = round_.other_period(wanted, family, turn) if family else round_.same_period(wanted)
                if made:
                    wanted -= made[0].background.people
                    made_in_all += made[0].background.people
                    yield made
        # Where hardly anyone spans two periods, visits moved out of their own period are the nearest thing.
        for turn in range(MOST_ROUNDS if made_in_all < LEAST_QUERIES else 0):
            stand_in = _Round(
                self, [Regime(Source.OTHER_VISITS)], np.ones(1), draws.about(("stand-in", turn))
            )
            if made := stand_in.same_period(queries // MOST_ROUNDS, everyone=True):
                yield made


@dataclass(frozen=True)
class _Round:
    rehearsal: Rehearsal
    regimes: list[Regime]
    shares: Array
    draws: Draws

    def same_period(self, most: int, *, everyone: bool = False) -> tuple[Task, Array] | None:
        release = self.rehearsal.release
        people, _ = release.sample(most, self.draws.about("people"), None if everyone else self._long_enough)
        if not people.people:
            return None
        sources = np.array([regime.source for regime in self.regimes])[self._regime(people)]
        order = VisitOrder.of(people, self.draws, grouped=sources == Source.OTHER_VISITS)
        copied, visits = sources == Source.COPIES, order.visits
        sizes = np.minimum(self._size(people), np.where(copied, visits, np.maximum(visits - 1, 1)))
        copied_share = copied + (sources == Source.SOME_COPIES) * self._lot("copied", people) ** 2 * 0.6
        held = np.minimum(sizes - np.ceil(sizes * copied_share), visits - 1)
        everything = Period(self.rehearsal.timeline.first_s, self.rehearsal.timeline.last_s)
        if held.any():
            release = order.withheld_from(release, held)
        return self._task(release, order.known(sizes), everything, everything)

    def other_period(self, most: int, source: Source, turn: int) -> tuple[Task, Array] | None:
        timeline = self.rehearsal.timeline
        share = 0.2 + (0.25 + turn * 0.382) % 0.6
        gap_s = min(self.rehearsal.gap_s, (timeline.quantile_s(0.9) - timeline.quantile_s(0.1)) / 8)
        known, released = timeline.split(share, gap_s)[:: 1 if source is Source.EARLIER else -1]
        people, _ = self.rehearsal.release.sample(
            most, self.draws.about("people"), partial(self._in_both, known, released)
        )
        if not people.people:
            return None
        people = known.cut(people)
        queries = VisitOrder.of(people, self.draws, grouped=False).known(self._size(people))
        return self._task(self.rehearsal.release.transform(released.cut), queries, known, released)

    def _task(self, release: Shards, queries: Traces, known: Period, released: Period) -> tuple[Task, Array]:
        regime = self._regime(queries)
        errors = []
        for name in ("noise_m", "delay_s"):
            low, high = np.array([getattr(one, name) for one in self.regimes], float)[regime].T
            errors.append(queries.spread(low * (high / np.maximum(low, 1)) ** self._lot(name, queries)))
        seen = sighted(queries, self.draws, *errors) if np.any(errors) else queries
        absent = queries.person[self._lot("absent", queries) < ABSENT_SHARE]
        release = release.without(absent[: release.people - 1])
        task = Task.of(release, [seen.shifted(self._shift_s(known, released))])
        return task, regime[queries.find(task.truth)]

    def _shift_s(self, known: Period, released: Period) -> float:
        """Whole weeks or days that put the queries as far from their release as the real ones are."""
        if not self.rehearsal.outside:
            return 0.0
        before = known.start_s <= released.start_s
        gap_s = released.start_s - known.stop_s if before else known.start_s - released.stop_s
        lacking_s = self.rehearsal.gap_s - gap_s
        unit_s = WEEK_S if lacking_s > 4 * DAY_S else DAY_S
        return float(max(np.round(lacking_s / unit_s), gap_s < 0) * unit_s * (-1 if before else 1))

    def _long_enough(self, shard: Traces) -> Array:
        return self._has_enough(shard, shard.counts)

    def _in_both(self, known: Period, released: Period, shard: Traces) -> Array:
        both: Array = shard.total(released.holds(shard)) > 0
        return both & self._has_enough(shard, shard.total(known.holds(shard)))

    def _has_enough(self, people: Traces, counts: Array) -> Array:
        """People too short for their query are mostly passed over, but a release may hold no others."""
        enough: Array = (counts >= self._size(people)) | (self._lot("short", people) < 0.25)
        return enough & (counts > 0)

    def _lot(self, purpose: str, people: Traces) -> Array:
        return self.draws.about(purpose).uniform(people.fingerprint)

    def _size(self, people: Traces) -> Array:
        sizes = self.rehearsal.sizes
        return sizes[(self._lot("size", people) * len(sizes)).astype(np.int64)]

    def _regime(self, people: Traces) -> Array:
        return np.searchsorted(self.shares.cumsum()[:-1], self._lot("regime", people))
