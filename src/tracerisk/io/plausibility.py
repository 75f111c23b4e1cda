"""A person and a time that were chosen by their names are checked against the records."""

import re
from datetime import UTC, datetime

import numpy as np
import polars as pl

from tracerisk.compute.draws import Draws
from tracerisk.compute.index import factorize
from tracerisk.compute.kernels import Array
from tracerisk.data.geo import distance_m
from tracerisk.data.traces import DAY_S, HOUR_S, Traces
from tracerisk.errors import Doubts, Refusal
from tracerisk.io.columns.names import words
from tracerisk.io.columns.person import BY_FILE
from tracerisk.io.formats.table import FILE_PERSON
from tracerisk.io.options import ReadOptions
from tracerisk.io.release import Release

SAMPLE_PEOPLE = 200
SAMPLE_RECORDS = 200_000
"""Both are ample for faults that nearly all records share."""
PLANE_M_PER_S = 200.0
LEAST_JUMP_M = 2_000.0
"""A bad fix or a handover between masts can jump less than this in no time."""
MOST_JUMPS = 0.25
"""Of the steps between a person's records. Check-ins that people faked, and flights, stay far below."""
LEAST_EVIDENCE = 8
"""Steps or ids. Fewer can look odd by chance."""
NEARLY_ALL = 0.95
FIRST_YEAR = 1985
"""Before it, hardly anything recorded where people were."""
YEARS_AHEAD = 20
"""Simulations look so far ahead. Another calendar's years are farther."""
_DATE_IN_NAME = re.compile(r"(?<!\d)(19[89]\d|20[0-4]\d)([-_. ]?\d\d){0,5}(?!\d)")


def check_plausible(release: Release, options: ReadOptions) -> None:
    """Refuses a choice that the records contradict. One that the user made stands."""
    layout = release.summary.layout
    traces, _ = release.shards.sample(SAMPLE_PEOPLE, Draws(0), _not_huge)
    if not traces.people:
        traces, _ = release.shards.sample(2, Draws(0))
    given = {words(name) for name in options.named_columns}
    doubts = Doubts()
    if words(layout.time[0]) not in given and words(layout.time[-1]) not in given:
        with doubts.noted():
            _check_years(traces, "+".join(layout.time))
    is_named = options.unit or options.id == BY_FILE or any(words(name) in given for name in layout.person)
    if layout.person and not is_named:
        with doubts.noted():
            _check_person(release, traces)
    doubts.refuse_any()


def _not_huge(shard: Traces) -> Array:
    return shard.counts <= SAMPLE_RECORDS / 10


def _check_years(traces: Traces, time: str) -> None:
    year = 1970 + int(np.median(traces.time_s) // (365.25 * DAY_S))
    if not FIRST_YEAR <= year <= datetime.now(UTC).year + YEARS_AHEAD:
        raise Refusal(
            f"most times in {time!r} lie around {year}, as placeholders or another calendar's do. "
            f"Name a better column with --time, or pass --time {time!r} to take them as they are."
        )


def _check_person(release: Release, traces: Traces) -> None:
    summary = release.summary
    ids = release.ids.gather(traces.person)
    if summary.layout.person == [FILE_PERSON]:
        if _are_periods(release.ids) or _are_outings(traces):
            raise Refusal(
                "its files or folders could be periods or outings of one person, and not people. "
                f"Pass --one-person if they are, and otherwise --id {BY_FILE!r}."
            )
        return
    doubt = None
    if not summary.trips and _number_the_rows(traces, ids):
        doubt = "number the rows"
    # Without further columns there is no other choice. Noise and coarse cells can also look like these two.
    elif summary.unassessed and _stand_still(traces):
        doubt = "never move, as gates and sensors do"
    elif summary.unassessed and summary.layout.has_coordinates and _fly(traces):
        doubt = "move at the speed of a plane, as when many people share one"
    if doubt:
        name = "+".join(summary.layout.person)
        others = f" or one of: {', '.join(summary.unassessed[:30])}" if summary.unassessed else ""
        raise Refusal(
            f"{name!r} is named like a person's id, but its ids {doubt}. Pass --id the column of people, be it "
            f"{name!r}{others}; or --one-person; or, for trips without riders, --ignore {name!r}."
        )


def _are_periods(ids: pl.Series) -> bool:
    """Whether the names differ in their dates alone."""
    rests = {_DATE_IN_NAME.sub("|", name) for name in ids}
    return len(ids) > 1 and len(rests) == 1


def _are_outings(traces: Traces) -> bool:
    """Whether each ends within a day, and before the next starts."""
    first_s, last_s = traces.time_s[traces.offsets[:-1]], traces.until_s[traces.offsets[1:] - 1]
    order = np.argsort(first_s)
    in_turn = np.all(first_s[order][1:] > last_s[order][:-1])
    return bool(traces.people >= LEAST_EVIDENCE and in_turn and np.all(last_s - first_s < DAY_S))


def _number_the_rows(traces: Traces, ids: pl.Series) -> bool:
    numbers = ids.cast(pl.Int64, strict=False)
    if not traces.records == traces.people >= LEAST_EVIDENCE or numbers.has_nulls():
        return False
    steps_s = np.diff(traces.time_s[numbers.arg_sort().to_numpy()])
    return bool(max(np.mean(steps_s > 0), np.mean(steps_s < 0)) >= NEARLY_ALL)


def _starts(traces: Traces) -> Traces:
    """Without trips' ends, whose times can be missing."""
    return traces if traces.arrival is None else traces.keep(~traces.arrival)


def _stand_still(traces: Traces) -> bool:
    starts = _starts(traces)
    if starts.records - starts.people < LEAST_EVIDENCE:
        return False
    _, spots = factorize(starts.owner, starts.lat, starts.lon)
    return len(spots) == starts.people and len(factorize(starts.lat, starts.lon)[1]) > 1


def _fly(traces: Traces) -> bool:
    traces = _starts(traces)
    step = np.flatnonzero(np.diff(traces.owner) == 0)[:SAMPLE_RECORDS]
    gaps_s = traces.time_s[step + 1] - traces.time_s[step]
    metres = distance_m(traces.lat[step], traces.lon[step], traces.lat[step + 1], traces.lon[step + 1])
    # Times that were rounded can be nearly a whole unit farther apart than they seem.
    unit_s = next(
        (unit for unit in (DAY_S, HOUR_S, 900, 60) if np.sum(gaps_s % unit == 0) >= NEARLY_ALL * len(step)), 1
    )
    unit_s = unit_s if gaps_s.any() else DAY_S
    jumps = np.sum((metres > LEAST_JUMP_M) & (metres > PLANE_M_PER_S * (gaps_s + unit_s)))
    return bool(jumps >= max(LEAST_EVIDENCE, MOST_JUMPS * len(step)))
