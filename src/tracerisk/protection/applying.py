"""A recipe is applied to a file or a frame."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from tracerisk.data.duplicates import duplicate_ids
from tracerisk.data.grids import TimeBin
from tracerisk.errors import Refusal
from tracerisk.io.capacity import PROTECT
from tracerisk.io.columns.further import FurtherColumns
from tracerisk.io.columns.ids import IdColumn
from tracerisk.io.formats.sources import blamed_on, options_for
from tracerisk.io.options import Readable, ReadOptions, Target
from tracerisk.io.output.tables import table_bytes
from tracerisk.io.reader import read_whole
from tracerisk.io.release import LocalRelease
from tracerisk.messages import notice
from tracerisk.protection import aggregates
from tracerisk.protection.changed_records import ChangedRecords
from tracerisk.protection.kept_columns import check_kept_columns
from tracerisk.protection.mechanisms import apply_recipe, knowledge_of_recipe
from tracerisk.protection.recipe import Recipe
from tracerisk.protection.secret import Secret
from tracerisk.protection.table import as_times, protected_table
from tracerisk.protection.unit import TRIPS_ONLY, check_unit

NO_IDS_OR_SECRET = "Aggregates have no ids, and OpenDP draws its own noise. Leave out --id-map and --secret-file."


@dataclass(frozen=True, eq=False, repr=False)
class ProtectedData:
    """The result of `Recipe.apply`."""

    table: pl.DataFrame
    """What is to be shared."""
    recipe: Recipe
    """With its defaults filled in."""
    _text_ids: pl.DataFrame | None
    _id_column: IdColumn

    @property
    def id_map(self) -> pl.DataFrame | None:
        """`old_id, new_id`, or None for counts. It undoes the pseudonyms, so never share it."""
        return None if self._text_ids is None else self._id_column.restore(self._text_ids, "old_id")

    def __repr__(self) -> str:
        return f"<ProtectedData: {len(self.table):,} rows, by {self.recipe.label}>"


def files_for(protected: ProtectedData, out: Target | None, id_map: Target | None) -> dict[Path, bytes]:
    tables = ((protected.table, out), (protected._text_ids, id_map))
    return {Path(target): table_bytes(table, target) for table, target in tables if target and table is not None}


def protect_source(source: Readable, recipe: Recipe, options: ReadOptions, secret_file: Target | None) -> ProtectedData:
    """The recipe must be `checked`."""
    secret = Secret()
    if secret_file:
        if recipe.aggregate:
            raise Refusal(NO_IDS_OR_SECRET)
        with blamed_on(secret_file):
            secret = Secret.from_file(Path(secret_file).read_bytes())
    further = FurtherColumns(keep=recipe.kept_columns, keep_price=bool(recipe.price_step))
    data = read_whole(source, options, PROTECT, further)
    if recipe.moves_places or recipe.hide_anchors or recipe.aggregate:
        data.need_coordinates("This protection")
    if recipe.aggregate or recipe.min_crowd:
        id_was_named = options_for(source, options).names_person
        check_unit(data, recipe.unit, id_was_named, "--aggregate" if recipe.aggregate else "--min-crowd")
    table, ids = (_counts(data, recipe), None) if recipe.aggregate else _records(data, recipe, secret)
    return ProtectedData(table, recipe, ids, data.id_column)


def checked(recipe: Recipe, may_be_empty: bool) -> Recipe:
    """With its defaults filled in."""
    if not recipe.protects and not may_be_empty:
        raise Refusal(
            "Nothing would be protected: every place and time would stay exact. Add an option such as --grid 1km or "
            "--time 1h, or pass --recipe a saved recipe. If new ids are all that you want, pass --new-ids-only."
        )
    period_s = TimeBin.parse(recipe.rotate or "none").length_s
    if period_s and period_s < (recipe.time_bin.length_s or 0):
        raise Refusal(
            f"--rotate {recipe.rotate} is finer than --time {recipe.time}, so ids could not change that often. "
            f"Pass --rotate {recipe.time}, or a finer --time."
        )
    return aggregates.with_defaults(recipe) if recipe.aggregate else recipe


def _records(data: LocalRelease, recipe: Recipe, secret: Secret) -> tuple[pl.DataFrame, pl.DataFrame]:
    check_kept_columns(data, recipe, knowledge_of_recipe(recipe, data.timezone))
    protected = apply_recipe(ChangedRecords.of(data, find_duplicates=bool(recipe.min_crowd)), recipe, secret)
    if not protected.after.records:
        raise Refusal("These settings leave no records. Use a coarser --grid and --time, or a smaller --min-crowd.")
    removed = [f"{count:,} rows with {why}" for why, count in data.summary.excluded.items()]
    removed += [f"{count:,} of {data.traces.records:,} records {why}" for why, count in protected.removed.items()]
    removed += [f"the column {name!r}" for name in data.summary.unassessed]
    notice(f"Ids were replaced. Removed: {'; '.join(removed) or 'nothing'}.")
    if protected.same_person is not None:
        duplicates = duplicate_ids(protected.same_person)
        copies = f" {duplicates:,} ids repeat the records of another, and count with it." if duplicates else ""
        unit = "trips" if recipe.unit == "trip" else "people"
        notice(f"Each row is shared by {recipe.min_crowd:,} or more {unit}.{copies}")
    if recipe.unit == "trip":
        notice(TRIPS_ONLY)
    if recipe.noise:
        notice(
            f"For one record, two places {recipe.noise_m / 2:g} m apart are at most e times as likely as each other "
            f"(epsilon {2_000 / recipe.noise_m:.3g} per km). For n visits to one place, epsilon is n times that."
        )
    return protected_table(data, protected, recipe, secret)


def _counts(data: LocalRelease, recipe: Recipe) -> pl.DataFrame:
    counts = aggregates.aggregate(data.traces, recipe)
    if not len(counts):
        raise Refusal("No cell has enough people to be listed privately. Use a coarser --grid and --time.")
    notice(
        f"The counts are differentially private per {recipe.unit or 'person'}: epsilon {recipe.epsilon:g}, "
        f"delta {aggregates.DELTA:g}. Each run spends that again."
    )
    counts = counts.with_columns(time_s=as_times(counts["time_s"].to_numpy(), data.traces.zoned))
    if recipe.unit == "trip":
        notice(TRIPS_ONLY)
        counts = counts.with_columns(unit=pl.lit("trip"))
    return counts.rename({"time_s": "time"})
