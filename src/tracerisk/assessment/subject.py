"""What is audited: a release, the original behind it, and a way to release a part of that original alike."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from tracerisk.assembly import build_traces, in_time_order
from tracerisk.assessment.attacked_release import AttackedRelease
from tracerisk.assessment.sampling import Sampling
from tracerisk.assessment.scenarios import Marks
from tracerisk.compute.draws import Draws
from tracerisk.compute.kernels import Array
from tracerisk.compute.parts import Parts
from tracerisk.data.shards import Shards
from tracerisk.data.stays import visit_of
from tracerisk.data.traces import HOUR_S, Traces
from tracerisk.inference.anchors import Anchors, anchors_of, find_anchors
from tracerisk.io.release import Release
from tracerisk.protection.changed_records import ChangedRecords, released
from tracerisk.protection.knowledge import ProtectionKnowledge
from tracerisk.protection.mechanisms import apply_recipe, knowledge_of_recipe
from tracerisk.protection.pairing import SAME_M, SAME_S, paired
from tracerisk.protection.recipe import Recipe, RecipeSettings
from tracerisk.protection.secret import Secret
from tracerisk.protection.utility import Usages, Yardstick

UNKNOWN = "unknown"
"""How often ids change in a release that has no recipe."""


class Subject:
    """A raw release: its recipe is empty, so it is its own original, and it can stay in its shards."""

    knowledge = ProtectionKnowledge()
    released_share = 1.0
    """Of the original's records."""
    protection: RecipeSettings | None = None

    def __init__(self, original: Release) -> None:
        self.original = original
        self._visits = {float(HOUR_S): original.visits()}
        self._actual: dict[float, AttackedRelease] = {}

    @property
    def dense(self) -> bool:
        return self._visits[HOUR_S].records < self.original.shards.records

    def sampling(self, known: int, sample: int, seed: int) -> Sampling:
        # A lone trip has two ends and no more.
        return Sampling(self.visits(), min(known, 2) if self.trips_stand_alone else known, sample, Draws(seed))

    @property
    def trips_stand_alone(self) -> bool:
        return self.original.summary.trips_stand_alone

    @property
    def has_coordinates(self) -> bool:
        return self.original.summary.layout.has_coordinates

    @property
    def unit(self) -> str:
        return "trips" if self.trips_stand_alone else "people"

    def visits(self, waypoint_s: float = HOUR_S) -> Shards:
        """The original's."""
        waypoint_s = waypoint_s if self.dense else HOUR_S
        if waypoint_s not in self._visits:
            self._visits[waypoint_s] = self.original.visits(waypoint_s)
        return self._visits[waypoint_s]

    @cached_property
    def anchors(self) -> Anchors:
        """The original's, per person number."""
        return anchors_of(self.visits(), find_anchors)

    def actual(self, waypoint_s: float = HOUR_S) -> AttackedRelease:
        return AttackedRelease(self.visits(waypoint_s))

    def simulated(self, marks: Marks, waypoint_s: float, draws: Draws) -> AttackedRelease:
        """What would have been released, had the original held only those visits."""
        return AttackedRelease(self.visits(waypoint_s).keep_for_many_passes(marks))

    def as_rows(self, visits: Traces) -> Traces:
        """Some of the original's visits, as the holder's rows have them."""
        return visits


