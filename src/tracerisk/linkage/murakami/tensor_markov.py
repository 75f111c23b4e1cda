"""`tensor-markov` (Murakami and Watanabe). As `markov`, with other people's moves filling each person's gaps."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy import sparse

from tracerisk.draws import Draws
from tracerisk.index import Postings, number, slots_among
from tracerisk.kernels import Array
from tracerisk.linkage.gridded import GriddedAttack
from tracerisk.linkage.keyed import Keyed, Popularity
from tracerisk.linkage.murakami.markov import NEVER, steps
from tracerisk.linkage.murakami.nmf_js import MOST_FITTED
from tracerisk.linkage.murakami.nnls import PENALTY, RANK, fit_complete, fit_observed
from tracerisk.linkage.shared_keys import Rows
from tracerisk.shards import Shards
from tracerisk.traces import Traces

ALTERNATIONS = 10


@dataclass(frozen=True)
class Observed:
    """The tensor's observed rows: one per person and cell that they left, holding where they went."""

    person: Array
    origin: Array
    probability: sparse.csr_array

    @classmethod
    def of(cls, keyed: Keyed, cells: Array) -> "Observed":
        cell = slots_among(keyed.keys, cells).astype(np.int64)
        moves = np.flatnonzero(steps(keyed) & (cell >= 0) & (np.roll(cell, -1) >= 0))
        person, origin = keyed.traces.owner[moves], cell[moves]
        row, first = number(person, origin)
        entries = (1 / np.bincount(row)[row], (row, cell[moves + 1]))
        return cls(person[first], origin[first], sparse.csr_array(entries, (len(first), len(cells))))


@dataclass(frozen=True)
class Factors:
    """`A[i, j, k] = person_to[i]·to_person[k] + from_to[j]·to_from[k] + person_from[i]·from_person[j]`."""

    person_to: Array
    person_from: Array
    to_person: Array
    from_to: Array
    to_from: Array
    from_person: Array

    def level(self, seen: Observed) -> Array:
        level: Array = np.einsum("rk,rk->r", self.person_from[seen.person], self.from_person[seen.origin])
        return level

    def fit_people(self, seen: Observed) -> None:
        self._fit_row_factor(seen, seen.person, self.person_to, self.to_person, self.from_to[seen.origin], self.to_from)
        self._fit_level(seen, seen.person, seen.origin, self.person_from, self.from_person)

    def fit_cells(self, seen: Observed) -> None:
        self._fit_row_factor(seen, seen.origin, self.from_to, self.to_from, self.person_to[seen.person], self.to_person)
        self._fit_level(seen, seen.origin, seen.person, self.from_person, self.person_from)
        by_person, by_origin, level = self.person_to[seen.person], self.from_to[seen.origin], self.level(seen)
        for own, left, other, other_left in (
            (self.to_person, by_person, self.to_from, by_origin),
            (self.to_from, by_origin, self.to_person, by_person),
        ):
            fit_complete(left.T @ left, seen.probability.T @ left - other @ (other_left.T @ left) - level @ left, own)

    def _fit_row_factor(
        self, seen: Observed, who: Array, own: Array, right: Array, other: Array, other_right: Array
    ) -> None:
        pull = (
            seen.probability @ right - other @ (other_right.T @ right) - np.outer(self.level(seen), right.sum(axis=0))
        )
        rows = sparse.csr_array((np.ones(len(who)), (who, np.arange(len(who)))), (len(own), len(who)))
        fit_complete(right.T @ right, rows @ pull, own, np.bincount(who, minlength=len(own)))

    def _fit_level(self, seen: Observed, who: Array, whom: Array, own: Array, other: Array) -> None:
        """This term is the same for every destination, so it fits each row's mean residual."""
        cells = len(self.to_person)
        rest = (
            1
            - self.person_to[seen.person] @ self.to_person.sum(axis=0)
            - self.from_to[seen.origin] @ self.to_from.sum(axis=0)
        )
        own[:] = fit_observed(Postings.of(len(own), who, whom, rest / cells, np.float64), other, PENALTY / cells)


class TensorMarkov(GriddedAttack):
    """The Bayesian attack on transition matrices that are completed by non-negative tensor factorisation."""

    name = "tensor-markov"
    cells = ("800m", "3200m", "12800m")
    needs_evidence = False
    fitted_cells: Array
    fitted: Factors

    def learn(self, release: Shards, background: Traces) -> None:
        draws = Draws(self.seed).about(self.name)
        keyed, rng = self.describe(release.sample(MOST_FITTED, draws)[0]), draws.generator()
        self.fitted_cells = keyed.distinct
        seen, people, cells = Observed.of(keyed, self.fitted_cells), keyed.traces.people, len(keyed.first)
        sizes = (people, people, cells, cells, cells, cells)
        self.fitted = Factors(*(rng.uniform(0, 2 * self._start, (rows, RANK)) for rows in sizes))
        for _ in range(ALTERNATIONS):
            self.fitted.fit_people(seen)
            self.fitted.fit_cells(seen)

    @property
    def _start(self) -> float:
        """The size at which every row of the tensor sums to about 1."""
        return float((3 * RANK * len(self.fitted_cells)) ** -0.5)

    def factors(self, shard: Keyed) -> Factors:
        own = np.full((2, shard.traces.people, RANK), self._start)
        factors, seen = (
            replace(self.fitted, person_to=own[0], person_from=own[1]),
            Observed.of(shard, self.fitted_cells),
        )
        for _ in range(ALTERNATIONS // 2):
            factors.fit_people(seen)
        return factors

    def rows(self, shard: Keyed, queries: Keyed, popularity: Popularity) -> Rows:
        f, cell, offsets = self.factors(shard), slots_among(queries.keys, self.fitted_cells), queries.traces.offsets
        by_person, by_origin = f.person_to @ f.to_person.sum(axis=0), f.from_to @ f.to_from.sum(axis=0)

        def rows(start: int, stop: int) -> Array:
            block = np.zeros((stop - start, shard.traces.people))
            for q in range(start, stop):
                for j, k in pairwise(cell[offsets[q] : offsets[q + 1]]):
                    if j >= 0 and k >= 0:  # a cell that nobody visited tells nobody apart
                        level = f.person_from @ f.from_person[j]
                        entry = f.person_to @ f.to_person[k] + f.from_to[j] @ f.to_from[k] + level
                        total = by_person + by_origin[j] + len(f.to_person) * level
                        block[q - start] += np.log(np.maximum(entry / (total + 1e-300), NEVER))
            return block

        return rows
