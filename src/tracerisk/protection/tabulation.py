"""A recipe for counts or synthetic data, applied to an original or to some of its people."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from tracerisk.assembly import content_hashes
from tracerisk.compute.distinct import distinct
from tracerisk.compute.index import factorize, slots_among
from tracerisk.compute.kernels import Array
from tracerisk.compute.parts import Parts, held_by_at_least
from tracerisk.data.activity import Activity
from tracerisk.data.duplicates import has_precise_time, record_hashes, same_person
from tracerisk.data.population import Population
from tracerisk.data.traces import Traces
from tracerisk.errors import Refusal
from tracerisk.io.formats.sources import blamed_on
from tracerisk.io.options import Readable, ReadOptions
from tracerisk.io.places import Places
from tracerisk.io.release import Release
from tracerisk.io.values.zones import with_local_time
from tracerisk.messages import notice
from tracerisk.protection.changed_records import ChangedRecords
from tracerisk.protection.counts.exact import ExactCounter, ExactCounts
from tracerisk.protection.counts.geography import OUTSIDE, OneGrid, Squares
from tracerisk.protection.counts.periods import Periods
from tracerisk.protection.counts.table import counts_table
from tracerisk.protection.counts.visits import Visits
from tracerisk.protection.counts.zones import Zones
from tracerisk.protection.mechanisms.drop import Drop
from tracerisk.protection.mechanisms.max_records import MaxRecords
from tracerisk.protection.mechanisms.mechanism import Mechanism
from tracerisk.protection.private.budget import Budget
from tracerisk.protection.private.counts import private_rows
from tracerisk.protection.private.model import Model, fit_model
from tracerisk.protection.private.moves import SAMPLE
from tracerisk.protection.recipe import Recipe
from tracerisk.protection.secret import Secret

MOST_OUTSIDE = 0.1
"""Of the average person's records. With more outside every zone, the zones are likely the wrong ones."""
MOST_COPIES = 20
"""Companions can share some records to the second. So many ids that do are one person."""


def zones_for(data: Release, recipe: Recipe, zones: Readable | None, options: ReadOptions) -> Zones | None:
    """The user's polygons or else, unless `--grid` is given, their table of places."""
    if recipe.zones and zones is None:
        raise Refusal("That recipe counts in zones. Pass --zones FILE with them.")
    source = zones if zones is not None else None if recipe.grid else options.places
    if source is None:
        if recipe.levels:
            raise Refusal("--levels names columns of --zones or --places. Pass one of those.")
        return None
    places = Places.read(source, options)
    with blamed_on(source):
        if zones is not None and places.areas is None:
            raise Refusal("it has no polygons, or other shapes among them. For stations, pass it as --places.")
        code = options.place_code if options.place_code and options.place_code in places.labels else None
        code = code if zones is not None else code or data.summary.layout.position.code_column
        levels = [name.strip() for name in (recipe.levels or "").split(",") if name.strip()]
        return replace(Zones.of(places, code, levels), are_own_zones=zones is not None)


@dataclass(frozen=True, eq=False)
class Tabulation:
    recipe: Recipe
    geography: Squares | Zones
    visits: Parts[Visits]

    @classmethod
    def of(cls, data: Release, recipe: Recipe, zones: Zones | None) -> Tabulation:
        person = same_person(data.shards) if recipe.exact else np.arange(len(data.ids))
        parts = _with_duplicates_together(data, person).then(with_local_time, data.timezone)
        if recipe.drop:
            parts = parts.then(_changed, Drop(recipe), Secret(), data.timezone).where(lambda own: own.records)
            if not len(parts):
                raise Refusal("--drop leaves no records. Choose less.")
            dropped = data.shards.records - parts.sum(lambda own: own.records)
            notice(f"{dropped:,} of {data.shards.records:,} records were chosen, and dropped.")
        if not recipe.exact:
            parts = _each_person_once(parts, recipe, data.timezone)
        geography = zones or Squares(*([recipe.cell.side_m] if recipe.exact and recipe.cell.side_m else []))
        return cls(recipe, geography, _inside(parts.then(_located, person, geography), recipe))

    @cached_property
    def everyone(self) -> Population:
        return Population.of(self.visits.then(lambda own: own.activity), self.visits.map(lambda own: own.number))

    def of_people(self, chosen: Array) -> Tabulation:
        """`chosen` has a mark for each of `everyone`."""
        kept = self.visits.then(Visits.of_people, self.everyone.in_parts(chosen))
        return replace(self, visits=kept.where(lambda own: len(own.atoms)))

    @cached_property
    def periods(self) -> Periods:
        return Periods.of(self.recipe.time, self.recipe.typical_days)

    @property
    def grid(self) -> OneGrid | None:
        """That of private counts, if the user chose one."""
        return OneGrid(self.recipe.cell) if self.recipe.cell.side_m else None

    def exact(self) -> ExactCounts:
        return ExactCounter(self.geography, self.periods, self.recipe.min_crowd or 1).count(self.visits)

    def model(self, budget: Budget, rng: np.random.Generator, sample: int = SAMPLE) -> Model:
        return fit_model(budget, self.visits, self.geography, self.periods, rng, sample)

    def counts_of(self, source: Model | ExactCounts) -> pl.DataFrame:
        if isinstance(source, ExactCounts):
            table = source.table(self.geography, self.periods)
        else:
            table = counts_table(
                *private_rows(source, self.grid, self.periods), self.grid or self.geography, self.periods
            )
        return table.with_columns(unit=pl.lit("trip")) if self.recipe.unit == "trip" else table


