"""Which of the columns that say when is the record's time, and which is its end."""

from dataclasses import replace

from tracerisk.errors import Refusal
from tracerisk.io.columns import time as times
from tracerisk.io.columns.choosing import given_columns, listing
from tracerisk.io.columns.head import Head, side_of_place
from tracerisk.io.columns.time import TimeColumns, completed
from tracerisk.io.values.positions import Position


class TimeChoice:
    def __init__(self, head: Head) -> None:
        self.head = head
        self.table = head.table
        self.options = head.options

    def times(
        self, start: Position | None, end: Position | None, *, is_trip: bool
    ) -> tuple[TimeColumns, TimeColumns | None]:
        given_start, given_end = (self._given_time(role) for role in ("time", "end_time"))
        taken = {given.names[-1] for given in (given_start, given_end) if given}
        found = [one for one in self.head.time_candidates if one.names[-1] not in taken]
        time = given_start or self._start_time(found, start, end, is_trip)
        found = [one for one in found if one.names[-1] != time.names[-1] and one.names != time.names[:1]]
        if given_end:
            return time, given_end
        try:
            return time, self._end_time(found, time, start, end, is_trip)
        except Refusal:
            if is_trip:
                raise
            return time, None  # a record does without its end

    def _given_time(self, role: str) -> TimeColumns | None:
        names = given_columns(self.table, self.options, role)
        return completed(self.table, self.options, names, f"--{role.replace('_', '-')}") if names else None

    def _start_time(
        self, found: list[TimeColumns], start: Position | None, end: Position | None, is_trip: bool
    ) -> TimeColumns:
        if not found:
            raise Refusal(f"no column is named like a time. Pass --time one of: {listing(self.table)}.")
        moments = [one for one in found if one in self.head.moments]
        starts = [one for one in moments if one.side == "start"]
        if start and end and (own := self.head.own_time(start, [end])) and not side_of_place(start):
            starts = [own]
        if not (is_trip and starts):
            starts = [one for one in found if one.side != "end"]
            starts = starts if starts and (starts[0].rank < times.DATE_ONLY or not moments) else found
        best = self._best_times(starts)
        if is_trip and len(best) == 2 and (order := self.head.order(*best)):
            best = [best[0 if order > 0 else 1]]
        return self._only(best, "--time")

    def _end_time(
        self, found: list[TimeColumns], time: TimeColumns, start: Position | None, end: Position | None, is_trip: bool
    ) -> TimeColumns | None:
        most = times.DATE_ONLY if len(time.names) == 1 and time.rank == times.DATE_ONLY else times.UNSURE
        ends = [one for one in found if one.side == "end" and one.rank <= most]
        if is_trip and not ends:
            own = self.head.own_time(end, [start]) if start and end else None
            later = [one for one in found if one in self.head.moments and self.head.order(time, one) > 0]
            ends = [own] if own and own in found else [one for one in later if one.side != "start"]
        return self._only(self._best_times(ends), "--end-time") if ends else None

    def _best_times(self, found: list[TimeColumns]) -> list[TimeColumns]:
        """Those of the best rank, less any that say the same as another. An instant says more than a wall clock."""
        best = [one for one in found if one.rank == found[0].rank]
        if len(best) < 2:
            return best
        kept: list[TimeColumns] = []
        for one in sorted(best, key=lambda one: (-self.head.us(one)["us"].count(), -self.head.us(one)["zoned"].sum())):
            if not any(self.head.same_time(one, other) for other in kept):
                kept.append(one)
        return [one for one in best if one in kept]

    def _only(self, best: list[TimeColumns], option: str) -> TimeColumns:
        if len(best) > 1:
            names = " and ".join(repr(one.text) for one in best)
            choices = " or ".join(f"{option} {one.text!r}" for one in best)
            raise Refusal(f"the columns {names} could each be the time. Pass {choices}.")
        return replace(completed(self.table, self.options, best[0].names, option), rank=best[0].rank)
