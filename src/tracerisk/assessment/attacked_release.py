"""A release, actual or simulated, in the forms that an attacker brings it into."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from tracerisk.assembly import build_traces, in_time_order
from tracerisk.compute.kernels import Array
from tracerisk.data.grids import Cell
from tracerisk.data.shards import Shards
from tracerisk.data.stays import STAY_RADIUS_M, to_visits
from tracerisk.data.traces import HOUR_S, Traces
from tracerisk.linkage.denoising import averaged, busiest_cells, smoothed
from tracerisk.linkage.stitching import by_ends, by_places, chains
from tracerisk.protection.knowledge import ProtectionKnowledge

SLOT_S = 300.0
"""A noisy track is averaged over so long. Bins of this length or more hide the order that stays are found by."""
CELLS_PER_BIN = (2, 64)
"""The least and the most that a binned track is thinned to. Between them, two per waypoint."""
POOLED_SLOT_S, CELLS_PER_POOLED_SLOT = 1_800.0, 8
"""A track on typical days is thinned to so many cells per half hour, which keeps the places of a few routines."""
LEAST_STITCHING_CELL_M = 100.0
"""Two fixes at one address differ by less."""


@dataclass(frozen=True)
class AttackedRelease:
    records: Shards
    """As released, in local time. Those of a raw release are thinned to visits already."""
    owner: Array | None = None
    """Per id: its person in the original, which only scoring may see. None if the release is raw."""
    knowledge: ProtectionKnowledge = field(default_factory=ProtectionKnowledge)
    dense: bool = False
    """Whether the original has dense tracks."""
    waypoint_s: float = HOUR_S

    @property
    def has_order(self) -> bool:
        return self.knowledge.bin_s < SLOT_S and not self.knowledge.pool_dates

    @property
    def can_be_restored(self) -> bool:
        return bool(self.knowledge.noise_m or self.knowledge.periods)

    def holds(self, persons: Array) -> Array:
        return self.records.holds(persons) if self.owner is None else np.isin(persons, self.owner)

    @cached_property
    def visits(self) -> Shards:
        if self.owner is None:
            return self.records
        return Shards.of(self._thinned(self.records.whole(), 0.0)).held()

    @cached_property
    def folded(self) -> Shards:
        """On one day or week, where a shift of each person's dates makes no difference."""
        return Shards.of(in_time_order(self.knowledge.folded(self.records.whole()))).held()

    @cached_property
    def restored(self) -> Shards:
        """With noise averaged and pseudonyms stitched. A chain has the number of its longest piece."""
        if not self.knowledge.periods:
            return Shards.of(self._denoised).held()
        pieces = self._denoised
        longest = np.empty(pieces.people, np.int64)
        ascending = np.argsort(pieces.counts, kind="stable")
        longest[self.chain[ascending]] = pieces.person[ascending]
        joined, numbers = build_traces(pieces.spread(self.chain), zoned=pieces.zoned, **pieces.columns())
        joined = replace(joined, person=longest[numbers])
        return Shards.of(averaged(joined, self.knowledge.noise_m) if self.knowledge.noise_m else joined).held()

    @cached_property
    def chain(self) -> Array:
        """Per id: a number for the chain of pseudonyms that it seems to belong to."""
        if not self.knowledge.periods:
            return np.arange(self.records.people)
        pieces = self._denoised
        blur_m = self.knowledge.blur_m
        period = self.knowledge.periods(pieces)[0][pieces.offsets[:-1]]
        tracks = pieces if self.knowledge.noise_m else self.records.whole()
        ends = by_ends(tracks, period, blur_m) if self.dense and self.has_order else []
        return chains(period, ends, by_places(pieces, max(LEAST_STITCHING_CELL_M, 3 * self.knowledge.noise_m)))

    @cached_property
    def _denoised(self) -> Traces:
        noise_m = self.knowledge.noise_m
        return self._thinned(self.records.whole(), noise_m) if noise_m else self.visits.whole()

    def _thinned(self, records: Traces, noise_m: float) -> Traces:
        """As visits, with so much noise averaged away."""
        records = replace(records, row=None)
        if self.dense and not self.has_order:
            most = int(np.clip(2 * self.knowledge.bin_s / self.waypoint_s, *CELLS_PER_BIN))
            if self.knowledge.pool_dates:  # many days lie on top of each other, each fix at a time of its own
                records = replace(records, time_s=records.time_s // POOLED_SLOT_S * POOLED_SLOT_S, end_s=None)
                most = CELLS_PER_POOLED_SLOT
            cells = busiest_cells(records, Cell(max(STAY_RADIUS_M, 2 * noise_m)), most)
            return averaged(cells, noise_m) if noise_m else cells
        if self.dense and noise_m:
            records, fixes = smoothed(records, SLOT_S)
            noise_m /= np.sqrt(fixes)
        return to_visits(averaged(records, noise_m) if noise_m else records, self.waypoint_s)