class ProtectedSubject(Subject, ABC):
    def __init__(self, raw: Subject, knowledge: ProtectionKnowledge, release: Shards, owner: Array) -> None:
        """`release` is in local time, and `owner` is per id: its person in the original."""
        self.raw = raw
        self.original = raw.original
        self._visits = raw._visits
        self._actual = {}
        self.anchors = raw.anchors
        self.knowledge, self.release, self.owner = knowledge, release, owner
        self.released_share = min(release.records / self.original.shards.records, 1.0)

    def actual(self, waypoint_s: float = HOUR_S) -> AttackedRelease:
        waypoint_s = waypoint_s if self.dense else HOUR_S
        if waypoint_s not in self._actual:
            self._actual[waypoint_s] = self._published(self.release, self.owner, waypoint_s)
        return self._actual[waypoint_s]

    def simulated(self, marks: Marks, waypoint_s: float, draws: Draws) -> AttackedRelease:
        kept = self.original.parts.then(_fixes_of, self.original.aligned(self.visits(waypoint_s)), marks)
        return self._published(*self._release_of(kept, draws), waypoint_s)

    def usages(self) -> Usages | None:
        """None where the places are codes."""
        if not self.has_coordinates:
            return None
        yardstick = Yardstick.of(self.original)
        return yardstick, yardstick.usage_of(self.release, self.owner, self.knowledge)

    @abstractmethod
    def _release_of(self, kept: Parts[Array], draws: Draws) -> tuple[Shards, Array]:
        """From a mark per record of the original: the traces, and each one's person."""

    def _published(self, release: Shards, owner: Array, waypoint_s: float) -> AttackedRelease:
        records = release.transform(partial(replace, row=None)).held()
        return AttackedRelease(records, owner, self.knowledge, self.dense, waypoint_s)

    def as_rows(self, visits: Traces) -> Traces:
        """A stay is one of its fixes. Further columns are taken from the release, which may have changed them."""
        if self.dense:
            fixes = self.original.shards.gather(visits.person)
            fix = paired(replace(visits, end_s=None), fixes, fixes.find(visits.person)).counterpart
            end_s = None if fixes.end_s is None else fixes.end_s[fix]
            visits = replace(visits, lat=fixes.lat[fix], lon=fixes.lon[fix], end_s=end_s)
        if not any(self.release.map(lambda shard: shard.attributes is not None)):
            return replace(visits, attributes=None)
        rows = self._released_by_person(visits.person)
        copy = paired(self.knowledge.coarsened(visits), rows, rows.find(visits.person), *self._scales).counterpart
        assert rows.attributes is not None
        return replace(visits, attributes=rows.attributes[copy])

    @property
    def _scales(self) -> tuple[float, float]:
        return self.knowledge.noise_m + SAME_M, self.knowledge.delay_s + SAME_S

    def _released_by_person(self, persons: Array) -> Traces:
        pieces = replace(self.release.gather(np.flatnonzero(np.isin(self.owner, persons))), end_s=None)
        traces, found = build_traces(pieces.spread(self.owner[pieces.person]), zoned=pieces.zoned, **pieces.columns())
        return replace(traces, person=found)


def _fixes_of(fixes: Traces, visits: Traces, marks: Marks) -> Array:
    """Per fix: whether its visit is released."""
    return marks(visits)[visit_of(fixes, visits)]


class ByRecipe(ProtectedSubject):
    def __init__(
        self, raw: Subject, records: Parts[ChangedRecords], recipe: Recipe, release: Shards, owner: Array
    ) -> None:
        super().__init__(raw, knowledge_of_recipe(recipe, raw.original.timezone), release, owner)
        self.records, self.recipe = records, recipe
        self.protection = recipe.settings

    @property
    def unit(self) -> str:
        return "trips" if self.recipe.unit == "trip" else super().unit

    def _release_of(self, kept: Parts[Array], draws: Draws) -> tuple[Shards, Array]:
        # An evaluation's noise may come from the seed, because nothing of it is released.
        secret = Secret(draws.about("secret").seed.to_bytes(8))
        return released(apply_recipe(self.records.then(_with_only, kept), self.recipe, secret))


def _with_only(records: ChangedRecords, kept: Array) -> ChangedRecords:
    fixes = records.before.keep(kept)
    return replace(records, before=fixes, after=fixes)


class ByOtherMeans(ProtectedSubject):
    """The protection cannot be run again, so the release loses the records that were made from withheld visits."""

    def __init__(self, raw: Subject, knowledge: ProtectionKnowledge, release: Shards, owner: Array) -> None:
        super().__init__(raw, knowledge, release, owner)
        self.protection = {"rotate": UNKNOWN} if knowledge.periods else {}
        self._parts = self.original.alongside(release, owner)
        self._source = self._parts.then(_sources, self.original.parts, owner, knowledge, self._scales)

    def _release_of(self, kept: Parts[Array], draws: Draws) -> tuple[Shards, Array]:
        left = self._parts.then(lambda own, marks, source: own.keep(marks[source]), kept, self._source)
        ids = np.sort(left.concatenated(lambda own: own.person))
        left = left.then(lambda own: replace(own, person=np.searchsorted(ids, own.person)))
        return Shards.of_parts(left), self.owner[ids]


def _sources(
    release: Traces, fixes: Traces, owner: Array, knowledge: ProtectionKnowledge, scales: tuple[float, float]
) -> Array:
    """Per released record: the original's fix that it was made from."""
    coarse = in_time_order(replace(knowledge.coarsened(fixes), row=np.arange(fixes.records)))
    assert coarse.row is not None
    return coarse.row[paired(release, coarse, coarse.find(owner[release.person]), *scales, each_once=True).counterpart]
