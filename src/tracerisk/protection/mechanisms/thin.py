"""`--thin`: keep each person's first record in each stretch of time."""

from dataclasses import replace

import numpy as np

from tracerisk.compute.kernels import Array
from tracerisk.data.traces import Traces
from tracerisk.protection.changed_records import ChangedRecords
from tracerisk.protection.knowledge import ProtectionKnowledge
from tracerisk.protection.mechanisms.mechanism import Mechanism, ReleaseToCheck
from tracerisk.protection.secret import Secret


class Thin(Mechanism):
    """A trip goes by its start."""

    setting = "thin"

    def apply(self, records: ChangedRecords, secret: Secret) -> ChangedRecords:
        return records.keep(self._kept(records.before), "too soon after another")

    def inform(self, knowledge: ProtectionKnowledge) -> ProtectionKnowledge:
        return replace(knowledge, drops_records=True, gap_s=self.recipe.thinned_s)

    def check(self, to_check: ReleaseToCheck) -> str | None:
        thinned = to_check.original.keep(self._kept(to_check.original.before), "").before
        most = np.append(thinned.counts, 0)[thinned.find(to_check.original.before.person)]
        return "someone has more records in it than that leaves" if to_check.exceeds(most) else None

    def _kept(self, traces: Traces) -> Array:
        starts = np.arange(traces.records) if traces.arrival is None else np.flatnonzero(~traces.arrival)
        slot = traces.time_s[starts] // self.recipe.thinned_s
        kept = np.ones(traces.records, bool)
        kept[starts[1:]] = (np.diff(slot) != 0) | (np.diff(traces.owner[starts]) != 0)
        return kept
