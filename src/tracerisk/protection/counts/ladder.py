"""Records climb through ever coarser groups until they reach one that enough people share."""

from collections.abc import Callable, Iterable

import numpy as np

from tracerisk.compute.index import factorize
from tracerisk.compute.kernels import Array, kernel

LEFT_OUT = -1
MOST_SHARE = 1 / 3
"""Of a row's records, one person may have so many. Beyond that, a count would mostly show that person."""
Rung = Callable[[Array], list[Array]]
"""Gives, for some records, columns that are equal within each group."""


def climb(person: Array, rungs: Iterable[Rung], crowd: int) -> Array:
    """Each record's row, or `LEFT_OUT`. What a person has beyond their share of a row is left out too.

    Each person's records must stand together.
    """
    return _climb(person, rungs, crowd, whole=False)


def split(row: Array, person: Array, rungs: Iterable[Rung], crowd: int) -> Array:
    """Finer rows that together hold just the records of the given ones, so that subtracting them leaves nothing.

    What is left of a row at the top must be a crowd as well. Otherwise it takes in that row's last part, and so on.
    """

    def within_row(rung: Rung) -> Rung:
        return lambda records: [row[records], *rung(records)]

    part = _climb(person, map(within_row, rungs), crowd, whole=True)
    parts = part.max(initial=-1) + 1
    while len(left := np.flatnonzero(part == LEFT_OUT)):
        group, first = factorize(row[left])
        is_crowd = _released(group, len(first), person[left], crowd, _share(crowd), True)[0]
        lacking = np.zeros(row.max() + 1, bool)
        lacking[row[left[~is_crowd]]] = True
        if not lacking.any():
            break
        suspects = np.flatnonzero(lacking[row])
        last = np.full(len(lacking), LEFT_OUT)
        np.maximum.at(last, row[suspects], part[suspects])
        if (last == LEFT_OUT).all():
            break  # each of those rows is whole again
        part[suspects[part[suspects] == last[row[suspects]]]] = LEFT_OUT
    return factorize(np.where(part == LEFT_OUT, parts + row, part))[0]


def _share(crowd: int) -> float:
    return max(MOST_SHARE, 1 / crowd)


def _climb(person: Array, rungs: Iterable[Rung], crowd: int, *, whole: bool) -> Array:
    row = np.full(len(person), LEFT_OUT)
    waiting = np.arange(len(person))
    rows = 0
    for rung in rungs:
        if not len(waiting):
            break
        group, first = factorize(*rung(waiting))
        settled, counted = _released(group, len(first), person[waiting], crowd, _share(crowd), whole)
        numbers = np.zeros(len(first), np.int64)
        numbers[group[counted]] = 1
        row[waiting[counted]] = rows + numbers.cumsum()[group[counted]] - 1
        rows += int(numbers.sum())
        waiting = waiting[~settled]
    return row


@kernel
def people_in(group: Array, groups: int, person: Array) -> Array:
    people = np.zeros(groups, np.int64)
    last = np.full(groups, -1, np.int32)
    for i in range(len(group)):
        people[group[i]] += last[group[i]] != person[i]
        last[group[i]] = person[i]
    return people


@kernel
def _released(group: Array, groups: int, person: Array, crowd: int, share: float, whole: bool) -> tuple[Array, Array]:
    """Per record: whether its group is released, and whether it counts there. If `whole`, all must count or none."""
    state = np.zeros((groups, 4), np.int32)  # the last person seen, their records so far, all people, the most of one
    state[:, 0] = -1
    turn = np.empty(len(group), np.int32)
    cap = np.zeros(groups, np.int64)
    for i in range(len(group)):
        own = state[group[i]]
        if own[0] != person[i]:
            own[0] = person[i]
            own[1] = 0
            own[2] += 1
        turn[i] = own[1]
        own[1] += 1
        own[3] = max(own[3], own[1])
        cap[group[i]] += 1
    is_crowd = state[:, 2] >= crowd
    cap = np.maximum((cap * share).astype(np.int64), 1)
    is_dominated = is_crowd & (state[:, 3] > cap)
    if whole:
        is_crowd &= ~is_dominated
    else:
        # A cap lowers the total, and with it the share that one person may have.
        records = np.flatnonzero(is_dominated[group])
        changed = len(records) > 0
        while changed:
            records = records[turn[records] < cap[group[records]]]
            totals = np.zeros(groups, np.int64)
            for own_group in group[records]:
                totals[own_group] += 1
            lower = np.where(is_dominated, np.maximum((totals * share).astype(np.int64), 1), cap)
            changed = bool((lower < cap).any())
            cap = lower
    settled = is_crowd[group]
    return settled, settled & (turn < cap[group])
