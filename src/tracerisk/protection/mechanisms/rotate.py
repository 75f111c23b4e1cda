"""`--rotate`: a new pseudonym for each period."""

from dataclasses import replace

import numpy as np

from tracerisk.compute.index import factorize
from tracerisk.compute.kernels import Array
from tracerisk.data.grids import TimeBin
from tracerisk.data.traces import Traces
from tracerisk.io.values.zones import with_local_time
from tracerisk.protection.changed_records import ChangedRecords
from tracerisk.protection.knowledge import ProtectionKnowledge
from tracerisk.protection.mechanisms.dates import trip_starts
from tracerisk.protection.mechanisms.mechanism import Mechanism, ReleaseToCheck
from tracerisk.protection.secret import Secret


class Rotate(Mechanism):
    """Periods go by the released times and places, so that a pseudonym tells nothing finer than those."""

    setting = "rotate"

    def apply(self, records: ChangedRecords, secret: Secret) -> ChangedRecords:
        return replace(records, period=self.periods(records.after, records.timezone)[0])

    def inform(self, knowledge: ProtectionKnowledge) -> ProtectionKnowledge:
        def periods(traces: Traces) -> list[Array]:
            return self.periods(knowledge.coarsened(traces), knowledge.timezone)

        return replace(knowledge, periods=periods)

    def check(self, to_check: ReleaseToCheck) -> str | None:
        release = to_check.release
        [period] = self.periods(release, to_check.original.timezone)
        pieces = len(factorize(release.owner, period)[1])
        if pieces > release.people:
            return "one of its ids spans several such periods"
        if len(factorize(release.spread(to_check.owner), period)[1]) < pieces:
            return "one person has several ids in one such period"
        return None

    def periods(self, traces: Traces, timezone: str | None) -> list[Array]:
        """A trip stays with its start."""
        time_bin = TimeBin.parse(self.recipe.rotate or "none")
        [period] = time_bin.keys(with_local_time(traces, timezone)) or [np.zeros(traces.records, np.int64)]
        return [period[trip_starts(traces)]]
