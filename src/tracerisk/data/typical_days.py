"""Dates give way to their kind: a weekday or a day of the weekend."""

import numpy as np

from tracerisk.compute.kernels import Array
from tracerisk.data.traces import DAY_S

STAND_IN_MONTH = np.datetime64("2001-01")
"""Where all dates are pooled. It starts on a Monday, and is too early to pass for real data."""
WEDNESDAY, SATURDAY = 2, 5
_FIRST_WEEKDAY = 3
"""1970 began on a Thursday."""


def weekday_of(day: Array) -> Array:
    """From 0 for Monday. `day` counts from 1970."""
    weekday: Array = (day + _FIRST_WEEKDAY) % 7
    return weekday


def is_weekend(local_s: Array) -> Array:
    return weekday_of((local_s // DAY_S).astype(np.int64)) >= SATURDAY


def stand_in_days(month_s: Array | None, weekend: Array) -> Array:
    """The Wednesday or Saturday of the first whole week in the month of each time, or of no particular month."""
    month = np.full(len(weekend), STAND_IN_MONTH) if month_s is None else month_s.astype("M8[s]").astype("M8[M]")
    first = month.astype("M8[D]").astype(np.int64)
    monday = first + -weekday_of(first) % 7
    days: Array = monday + np.where(weekend, SATURDAY, WEDNESDAY)
    return days