def population_of(data: Release, person: Array) -> Population:
    """`person` is per id, and equal for ids that are one person."""
    parts = _with_duplicates_together(data, person).then(with_local_time, data.timezone)
    activities = parts.then(lambda own: Activity.of(own, person[own.person]))
    return Population.of(activities, parts.map(lambda own: distinct(person[own.person])))


def _with_duplicates_together(data: Release, person: Array) -> Parts[Traces]:
    """Ids that are one person must be in one part, to count as one."""
    parts = data.parts
    duplicates = np.flatnonzero(np.bincount(person)[person] > 1)
    if len(parts) == 1 or not len(duplicates):
        return parts
    others = data.shards.without(duplicates).as_parts().where(lambda own: own.records)
    return others.beside(data.shards.gather(duplicates))


def _changed(traces: Traces, mechanism: Mechanism, secret: Secret, timezone: str | None) -> Traces:
    return mechanism.apply(ChangedRecords(traces, traces, timezone), secret).after


def _located(traces: Traces, person: Array, geography: Squares | Zones) -> Visits:
    activity = Activity.of(traces, person[traces.person])
    return Visits(activity, geography.atoms(activity.lat, activity.lon), distinct(person[traces.person]))


def _inside(parts: Parts[Visits], recipe: Recipe) -> Parts[Visits]:
    outside, records, shares, people = parts.sum(_tally_outside)
    if not outside:
        return parts
    said = f"{outside:,.0f} of {records:,.0f} records lie outside every zone"
    if outside == records:
        raise Refusal(f"All {records:,.0f} records lie outside every zone. Check the zones' area, and --crs.")
    if shares / people > MOST_OUTSIDE and not recipe.drop_outside:
        raise Refusal(f"{said}. Check the zones' area, or pass --drop-outside to leave those records out.")
    notice(f"{said}, and are left out.")
    return parts.where(lambda own: (own.atoms != OUTSIDE).any()).then(_only_inside)


def _tally_outside(visits: Visits) -> Array:
    person, outside = visits.activity.person, visits.atoms == OUTSIDE
    shares = np.bincount(person, outside) / np.bincount(person)
    return np.array([outside.sum(), len(outside), shares.sum(), len(shares)])


def _only_inside(visits: Visits) -> Visits:
    inside = visits.atoms != OUTSIDE
    activity = visits.activity.keep(inside)
    people = distinct(activity.person)
    return Visits(activity.of_people(people), visits.atoms[inside], visits.number[people])


def _each_person_once(parts: Parts[Traces], recipe: Recipe, timezone: str | None) -> Parts[Traces]:
    """Of ids with the same precisely timed records, one stays. One more id thus adds one person or none."""
    persons, hashes, is_precise = (np.concatenate(own) for own in zip(*parts.map(_contents), strict=True))
    order = np.argsort(persons)
    is_precise[order[factorize(hashes[order])[1]]] = False
    if len(repeats := persons[is_precise]):
        parts = parts.then(lambda own: own.select(np.flatnonzero(~np.isin(own.person, repeats))))
        parts = parts.where(lambda own: own.records)
    if recipe.unit is None:
        _refuse_copies(parts)
    return parts.then(_changed, MaxRecords(recipe), Secret(), timezone) if recipe.max_records else parts


def _contents(traces: Traces) -> tuple[Array, Array, Array]:
    return traces.person, content_hashes(traces), traces.total(has_precise_time(traces)) >= 2


def _refuse_copies(parts: Parts[Traces]) -> None:
    """Merging ids by their overlap would let one person change many, and break the guarantee. So this only asks."""
    shared = held_by_at_least(parts.then(_precise_records), MOST_COPIES)
    signature = np.concatenate(parts.map(_signatures, shared)) if len(shared) else shared
    if len(signature) and (copies := np.unique(signature, return_counts=True)[1].max()) >= MOST_COPIES:
        raise Refusal(
            f"{copies:,} ids share several records to the second, so one person could pass for enough people. "
            "Give each person one id. If the ids are people, pass --unit person."
        )


def _precise_records(traces: Traces) -> tuple[Array, Array]:
    precise = traces.time_s % 60 != 0
    return record_hashes(traces)[precise], traces.spread(traces.person)[precise]


def _signatures(traces: Traces, shared: Array) -> Array:
    """For those with several of the shared records: equal if they have the same ones."""
    hashes = record_hashes(traces)
    is_shared = slots_among(hashes, shared) >= 0
    signatures: Array = traces.total(hashes * is_shared)[traces.total(is_shared) >= 2]
    return signatures
