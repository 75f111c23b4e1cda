"""`tracerisk link`."""

from pathlib import Path
from typing import Unpack

import numpy as np
import polars as pl

from tracerisk import defaults
from tracerisk.api.arguments import Target, check_range, check_share
from tracerisk.api.explain import explained, query_named
from tracerisk.api.inputs import PostReading, linking_task, read_both
from tracerisk.compute.cluster import Scheduler, cluster_at
from tracerisk.errors import Refusal
from tracerisk.io.capacity import LINK
from tracerisk.io.formats.sources import blamed_on
from tracerisk.io.options import Reading, ReadOptions, Source
from tracerisk.io.output.drafts import write_files
from tracerisk.io.output.tables import tables_at, write_table
from tracerisk.io.output.targets import check_writable
from tracerisk.linkage.attack import Assumptions, Resolution
from tracerisk.linkage.registry import IN_AN_EXTRA, make_attack


def link(
    release: Source,
    background: Source,
    *,
    attack: str = defaults.ATTACK,
    cell: str | None = None,
    time_bin: str | None = None,
    top: int = defaults.TOP,
    known_pairs: Source | None = None,
    pois: Source | None = None,
    gazetteer: Source | None = None,
    ner_model: str | None = None,
    model: Target | None = None,
    save_model: Target | None = None,
    several_ids: bool = False,
    present: float | None = None,
    explain: str | None = None,
    seed: int = 0,
    scheduler: Scheduler | None = None,
    out: Target | None = None,
    **reading: Unpack[Reading],
) -> pl.DataFrame:
    """Rank the release's people for each person of the background.

    Returns `background_id, rank, release_id, score, probability`. `present` is the share of the background who
    are in the release at all. People in `known_pairs` are learnt from, and left out of the result. A published
    attack chooses its own `cell` and `time_bin` unless they are given. A neural attack can keep its training in
    `save_model` and start from `model`; `pois` is a table of `category, lat, lon` for `dplink`.

    With `explain`, a background id, the result is instead a row for each of that person's visits, which says how it
    supports their first match. `out` still gets the links.
    """
    options, attacker = ReadOptions(**reading), make_attack(attack, seed, Resolution(cell, time_bin))
    check_range("--top", top, 1, 1_000)
    check_share("--present", present)
    if (model or save_model) and not attacker.trained:
        raise Refusal(f"{attack} has no model to keep. Use --model and --save-model with {', '.join(IN_AN_EXTRA)}.")
    targets = [*tables_at(out), *([Path(save_model)] if save_model else [])]
    check_writable(targets, (release, background, known_pairs, pois, model, gazetteer, options.places))
    if model:
        with blamed_on(model):
            attacker.load(Path(model).read_bytes())
    with cluster_at(scheduler) as cluster:
        people, queries = read_both(release, background, options, PostReading(gazetteer, ner_model), LINK, cluster)
        assumptions = Assumptions(top, present or 1.0, joint=not several_ids)
        task = linking_task(people, queries, assumptions, known_pairs, pois, options)
        position = None if explain is None else query_named(explain, queries, task)
        if not model:
            task.fit(attacker)
        asked, found = task.queries.person, task.link(attacker, assumptions)
        visits = None if position is None else explained(attacker, task, found, position, people)
    if save_model:
        write_files({Path(save_model): attacker.to_bytes()}, private=True)
    row, place = np.nonzero(found.listed)
    probability = pl.lit(None, pl.Float64) if found.probability is None else found.probability[row, place].round(6)
    links: pl.DataFrame = pl.select(
        background_id=queries.ids.gather(asked[row]),
        rank=place + 1,
        release_id=people.ids.gather(found.person[row, place]),
        score=found.score[row, place].round(6),
        probability=probability,
        **({} if found.claimed is None else {"claimed": found.claimed[row] & (place == 0)}),
    ).sort("background_id", "rank")
    if out:
        write_table(links, out)
    return links if visits is None else visits
