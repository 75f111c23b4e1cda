"""`--time`: each time becomes its bin's start."""

from dataclasses import replace
from functools import partial

import numpy as np

from tracerisk.compute.kernels import Array
from tracerisk.data.traces import Traces
from tracerisk.io.values.zones import utc_offsets_s, with_local_time
from tracerisk.protection.changed_records import ChangedRecords
from tracerisk.protection.knowledge import ProtectionKnowledge
from tracerisk.protection.mechanisms.mechanism import Mechanism, ReleaseToCheck
from tracerisk.protection.pairing import SAME_S
from tracerisk.protection.secret import Secret


class TimeBins(Mechanism):
    """Local days are those of the released place. The true place's would tell which time zone it lies in."""

    setting = "time"

    def apply(self, records: ChangedRecords, secret: Secret) -> ChangedRecords:
        after, placeless_s = records.after, records.placeless_s
        if placeless_s is not None and after.row is not None:
            halves = after.keep(~np.isnan(placeless_s[after.row]))
            placeless_s = placeless_s.copy()
            placeless_s[halves.row] = self._starts_s(halves, placeless_s[halves.row], records.timezone)
        return replace(records, after=self.binned(after, records.timezone), placeless_s=placeless_s)

    def inform(self, knowledge: ProtectionKnowledge) -> ProtectionKnowledge:
        binned = partial(self.binned, timezone=knowledge.timezone)
        return replace(knowledge, coarsen_times=binned, bin_s=self.recipe.time_bin.length_s or 0.0)

    def check(self, to_check: ReleaseToCheck) -> str | None:
        release = to_check.release
        starts_s = self._starts_s(release, release.time_s + SAME_S / 2, to_check.original.timezone)
        if np.any(np.abs(starts_s - release.time_s) > SAME_S):
            return "its times are not the starts of such bins"
        return None

    def binned(self, traces: Traces, timezone: str | None) -> Traces:
        end_s = None if traces.end_s is None else self._starts_s(traces, traces.end_s, timezone)
        binned = replace(traces, time_s=self._starts_s(traces, traces.time_s, timezone), end_s=end_s)
        return binned if traces.utc_offset_s is None else with_local_time(binned, timezone)

    def _starts_s(self, traces: Traces, time_s: Array, timezone: str | None) -> Array:
        time_bin = self.recipe.time_bin
        moments = replace(traces, time_s=time_s)
        if not (time_bin.local and traces.zoned and traces.records):
            return time_bin.starts_s(moments)
        wall_s = time_bin.starts_s(with_local_time(moments, timezone))
        # By the offset at the bin's start, or the value would tell on which side of a clock change a record lies.
        starts_s: Array = wall_s - utc_offsets_s(wall_s, traces.lat, traces.lon, timezone, zoned=False)
        return starts_s
