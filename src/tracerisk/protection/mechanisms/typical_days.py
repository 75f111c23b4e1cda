"""`--typical-days`: each date becomes a stand-in for its kind of day, over all dates or in its month."""

from dataclasses import replace
from functools import partial

import numpy as np

from tracerisk.compute.kernels import Array
from tracerisk.data.traces import DAY_S, Traces
from tracerisk.data.typical_days import is_weekend, stand_in_days
from tracerisk.io.values.zones import with_local_time
from tracerisk.protection.changed_records import ChangedRecords
from tracerisk.protection.knowledge import ProtectionKnowledge
from tracerisk.protection.mechanisms.dates import moved_by_days, trip_starts, with_times_of
from tracerisk.protection.mechanisms.mechanism import Mechanism, ReleaseToCheck
from tracerisk.protection.secret import Secret


class TypicalDays(Mechanism):
    """A trip goes by its start."""

    setting = "typical_days"

    def apply(self, records: ChangedRecords, secret: Secret) -> ChangedRecords:
        return with_times_of(records, self.pooled(records.after, records.timezone))

    def inform(self, knowledge: ProtectionKnowledge) -> ProtectionKnowledge:
        pooled = partial(self.pooled, timezone=knowledge.timezone)
        binned = knowledge.coarsen_times
        coarsened = (lambda traces: pooled(binned(traces))) if binned else pooled
        return replace(knowledge, coarsen_times=coarsened, pool_dates=pooled)

    def check(self, to_check: ReleaseToCheck) -> str | None:
        if self._days_to_move(to_check.release, to_check.original.timezone).any():
            return "its dates are not the stand-ins for a weekday and a weekend"
        return None

    def pooled(self, traces: Traces, timezone: str | None) -> Traces:
        return moved_by_days(traces, self._days_to_move(traces, timezone), timezone)

    def _days_to_move(self, traces: Traces, timezone: str | None) -> Array:
        local_s = with_local_time(traces, timezone).local_s[trip_starts(traces)]
        days: Array = stand_in_days(local_s if self.recipe.typical_days == "month" else None, is_weekend(local_s))
        return days - np.floor(local_s / DAY_S)
