"""When a release was recorded, in a way that a few absurd dates cannot move."""

from dataclasses import dataclass

import numpy as np

from tracerisk.compute.distinct import distinct_with_inverse
from tracerisk.compute.kernels import Array
from tracerisk.data.shards import Shards
from tracerisk.data.traces import DAY_S, Traces

YEAR_S = 365.25 * DAY_S


@dataclass(frozen=True)
class Timeline:
    """Records per minute, without the absurd ones."""

    minutes: Array
    cumulative: Array
    absurd: int
    """Records dated years away from all the rest, such as 1970 or a GPS week rollover."""

    @classmethod
    def of(cls, release: Shards) -> Timeline:
        minutes, counts = release.reduce(_added, _records_per_minute)
        everything = cls(minutes, counts.cumsum(), 0)
        early_s, late_s = everything.quantile_s(0.25), everything.quantile_s(0.75)
        margin_s = max(5 * YEAR_S, 2 * (late_s - early_s))
        usual = (minutes * 60 >= early_s - margin_s) & (minutes * 60 <= late_s + margin_s)
        return cls(minutes[usual], counts[usual].cumsum(), int(counts[~usual].sum()))

    @property
    def first_s(self) -> float:
        return float(self.minutes[0] * 60)

    @property
    def last_s(self) -> float:
        return float(self.minutes[-1] * 60 + 60)

    def quantile_s(self, share: float) -> float:
        return float(self.minutes[np.searchsorted(self.cumulative, share * self.cumulative[-1])] * 60 + 30)

    def split(self, share: float = 0.5, gap_s: float | None = None) -> tuple[Period, Period]:
        """An earlier and a later period, with that share of the records before the middle of the gap."""
        if gap_s is None:
            gap_s = gap_for(self.quantile_s(0.99) - self.quantile_s(0.01))
        cut_s = self.quantile_s(share)
        half_s = max(gap_s / 2, 30)
        return Period(self.first_s, cut_s - half_s), Period(cut_s + half_s, self.last_s)


@dataclass(frozen=True)
class Period:
    start_s: float
    stop_s: float

    def holds(self, traces: Traces) -> Array:
        """Per record: whether it starts in the period."""
        return (traces.time_s >= self.start_s) & (traces.time_s < self.stop_s)

    def cut(self, traces: Traces) -> Traces:
        return traces.keep(self.holds(traces))


def gap_for(span_s: float) -> float:
    """Between two periods: long enough that no journey or routine of the week runs on from one into the other."""
    return min(30 * DAY_S, span_s / 10)


def _records_per_minute(shard: Traces) -> tuple[Array, Array]:
    return _per_minute(np.floor(shard.time_s / 60).astype(np.int64), None)


def _added(one: tuple[Array, Array], other: tuple[Array, Array]) -> tuple[Array, Array]:
    return _per_minute(np.append(one[0], other[0]), np.append(one[1], other[1]))


def _per_minute(minute: Array, records: Array | None) -> tuple[Array, Array]:
    """The distinct minutes, and the records in each. Without `records`, every entry is one."""
    minutes, which = distinct_with_inverse(minute)
    return minutes, np.bincount(which, records)
