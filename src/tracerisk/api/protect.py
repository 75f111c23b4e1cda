"""`tracerisk protect`."""

from pathlib import Path
from typing import Unpack

import polars as pl

from tracerisk.api.arguments import Target, names_in
from tracerisk.api.capacity import PROTECT
from tracerisk.api.inputs import read_whole
from tracerisk.errors import Refusal
from tracerisk.io.drafts import write_files
from tracerisk.io.options import ReadingButTime, ReadOptions, Source
from tracerisk.io.output import check_writable, table_bytes
from tracerisk.io.release import Dataset
from tracerisk.io.sources import blamed_on
from tracerisk.messages import notice
from tracerisk.protection import aggregates
from tracerisk.protection.layout import as_times, protected_table
from tracerisk.protection.mechanisms import protect_traces
from tracerisk.protection.recipe import Recipe
from tracerisk.protection.secret import Secret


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
    secret_file: Target | None = None,
    id_map: Target | None = None,
    recipe: Target | None = None,
    time_column: str | None = None,
    seed: int = 0,
    out: Target | None = None,
    **reading: Unpack[ReadingButTime],
) -> pl.DataFrame:
    """A protected copy of the release under fresh pseudonyms or, with `aggregate`, private counts.

    The settings are written to `recipe`, by default beside `out`. Noise and pseudonyms come from the operating system
    or from `secret_file`, never from `seed`. As `time` is the time bin here, `time_column` names the column.
    """
    kept = ",".join(names_in(keep or ())) or None
    settings = Recipe(
        grid, time, noise, rotate, min_crowd, hide_anchors, max_records, price_step, kept, aggregate, epsilon
    )
    if aggregate and (id_map or secret_file):
        raise Refusal("Aggregates have no ids, and OpenDP draws its own noise. Leave out --id-map and --secret-file.")
    options, secret = ReadOptions(**reading, time=time_column), Secret()
    recipe = recipe or (out and Path(out).with_name(f"{Path(out).name.split('.')[0]}.recipe.json"))
    check_writable([Path(target) for target in (out, recipe, id_map) if target], (release, secret_file, options.places))
    if secret_file:
        with blamed_on(secret_file):
            secret = Secret.from_file(Path(secret_file).read_bytes())
    data = read_whole(release, options, PROTECT, keep=names_in(kept or ()), keep_price=bool(price_step))
    if aggregate:
        settings = aggregates.with_defaults(settings)
        table, ids = _counts(data, settings), pl.DataFrame()
    else:
        table, ids = _records(data, settings, secret)
    files = {Path(target): table_bytes(own, target) for own, target in ((table, out), (ids, id_map)) if target}
    write_files(files | ({Path(recipe): settings.to_json()} if recipe else {}), private=True)
    return table


def _records(data: Dataset, recipe: Recipe, secret: Secret) -> tuple[pl.DataFrame, pl.DataFrame]:
    needs_local = recipe.hide_anchors or recipe.rotate or recipe.time_bin.local
    protected = protect_traces(data.local if needs_local else data.traces, recipe, secret)
    if not protected.after.records:
        raise Refusal("These settings leave no records. Use a coarser --grid and --time, or a smaller --min-crowd.")
    removed = [f"{count:,} rows with {why}" for why, count in data.account.excluded.items()]
    removed += [f"{count:,} of {data.traces.records:,} records {why}" for why, count in protected.removed.items()]
    removed += [f"the column {name!r}" for name in data.account.unassessed]
    notice(f"Ids were replaced. Removed: {'; '.join(removed) or 'nothing'}.")
    if recipe.noise:
        notice(
            f"For one record, two places {recipe.noise_m / 2:g} m apart are at most e times as likely as each other "
            f"(epsilon {2_000 / recipe.noise_m:.3g} per km). For n visits to one place, epsilon is n times that."
        )
    return protected_table(data, protected, recipe, secret)


def _counts(data: Dataset, recipe: Recipe) -> pl.DataFrame:
    counts = aggregates.aggregate(data.traces, recipe)
    if not len(counts):
        raise Refusal("No cell has enough people to be listed privately. Use a coarser --grid and --time.")
    unit = "trip, as no column names the rider" if data.account.trips_stand_alone else "person"
    notice(
        f"The counts are differentially private per {unit}: epsilon {recipe.epsilon:g}, delta {aggregates.DELTA:g}. "
        "Each run spends that again."
    )
    return counts.with_columns(time_s=as_times(counts["time_s"].to_numpy(), data.traces.zoned)).rename(
        {"time_s": "time"}
    )
