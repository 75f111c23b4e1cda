"""`tracerisk link --explain`."""

from typing import Any

import numpy as np
import polars as pl

from tracerisk.assessment.explanation import KINDS, Explanation
from tracerisk.errors import Refusal
from tracerisk.io.release import Release
from tracerisk.io.values.identifiers import identity
from tracerisk.linkage.attack import Attack
from tracerisk.linkage.link_input import LinkInput
from tracerisk.linkage.shortlist import Shortlists
from tracerisk.protection.table import as_times


def query_named(name: object, background: Release, task: LinkInput) -> int:
    """Their position among the queries."""
    text = str(name).removesuffix(".0") if isinstance(name, float) else str(name)
    person = identity(background.ids).index_of(identity(pl.Series([text]))[0])
    position = -1 if person is None else int(task.queries.find(np.array([person]))[0])
    if position < 0:
        raise Refusal(
            f"{name!r} is not among the background's people who are to be linked. Pass --explain a background_id."
        )
    return position


def explained(
    attack: Attack[Any, Any], task: LinkInput, found: Shortlists, position: int, people: Release
) -> pl.DataFrame:
    """A row per visit of one query, most telling first. There are none if the query has no candidates."""
    query = task.queries.select(np.array([position]))
    match = found.person[position, :1]
    if not found.listed[position, 0]:
        return pl.DataFrame()
    why = Explanation.of(attack, task.candidates, query, match)
    rank = pl.Series(why.rank)
    fit = why.fitting
    table: pl.DataFrame = pl.select(
        time=as_times(query.time_s, query.zoned),
        lat=query.lat.round(6),
        lon=query.lon.round(6),
        release_id=pl.lit(people.ids[int(match[0])]),
        probability=pl.lit(None if found.probability is None else found.probability[position, 0].round(6), pl.Float64),
        release_time=as_times(why.matches.time_s[fit], query.zoned),
        release_lat=why.matches.lat[fit].round(6),
        release_lon=why.matches.lon[fit].round(6),
        distance_m=why.distance_m.round(),
        gap_s=why.gap_s.round(),
        kind=pl.Series(KINDS).gather(why.kind),
        rank_alone=pl.when(rank.is_finite()).then(rank),
        probability_alone=pl.lit(None, pl.Float64) if found.probability is None else why.probability.round(6),
    )
    return table[why.most_telling_first()]
