"""Pairs of traces of one person, to train on, each with a stranger to tell them from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tracerisk.kernels import Array
from tracerisk.linkage.neural.vocabulary import Sequences, Vocabulary
from tracerisk.tasks import Task
from tracerisk.traces import Traces

Triples = tuple[Sequences, Sequences, Sequences]
"""Queries, their matches, and strangers."""


@dataclass(frozen=True)
class Strangers:
    """Draws traces that share an area with a query, as the candidates that matter do."""

    traces: Sequences
    areas: Array
    holders: Array

    @classmethod
    def among(cls, traces: Sequences) -> "Strangers":
        order = np.argsort(traces.tokens[:, 1], kind="stable")
        return cls(traces, traces.tokens[order, 1], np.repeat(np.arange(len(traces)), traces.lengths)[order])

    def near(self, queries: Sequences, person: Array, own: Array, rng: np.random.Generator) -> Array:
        """One trace per query whose `person` is not the query's `own`, if there is any such."""
        area = queries.tokens[rng.integers(queries.offsets[:-1], queries.offsets[1:]), 1]
        first, last = np.searchsorted(self.areas, area), np.searchsorted(self.areas, area, side="right")
        drawn: Array = self.holders[rng.integers(first, np.maximum(last, first + 1)).clip(max=len(self.areas) - 1)]
        for _ in range(5):
            again = person[drawn] == own
            drawn[again] = rng.integers(len(self.traces), size=again.sum())
        return drawn


@dataclass(frozen=True)
class OneSource:
    """The warm-up task: an earlier and a later stretch of one trace."""

    strangers: Strangers

    @classmethod
    def of(cls, traces: Traces, vocabulary: Vocabulary) -> "OneSource":
        return cls(Strangers.among(vocabulary.encode(traces)))

    def draw(self, count: int, longest: int, rng: np.random.Generator) -> Triples:
        traces = self.strangers.traces
        weight = np.sqrt(traces.lengths - 0.999)
        who = rng.choice(len(traces), count, p=weight / weight.sum())
        cut = traces.offsets[who] + rng.integers(1, np.maximum(traces.lengths[who], 2))
        sides = [(traces.offsets[who], cut), (np.minimum(cut, traces.offsets[who + 1] - 1), traces.offsets[who + 1])]
        before, after = sides[:: rng.choice([1, -1])]

        def stretch(first: Array, last: Array, most: int) -> Sequences:
            lengths = np.minimum(last - first, rng.integers(1 + most // 4, most + 1, count))
            return traces.pieces(rng.integers(first, last - lengths + 1), lengths)

        queries = stretch(*before, max(longest // 6, 2))
        other = self.strangers.near(queries, np.arange(len(traces)), who, rng)
        # A stranger is cut as a match is, so that length does not give the answer away.
        share = (after[1] - after[0]) / traces.lengths[who]
        ends = traces.offsets[other] + np.ceil(share * traces.lengths[other]).astype(np.int64)
        return queries, stretch(*after, longest // 2), stretch(traces.offsets[other], ends, longest // 2)


@dataclass(frozen=True)
class TwoSources:
    """The linkage task itself, from known, guessed or simulated pairs."""

    queries: Sequences
    match: Array
    person: Array
    """Per candidate."""
    strangers: Strangers

    @classmethod
    def of(cls, tasks: Sequence[Task], others: Traces | None, vocabulary: Vocabulary, longest: int) -> "TwoSources":
        """`others` are further candidates, who only ever serve as strangers."""
        queries, candidates, match = [], list[Any](), []
        for task in tasks:
            matches = task.release.gather(task.truth)
            position = matches.find(task.truth)
            if matches.people:
                queries.append(vocabulary.encode(task.background.select(np.flatnonzero(position >= 0)), longest))
                match.append(position[position >= 0] + sum(part.people for part in candidates))
                candidates.append(matches)
        candidates += [others] if others else []
        encoded = Sequences.join([vocabulary.encode(part, longest) for part in candidates])
        person = np.concatenate([part.person for part in candidates])
        return cls(Sequences.join(queries), np.concatenate(match), person, Strangers.among(encoded))

    def triples(self, picked: Array, rng: np.random.Generator) -> Triples:
        queries, candidates, match = self.queries.select(picked), self.strangers.traces, self.match[picked]
        strangers = self.strangers.near(queries, self.person, self.person[match], rng)
        return queries, candidates.select(match), candidates.select(strangers)
