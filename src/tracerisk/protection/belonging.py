"""Whether a release, its original, a recipe and an id map belong together, judged by their content."""

from dataclasses import replace

import numpy as np

from tracerisk.assembly import in_time_order
from tracerisk.compute.distinct import distinct
from tracerisk.compute.kernels import Array
from tracerisk.compute.parts import Parts
from tracerisk.data.traces import Traces
from tracerisk.errors import Refusal
from tracerisk.protection.changed_records import ChangedRecords
from tracerisk.protection.mechanisms import apply_recipe, knowledge_of_recipe, mechanisms_of
from tracerisk.protection.mechanisms.coarsen import Coarsen
from tracerisk.protection.mechanisms.mechanism import ReleaseToCheck
from tracerisk.protection.pairing import SAME_S, Counterparts, paired, some_records
from tracerisk.protection.recipe import Recipe, as_options
from tracerisk.protection.secret import Secret

CHECKED_RECORDS = 20_000
"""They show a fault in one record of a few thousand."""
MARGIN = 0.2
STANDARD_ERRORS = 6
"""Under a random recipe, a figure differs from that of a new run only if it does so by both of these."""


def check_recipe(
    original: Parts[ChangedRecords], recipe: Recipe, release: Parts[Traces], owner: Array, prices: Array | None
) -> None:
    """Refuse a release that the recipe cannot have made of the original.

    `owner` is per id of the release: its person, in whose part it must lie.
    """
    if reason := misfit(original, recipe, release, owner, prices):
        raise Refusal(
            f"These files do not belong together: {reason}. Pass the original, recipe and id map of the run that wrote "
            "the release, with that run's --timezone. For a file that was changed since, or that an earlier version "
            "wrote, leave out --recipe."
        )


def misfit(
    original: Parts[ChangedRecords], recipe: Recipe, release: Parts[Traces], owner: Array, prices: Array | None
) -> str | None:
    rerun = apply_recipe(original, recipe, Secret(b"belonging"))
    usual = rerun.then(ChangedRecords.released)
    each = CHECKED_RECORDS / len(owner)
    to_check = original.then(_to_check, release, usual, recipe, owner, prices, each)
    to_check = to_check.where(lambda own: own.release.records)
    for mechanism in mechanisms_of(recipe):
        if reason := mechanism.check_parts(to_check):
            option = as_options({mechanism.setting: getattr(recipe, mechanism.setting)})
            return f"the release cannot come from {option}, as {reason}"
    if not recipe.rotate and len(distinct(owner)) < len(owner):
        return "one person has several ids in the release, and the recipe has no --rotate"
    if any(to_check.map(_has_strangers, recipe)):
        return "the release has records that the recipe cannot have made from those of the person in the id map"
    counts, usual_counts = np.hstack(original.map(_counts, release, usual, owner))
    if _counts_differ(counts, usual_counts, recipe, any(rerun.map(lambda own: bool(own.removed)))):
        totals = f"{usual_counts.sum():,.0f} against {counts.sum():,.0f}"
        return f"the recipe keeps other records than the release has ({totals})"
    return None


def _to_check(
    original: ChangedRecords,
    release: Traces,
    usual: tuple[Traces, Array],
    recipe: Recipe,
    owner: Array,
    prices: Array | None,
    each: float,
) -> ReleaseToCheck:
    """`usual` is a new run's release and its owners. About `each` records of every id are traced to their sources."""
    knowledge = knowledge_of_recipe(recipe, original.timezone)

    def comparable(traces: Traces) -> Traces:
        if knowledge.shift_days and (recipe.typical_days or recipe.time_bin.local):
            return in_time_order(replace(traces.shifted(-traces.time_s), end_s=None))  # only the places still tell
        return in_time_order(knowledge.folded(traces)) if knowledge.shift_days else traces

    before = Coarsen(recipe).apply(original, Secret()).after if recipe.coarsen else original.before
    expected = comparable(in_time_order(knowledge.coarsened(before)))

    def sources_of(traces: Traces, person: Array) -> Counterparts:
        if not traces.records:
            return Counterparts(*np.zeros((3, 0)))
        sample = some_records(comparable(traces), each)
        return paired(sample, expected, expected.find(person[sample.person]))

    sources = sources_of(release, owner)
    usual_sources = sources_of(*usual) if recipe.noise else sources
    return ReleaseToCheck(original, release, owner[release.person], sources, usual_sources, prices)


def _counts(original: ChangedRecords, release: Traces, usual: tuple[Traces, Array], owner: Array) -> Array:
    """Per person: their records in the release, and in a new run."""
    people = original.before
    both = ((release, owner[release.person]), usual)
    return np.array([np.bincount(people.find(person), traces.counts, people.people) for traces, person in both])


def _has_strangers(to_check: ReleaseToCheck, recipe: Recipe) -> bool:
    if not recipe.noise:
        return not to_check.sources.same.all()
    # Noise can carry a record into another time zone, whose bins start at other times.
    seen, usual = (pairs.gap_s > SAME_S for pairs in (to_check.sources, to_check.usual_sources))
    usual_share = usual.mean() if len(usual) else 0.0
    error = np.sqrt((usual_share + 1 / len(seen)) / len(seen))
    return bool(seen.mean() > (1 + MARGIN) * usual_share + STANDARD_ERRORS * error)


def _counts_differ(counts: Array, usual: Array, recipe: Recipe, removes: bool) -> bool:
    """Both per person."""
    if not removes or not any(mechanism.random for mechanism in mechanisms_of(recipe)):
        return not np.array_equal(counts, usual)
    excess = counts - usual
    # A crowd on the edge of its limit comes and goes as a whole.
    error = np.sqrt(np.sum(excess**2) * (recipe.min_crowd or 1))
    return bool(abs(excess.sum()) > max(MARGIN * usual.sum(), STANDARD_ERRORS * error))
