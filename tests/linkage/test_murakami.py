"""Murakami's attacks against their formulas. The background is modelled, and released traces are tried on it."""

from itertools import pairwise
from math import log

import numpy as np
import pytest
from helpers import few_records, traces_of
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import nnls
from scipy.spatial.distance import jensenshannon
from small_tasks import TASKS, all_scores, on_a_meridian, visits

from tracerisk.compute.index import Postings, slots_among
from tracerisk.linkage.murakami.nnls import PENALTY, RANK, fit_nmf, fit_observed
from tracerisk.linkage.murakami.profiles import LEAST_DEVIATION, LEAST_TO_SCALE
from tracerisk.linkage.murakami.tensor_markov import Observed

RELEASES = TASKS[0]
BACKGROUNDS = st.one_of(
    TASKS[1],
    few_records(12, 6, 8, 30).map(lambda rows: on_a_meridian([*rows, *((p, 0, 50, 10) for p in range(12))])),
)


def assert_standardised(scores, fit, tolerance=1e-5):
    """`fit(known, released)` is the paper's measure. A score is that, standardised over the known people."""
    known = sorted({q for q, _ in scores})
    for c in {c for _, c in scores}:
        fits = np.array([fit(q, c) for q in known])
        centre = fits.mean() if len(known) > 1 else 0
        scale = fits.std() + LEAST_DEVIATION if len(known) >= LEAST_TO_SCALE else 1
        assert [centre + scale * scores[q, c] for q in known] == pytest.approx(fits, abs=tolerance)


def keys_of(keyed, person):
    return keyed.keys[keyed.traces.spread(keyed.traces.person) == person]


def exact_row(other, values):
    """The row that minimises equation 1, given the other factor's rows for its observed entries."""
    return nnls(np.vstack([other, np.sqrt(PENALTY) * np.eye(RANK)]), np.append(values, np.zeros(RANK)))[0]


@given(RELEASES, BACKGROUNDS)
def test_markov_is_the_likelihood_of_the_released_moves(release_rows, background_rows):
    known, released = visits(background_rows), visits(release_rows)
    cells = len({lat for _, _, lat, _ in release_rows})

    def fit(q, c):
        moves, total = list(pairwise(lat for _, lat in known[q])), 0
        for move in pairwise(lat for _, lat in released[c]):
            leaving = sum(origin == move[0] for origin, _ in moves)
            total += log(moves.count(move) / leaving or 1e-8) if leaving else -log(cells)
        return total

    assert_standardised(all_scores("markov", release_rows, background_rows)[1], fit, 1e-3)


@given(RELEASES, BACKGROUNDS)
def test_nmf_js_fills_the_zeros_of_the_known_trace_and_takes_the_divergence(release_rows, background_rows):
    attack, scores = all_scores("nmf-js", release_rows, background_rows)
    release, background = (attack.describe(traces_of(rows)) for rows in (release_rows, background_rows))
    cells = np.union1d(release.keys, background.keys)
    h = attack.factors_of(cells)

    def counts(keyed, person):
        return np.bincount(np.searchsorted(cells, keys_of(keyed, person)), minlength=len(cells))

    def fit(q, c):
        row = counts(background, q)
        filled = np.where(row > 0, row, h @ exact_row(h[row > 0], row[row > 0]))
        return -(np.nan_to_num(jensenshannon(filled, counts(release, c))) ** 2)

    assert_standardised(scores, fit)


@given(st.integers(0, 1_000), st.integers(1, 40))
def test_a_factor_row_is_the_exact_non_negative_optimum(seed, seen):
    rng = np.random.default_rng(seed)
    other, value = rng.random((seen, RANK)) * (rng.random((seen, RANK)) < 0.6), rng.integers(1, 30, seen).astype(float)
    observed = Postings(np.array([0, seen]), np.arange(seen, dtype=np.int32), value)
    assert fit_observed(observed, other)[0] == pytest.approx(exact_row(other, value), abs=1e-5)


@pytest.mark.parametrize("seed", range(2))
def test_factorisation_solves_equation_1_as_well_as_the_papers_solver(seed):
    rng = np.random.default_rng(seed)
    counts = rng.integers(1, 6, (12, 8)) * (rng.random((12, 8)) < 0.4) + np.eye(12, 8)
    seen = counts > 0

    def loss(w, h):
        return np.sum((seen * (counts - w @ h.T)) ** 2) + PENALTY * (np.sum(w**2) + np.sum(h**2))

    w, h = rng.random((12, RANK)), rng.random((8, RANK))
    for _ in range(200):
        for own, other, table, mask in ((w, h, counts, seen), (h, w, counts.T, seen.T)):
            for k in range(RANK):
                rest = mask * (table - own @ other.T + np.outer(own[:, k], other[:, k]))
                own[:, k] = np.maximum(rest @ other[:, k] / (mask @ other[:, k] ** 2 + PENALTY), 0)
    person, cell = np.nonzero(seen)
    by_person = Postings.of(12, person, cell, counts[seen], np.float64)
    ours = fit_nmf(by_person, Postings.of(8, cell, person, counts[seen], np.float64), rng)
    assert loss(fit_observed(by_person, ours), ours) <= loss(w, h)


def test_factorisation_treats_zeros_as_missing():
    rows = [(p, 0, 50 + place / 50, 10) for p in range(30) for place in range(5) for _ in range(8) if place != p % 5]
    attack, _ = all_scores("nmf-js", on_a_meridian(rows[:1]), on_a_meridian(rows))
    h = attack.factors_of(attack.fitted_cells)
    assert h[4] @ exact_row(h[:4], [8] * 4) == pytest.approx(8, abs=1)


def whole_tensor(f):
    return (
        (f.person_to @ f.to_person.T)[:, None]
        + (f.from_to @ f.to_from.T)[None]
        + (f.person_from @ f.from_person.T)[..., None]
    )


@settings(max_examples=15)
@given(RELEASES, BACKGROUNDS)
def test_tensor_markov_scores_the_completed_tensor_and_every_step_fits_it_better(release_rows, background_rows):
    attack, scores = all_scores("tensor-markov", release_rows, background_rows)
    release, background = (attack.describe(traces_of(rows)) for rows in (release_rows, background_rows))
    factors = attack.factors(background)
    tensor = whole_tensor(factors)

    def fit(q, c):
        own, total = tensor[background.traces.find(np.array(q))], 0
        for j, k in pairwise(slots_among(keys_of(release, c), attack.fitted_cells)):
            # From a cell that the attacker never saw, only the person's liking for each destination is left.
            row = own[j] if j >= 0 else factors.to_person @ factors.person_to[background.traces.find(np.array(q))]
            level = factors.person_from[background.traces.find(np.array(q))] @ factors.from_person[j] * (j >= 0)
            total += log(max((row[k] if k >= 0 else level) / (row.sum() + 1e-300), 1e-8))
        return total

    assert_standardised(scores, fit, 1e-4)
    seen, losses = Observed.of(background, attack.fitted_cells), []
    for step in (factors.fit_cells, factors.fit_people) * 2:
        error = whole_tensor(factors)[seen.person, seen.origin] - seen.probability.toarray()
        losses.append(np.sum(error**2) + PENALTY * sum(np.sum(factor**2) for factor in vars(factors).values()))
        step(seen)
    assert np.all(np.diff(losses) <= 1e-9)
