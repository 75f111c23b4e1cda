"""`tracerisk.Linker`: an attack that is fitted once, and then links and explains many times."""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self, Unpack

import numpy as np
import polars as pl

from tracerisk import defaults
from tracerisk.api.arguments import check_range, check_share
from tracerisk.api.explain import explained, query_named
from tracerisk.api.inputs import PostReading, linking_task, on_one_clock, read_background, read_both
from tracerisk.compute.cluster import Scheduler, cluster_at
from tracerisk.data.stays import WAYPOINT_FOR_LINKING_S
from tracerisk.io.capacity import LINK, check_capacity
from tracerisk.io.formats.sources import blamed_on
from tracerisk.io.options import Readable, Reading, Target
from tracerisk.io.output.drafts import write_files
from tracerisk.io.output.tables import tables_at, write_table
from tracerisk.io.output.targets import check_writable
from tracerisk.io.reader import open_source
from tracerisk.io.release import Release
from tracerisk.io.saved_layout import background_options, read_options
from tracerisk.linkage.attack import Assumptions, Resolution
from tracerisk.linkage.link_input import LinkInput
from tracerisk.linkage.registry import make_attack, refuse_without_model
from tracerisk.linkage.shortlist import Shortlists


@dataclass
class _Question:
    """A background, and its latest lists."""

    background: Release
    task: LinkInput
    found: Shortlists | None = None
    top: int = defaults.TOP


class Linker:
    """An attack on one release, fitted once. The arguments are those of `link`.

    It learns from the release and the unlabelled `background`. A further background should come from the same source,
    because its noise and any clock offset are taken to be the same. With a `scheduler`, use it in a `with` block.
    """

    def __init__(
        self,
        release: Readable,
        background: Readable,
        *,
        attack: str = defaults.ATTACK,
        cell: str | None = None,
        time_bin: str | None = None,
        known_pairs: Readable | None = None,
        pois: Readable | None = None,
        gazetteer: Readable | None = None,
        ner_model: str | None = None,
        model: Target | None = None,
        several_ids: bool = False,
        present: float | None = None,
        seed: int = 0,
        scheduler: Scheduler | None = None,
        **reading: Unpack[Reading],
    ) -> None:
        check_share("--present", present)
        self._options = read_options(**reading)
        self._attack = make_attack(attack, seed, Resolution(cell, time_bin))
        self._assumptions = Assumptions(present=present or 1.0, joint=not several_ids)
        self._posts = PostReading(gazetteer, ner_model)
        self._inputs = (release, background, known_pairs, pois, model, gazetteer, *self._options.inputs)
        self._is_fitted = bool(model)
        if model:
            refuse_without_model(self._attack)
            with blamed_on(model):
                self._attack.load(Path(model).read_bytes())
        with ExitStack() as stack:
            cluster = stack.enter_context(cluster_at(scheduler))
            both = read_both(release, background, self._options, self._posts, LINK, cluster)
            self._release, others = on_one_clock(both)
            task = linking_task(self._release, others, self._assumptions, known_pairs, pois, self._options)
            self._own = _Question(others, task)
            self._open_cluster = stack.pop_all()

    def fit(self) -> Self:
        """Train the attack, unless that is done. `link` and `explain` do so when they need to."""
        if not self._is_fitted:
            self._own.task.fit(self._attack)
            self._is_fitted = True
        return self

    def link(
        self, background: Readable | None = None, *, top: int = defaults.TOP, out: Target | None = None
    ) -> pl.DataFrame:
        """`background_id, rank, release_id, score, probability`, for the first background or a further one."""
        check_range("--top", top, 1, 1_000)
        check_writable(tables_at(out), (*self._inputs, background))
        question = self._question(background)
        links = self._as_table(question, self._lists(question, top))
        if out:
            write_table(links, out)
        links = question.background.id_column.restore(links, "background_id")
        return self._release.id_column.restore(links, "release_id")

    def explain(self, background_id: object, background: Readable | None = None) -> pl.DataFrame:
        """A row for each of that person's visits, most telling first, which says how it supports their first match."""
        question = self._question(background)
        position = query_named(background_id, question.background, question.task)
        visits = explained(self._attack, question.task, self._lists(question, question.top), position, self._release)
        return self._release.id_column.restore(visits, "release_id") if len(visits) else visits

    def save_model(self, file: Target) -> None:
        """Keep a neural attack's training, for `model`. The file is personal data."""
        refuse_without_model(self._attack)
        check_writable([Path(file)], self._inputs)
        write_files({Path(file): self.fit()._attack.to_bytes()}, private=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: Any) -> None:
        self._open_cluster.__exit__(*failure)

    def __repr__(self) -> str:
        return f"<Linker: {self._attack.name} on {len(self._release.ids):,} ids>"

    def _question(self, source: Readable | None) -> _Question:
        if source is None:
            return self._own
        options = background_options(self._options)
        tables, records = open_source(source, options)
        check_capacity(LINK, 0, records)
        others = read_background(source, tables, options, self._release, self._posts)
        _, others = on_one_clock({"release": self._release, "background": others}, stays="release")
        queries = others.visits(WAYPOINT_FOR_LINKING_S).whole()
        # The known pairs took people of the first background. Anyone can be this one's match.
        task = replace(self._own.task, background=queries, queries=queries, candidates=self._own.task.release)
        return _Question(others, task)

    def _lists(self, question: _Question, top: int) -> Shortlists:
        if question.found is None or question.top != top:
            self.fit()
            question.found = question.task.link(self._attack, replace(self._assumptions, top=top))
            question.top = top
        return question.found

    def _as_table(self, question: _Question, found: Shortlists) -> pl.DataFrame:
        row, place = np.nonzero(found.listed)
        probability = pl.lit(None, pl.Float64) if found.probability is None else found.probability[row, place].round(6)
        links: pl.DataFrame = pl.select(
            background_id=question.background.ids.gather(question.task.queries.person[row]),
            rank=place + 1,
            release_id=self._release.ids.gather(found.person[row, place]),
            score=found.score[row, place].round(6),
            probability=probability,
        )
        if (claimed := self._attack.claimed(found)) is not None:
            links = links.with_columns(claimed=claimed[row] & (place == 0))
        return links.sort("background_id", "rank")
