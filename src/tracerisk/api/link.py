"""`tracerisk link`."""

from pathlib import Path
from typing import Unpack

import polars as pl

from tracerisk import defaults
from tracerisk.api.arguments import check_range
from tracerisk.api.linker import Linker
from tracerisk.compute.cluster import Scheduler
from tracerisk.io.options import Readable, Reading, Target
from tracerisk.io.output.tables import tables_at
from tracerisk.io.output.targets import check_writable
from tracerisk.linkage.attack import Resolution
from tracerisk.linkage.registry import make_attack, refuse_without_model


def link(
    release: Readable,
    background: Readable,
    *,
    attack: str = defaults.ATTACK,
    cell: str | None = None,
    time_bin: str | None = None,
    top: int = defaults.TOP,
    known_pairs: Readable | None = None,
    pois: Readable | None = None,
    gazetteer: Readable | None = None,
    ner_model: str | None = None,
    model: Target | None = None,
    save_model: Target | None = None,
    several_ids: bool = False,
    present: float | None = None,
    explain: object = None,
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
    check_range("--top", top, 1, 1_000)
    if save_model:
        refuse_without_model(make_attack(attack, seed, Resolution(cell, time_bin)))
    targets = [*tables_at(out), *([Path(save_model)] if save_model else [])]
    check_writable(targets, (release, background, known_pairs, pois, model, gazetteer, reading.get("places")))
    with Linker(
        release,
        background,
        attack=attack,
        cell=cell,
        time_bin=time_bin,
        known_pairs=known_pairs,
        pois=pois,
        gazetteer=gazetteer,
        ner_model=ner_model,
        model=model,
        several_ids=several_ids,
        present=present,
        seed=seed,
        scheduler=scheduler,
        **reading,
    ) as linker:
        # First, so that an unknown id is refused before the training.
        visits = None if explain is None else linker.explain(explain)
        links = linker.link(top=top, out=out)
        if save_model:
            linker.save_model(save_model)
    return links if visits is None else visits
