"""`tracerisk protect`."""

from dataclasses import replace
from pathlib import Path
from typing import Unpack

import polars as pl

from tracerisk.api.arguments import Target, names_in
from tracerisk.api.inputs import read_whole
from tracerisk.api.recipes import read_recipe, recipe_target
from tracerisk.data.duplicates import duplicate_ids
from tracerisk.data.grids import TimeBin
from tracerisk.errors import Refusal
from tracerisk.io.capacity import PROTECT
from tracerisk.io.columns.further import FurtherColumns
from tracerisk.io.formats.sources import blamed_on
from tracerisk.io.options import ReadingButTime, ReadOptions, Source
from tracerisk.io.output.drafts import write_files
from tracerisk.io.output.tables import table_bytes, tables_at
from tracerisk.io.output.targets import check_writable
from tracerisk.io.release import LocalRelease
from tracerisk.messages import notice
from tracerisk.protection import aggregates
from tracerisk.protection.kept_columns import check_kept_columns
from tracerisk.protection.mechanisms import apply_recipe, knowledge_of_recipe
from tracerisk.protection.protected import Protected
from tracerisk.protection.recipe import Recipe
from tracerisk.protection.secret import Secret
from tracerisk.protection.table import as_times, protected_table
from tracerisk.protection.unit import TRIPS_ONLY, check_unit


def protect(
    release: Source,
    *,
    grid: str | None = None,
    time: str | None = None,
    noise: str | None = None,
    rotate: str | None = None,
    min_crowd: int | None = None,
    hide_anchors: str | None = None,
    max_records: int | None = None,
    price_step: float | None = None,
    keep: str | list[str] | None = None,
    aggregate: bool = False,
    epsilon: float | None = None,
    unit: str | None = None,
    new_ids_only: bool = False,
    secret_file: Target | None = None,
    id_map: Target | None = None,
    recipe: Target | None = None,
    time_column: str | None = None,
    seed: int = 0,
    out: Target | None = None,
    **reading: Unpack[ReadingButTime],
) -> pl.DataFrame:
    """A protected copy of the release under fresh pseudonyms or, with `aggregate`, private counts.

    With no setting, the `recipe` file is applied. Otherwise the settings are written to it, by default beside `out`.
    Noise and pseudonyms come from the operating system or from `secret_file`, never from `seed`. `unit` says whether
    an id is a `person` or a `trip`, where the file leaves doubt. `time_column` names the column of times.
    """
    kept = ",".join(names_in(keep or ())) or None
    given = Recipe(
        grid, time, noise, rotate, min_crowd, hide_anchors, max_records, price_step, kept, aggregate, epsilon
    )
    tables = tables_at(out, id_map)
    applies = recipe is not None and not given.settings and not new_ids_only
    settings = _settings(read_recipe(recipe) if recipe and applies else given, unit, applies or new_ids_only)
    if settings.aggregate and (id_map or secret_file):
        raise Refusal("Aggregates have no ids, and OpenDP draws its own noise. Leave out --id-map and --secret-file.")
    options, secret = ReadOptions(**reading, time=time_column), Secret()
    inputs = (release, secret_file, options.places, recipe if applies else None)
    check_writable(tables, inputs)
    recipe_files = recipe_target(settings, None if applies else recipe, out)
    check_writable([*tables, *recipe_files], inputs)
    if secret_file:
        with blamed_on(secret_file):
            secret = Secret.from_file(Path(secret_file).read_bytes())
    further = FurtherColumns(keep=settings.kept_columns, keep_price=bool(settings.price_step))
    data = read_whole(release, options, PROTECT, further)
    if settings.aggregate or settings.min_crowd:
        check_unit(data, settings.unit, options.id is not None, "--aggregate" if settings.aggregate else "--min-crowd")
    table, ids = (_counts(data, settings), pl.DataFrame()) if settings.aggregate else _records(data, settings, secret)
    files = {Path(target): table_bytes(own, target) for own, target in ((table, out), (ids, id_map)) if target}
    write_files(files | dict.fromkeys(recipe_files, settings.to_json()), private=True)
    return table


def _settings(recipe: Recipe, unit: str | None, may_be_empty: bool) -> Recipe:
    recipe = replace(recipe, unit=unit or recipe.unit)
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
    protected = apply_recipe(Protected.of(data, find_duplicates=bool(recipe.min_crowd)), recipe, secret)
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
