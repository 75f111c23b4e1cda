"""`--grid`: each place becomes its cell's centre."""

from dataclasses import replace

import numpy as np

from tracerisk.data.geo import distance_m
from tracerisk.data.traces import Traces
from tracerisk.protection.changed_records import ChangedRecords
from tracerisk.protection.knowledge import ProtectionKnowledge
from tracerisk.protection.mechanisms.mechanism import Mechanism, ReleaseToCheck
from tracerisk.protection.pairing import SAME_M
from tracerisk.protection.secret import Secret


class Grid(Mechanism):
    setting = "grid"

    def apply(self, records: ChangedRecords, secret: Secret) -> ChangedRecords:
        return replace(records, after=self.centred(records.after))

    def inform(self, knowledge: ProtectionKnowledge) -> ProtectionKnowledge:
        return replace(knowledge, coarsen_places=self.centred, cell_m=self.recipe.cell.side_m)

    def check(self, to_check: ReleaseToCheck) -> str | None:
        release = to_check.release
        centred = self.centred(to_check.release)
        if np.any(distance_m(release.lat, release.lon, centred.lat, centred.lon) > SAME_M):
            return "its places are not the centres of such cells"
        return None

    def centred(self, traces: Traces) -> Traces:
        lat, lon = self.recipe.cell.centres(traces.lat, traces.lon)
        return replace(traces, lat=lat, lon=lon)
