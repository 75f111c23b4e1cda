"""One match's visits, for the terminal."""

import polars as pl

from tracerisk.assessment.explanation import RANKS
from tracerisk.messages import duration

SHOWN = 20
"""About a screenful or two."""


def _with(probability: float | None) -> str:
    return "" if probability is None else f", with probability {probability:.2f}"


def describe(name: str, visits: pl.DataFrame) -> str:
    if visits.is_empty():
        return f"{name} shares no evidence with anyone in the release."
    match, sure = visits.select("release_id", "probability").row(0)
    lines = [f"{name}'s first match is {match}{_with(sure)}. The visits, most telling first:"]
    for visit in visits.head(SHOWN).iter_rows(named=True):
        rank = visit["rank_alone"]
        alone = f"is not in the top {RANKS}" if rank is None else f"ranks {rank:g}{_with(visit['probability_alone'])}"
        apart = f"{visit['distance_m']:,.0f} m and {duration(visit['gap_s']) if visit['gap_s'] else 'no time'} apart"
        lines += [
            "",
            f"  background  {visit['time']:%Y-%m-%d %H:%M}  {visit['lat']:.5f}, {visit['lon']:.5f}",
            f"  release     {visit['release_time']:%Y-%m-%d %H:%M}  {visit['release_lat']:.5f}, "
            f"{visit['release_lon']:.5f}  ({apart})",
            f"  In common: {visit['kind']}. By this visit alone, the match {alone}.",
        ]
    return "\n".join(lines + ["", f"{len(visits) - SHOWN:,} more visits say less."] * (len(visits) > SHOWN))
