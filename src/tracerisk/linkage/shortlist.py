"""The best few candidates for each query, and how lists from several shards merge."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from tracerisk.compute.kernels import Array, kernel
from tracerisk.data.tasks import NOBODY
from tracerisk.data.traces import Traces

TIE_SCALE = 1e8
"""Scores are rounded to eight decimals, so that the order in which a sum was taken cannot break a tie."""


@dataclass(frozen=True)
class Wanted:
    """Which candidates to score: each query's best `top`, or just those `among` a row of person numbers."""

    top: int
    among: Array | None = None

    def at_least(self, top: int) -> Wanted:
        return self if self.among is not None else Wanted(max(self.top, top))

    def rows(self, queries: slice | Array) -> Wanted:
        return self if self.among is None else Wanted(self.top, self.among[queries])

    def blank(self, shard: Traces, queries: int) -> tuple[Array, Array]:
        """Positions in the shard and scores, for a kernel to fill."""
        positions = np.full((queries, self.top), -1) if self.among is None else shard.find(self.among)
        return positions, np.full(positions.shape, -np.inf)


@dataclass(frozen=True)
class Shortlists:
    """One row per query. Unused places hold `NOBODY` with a score of minus infinity.

    An attack can add arrays in a subclass. Those with one value per query are summed when shards are merged.
    """

    person: Array
    fingerprint: Array
    score: Array
    probability: Array | None = None
    unlisted: Array | None = None
    """Per query: the score of all candidates that missed the list, taken together."""

    @classmethod
    def in_shard(cls, shard: Traces, positions: Array, score: Array) -> Shortlists:
        listed = positions >= 0
        return cls(
            np.where(listed, shard.person[positions], NOBODY),
            shard.fingerprint[positions] * listed,
            np.where(listed, score, -np.inf),
        )

    def merge(self, other: Shortlists) -> Shortlists:
        """The same queries, searched in different shards."""
        both = self.beside(other)
        return both.columns(both._order()[:, : self.person.shape[1]])

    def beside(self, other: Shortlists) -> Shortlists:
        """The same queries, with both lists end to end."""
        return self._concatenate([self, other], axis=1)

    def padded(self, length: int) -> Shortlists:
        """With unused places up to that length. For lists that have nothing but their scores."""
        shape = (len(self.person), length - self.person.shape[1])
        return self.beside(Shortlists(np.full(shape, NOBODY), np.zeros(shape, np.uint64), np.full(shape, -np.inf)))

    @classmethod
    def stack(cls, batches: Sequence[Shortlists]) -> Shortlists:
        """Different queries, one batch after another."""
        return cls._concatenate(batches, axis=0)

    @classmethod
    def _concatenate(cls, parts: Sequence[Shortlists], axis: int) -> Shortlists:
        pieces = {name: [part._arrays()[name] for part in parts] for name in parts[0]._arrays()}
        return type(parts[0])(
            **{
                name: np.concatenate(own, axis) if own[0].ndim > axis else np.sum(own, axis=0)
                for name, own in pieces.items()
            }
        )

    @property
    def listed(self) -> Array:
        listed: Array = self.person != NOBODY
        return listed

    def rows(self, queries: Array | slice) -> Shortlists:
        return type(self)(**{name: values[queries] for name, values in self._arrays().items()})

    def ranked(self) -> Shortlists:
        return self.columns(self._order())

    def _order(self) -> Array:
        order = np.argsort(-self.score, axis=1, kind="stable")
        _break_ties(order, self.score.astype(np.float64, copy=False), self.fingerprint)
        return order

    def interleaved(self, other: Shortlists, per_other: int) -> Shortlists:
        """Lists as long as these, with one of the other's after every few. Nobody stands twice, and scores are left."""
        both = self.beside(other)
        turn = np.append(np.arange(self.person.shape[1]), per_other * np.arange(other.person.shape[1]) + 0.5)
        both = both.columns(np.argsort(turn)[None])
        by_person = np.argsort(both.person, axis=1, kind="stable")
        is_spare = ~both.listed
        in_order = np.take_along_axis(both.person, by_person, axis=1)
        is_spare[np.arange(len(by_person))[:, None], by_person[:, 1:]] |= in_order[:, 1:] == in_order[:, :-1]
        both = replace(both, person=np.where(is_spare, NOBODY, both.person))
        return both.columns(np.argsort(is_spare, axis=1, kind="stable")[:, : self.person.shape[1]])

    def cut(self, top: int) -> Shortlists:
        return self.columns(np.arange(min(top, self.person.shape[1]))[None])

    def columns(self, order: Array) -> Shortlists:
        places = order + np.arange(len(self.person))[:, None] * self.person.shape[1]
        tables: dict[str, Any] = {name: own.take(places) for name, own in self._arrays().items() if own.ndim == 2}
        return replace(self, **tables)

    def _arrays(self) -> dict[str, Array]:
        return {f.name: values for f in fields(self) if (values := getattr(self, f.name)) is not None}


@kernel
def _break_ties(order: Array, score: Array, fingerprint: Array) -> None:
    for q in range(len(order)):
        for k in range(1, order.shape[1]):
            own = order[q, k]
            at = k
            while at and score[q, order[q, at - 1]] == score[q, own]:
                if fingerprint[q, order[q, at - 1]] <= fingerprint[q, own]:
                    break
                order[q, at] = order[q, at - 1]
                at = at - 1
            order[q, at] = own


@kernel
def offer(positions: Array, scores: Array, position: int, score: float) -> None:
    """Put a candidate on one query's sorted list if they belong there.

    A shard stands in fingerprint order, so the lower position wins a tie, as it does in a merge.
    """
    at = len(scores)
    while at and (score > scores[at - 1] or (score == scores[at - 1] and position < positions[at - 1])):
        if at < len(scores):
            positions[at] = positions[at - 1]
            scores[at] = scores[at - 1]
        at -= 1
    if at < len(scores):
        positions[at], scores[at] = position, score
