"""Each published scorer against a slow, literal version of its formula."""

from collections import Counter
from itertools import pairwise, permutations
from math import exp, log

import numpy as np
import pytest
from helpers import few_records, traces_of
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import nnls
from scipy.spatial.distance import jensenshannon
from scipy.stats import binom, poisson

from tracerisk.geo import METRES_PER_DEGREE, distance_m
from tracerisk.index import Postings, slots_among
from tracerisk.linkage.assignment import assigned
from tracerisk.linkage.attack import Assumptions, Hints, Resolution
from tracerisk.linkage.classic import gm
from tracerisk.linkage.murakami.nnls import PENALTY, RANK, fit_observed
from tracerisk.linkage.murakami.tensor_markov import Observed
from tracerisk.linkage.registry import make_attack
from tracerisk.linkage.shortlist import Shortlists, Wanted
from tracerisk.shards import Shards

SIZE_M = 200


def on_a_meridian(rows):
    """Places become the centres of cells in neighbouring rows at the equator."""
    step = SIZE_M / METRES_PER_DEGREE
    first = (90 // step + 0.5) * step - 90
    return [(who, time_s, first + round((lat - 50) * 50) * step, 0.0005) for who, time_s, lat, _ in rows]


def visits(rows):
    """Per person: `(hour, latitude)` in time order."""
    people = {}
    for who, time_s, lat, _ in sorted(rows):
        people.setdefault(who, []).append((int(time_s // 3600), lat))
    return people


def cells(trace):
    return Counter(lat for _, lat in trace)


def popularity(everyone):
    return sum(map(cells, everyone), Counter())


def positions(trace):
    return {hour: np.mean([lat for h, lat in trace if h == hour]) for hour, _ in trace}


def lrcf(q, c, everyone, attack):
    weight = {lat: 1 / (1 + log(max(popularity(everyone)[lat], 1))) for _, lat in q + c}
    a, b = (np.array([cells(trace)[lat] * weight[lat] for lat in weight]) for trace in (q, c))
    return a @ b / np.linalg.norm(a) / np.linalg.norm(b)


def wyci(q, c, everyone, attack):
    return sum(log((cells(c)[lat] + 0.1) / (len(c) + 0.1 * len(popularity(everyone)))) for _, lat in q)


def hist(q, c, everyone, attack):
    return -2 * jensenshannon(*([cells(trace)[lat] for lat in cells(q + c)] for trace in (q, c))) ** 2


def nflx(q, c, everyone, attack):
    total = 0
    for lat in cells(q) & cells(c):
        gap = np.mean([min(abs(hour - h) for h, other in c if other == lat) for hour, own in q if own == lat])
        visitors = sum(lat in cells(trace) for trace in everyone)
        total += (exp(-abs(cells(q)[lat] - cells(c)[lat]) / 2) + exp(-gap / 10)) / log(1 + visitors)
    return total


def msq(q, c, everyone, attack):
    theirs = positions(c)
    km = [
        abs(lat - theirs[hour]) * METRES_PER_DEGREE / 1e3 if hour in theirs else 20
        for hour, lat in positions(q).items()
    ]
    return -sum(min(one, 20) ** 2 for one in km)


def pois(q, c, everyone, attack):
    p1, p2, latent, total = attack.query_chance, attack.release_chance, np.arange(1_500), 0
    seen = sum(map(Counter, everyone), Counter())
    for key in seen.keys() | set(q):
        rate, a, b = max(seen[key], 1e-9) / len(everyone) / p2, q.count(key), c.count(key)
        together = np.sum(poisson.pmf(latent, rate) * binom.pmf(a, latent, p1) * binom.pmf(b, latent, p2))
        total += log(together / poisson.pmf(a, rate * p1) / poisson.pmf(b, rate * p2))
    return total


def gkr_kde(q, c, everyone, attack):
    def weight(lat):
        shares = [cells(trace)[lat] / popularity(everyone)[lat] for trace in everyone if lat in cells(trace)]
        return exp(-log(sum(share**0.1 for share in shares or [1])) / 0.9)

    total = 0
    for a, b in ((a, b) for a in cells(q) for b in cells(c)):
        if (metres := distance_m(a, 0, b, 0)) < 1.5 * SIZE_M:
            total += (
                exp(-(metres**2) / 2 / 300**2) * cells(q)[a] / len(q) * cells(c)[b] / len(c) * weight(a) * weight(b)
            )
    return 1_000 * total * (1 / len(cells(q)) + 1 / len(cells(c))) / 2


def gaussian_mixture(q, c, everyone, attack):
    total, theirs = 0, positions(c)
    for hour, lat in positions(q).items():
        density = (1 - attack.weight.sum()) * gm.OUTLIER_DENSITY
        for lag, weight, width in zip(gm.LAGS, attack.weight, attack.width_m, strict=True):
            if hour + lag in theirs:
                density += (
                    weight
                    * exp(-(distance_m(lat, 0, theirs[hour + lag], 0) ** 2) / 2 / width**2)
                    / (2 * np.pi * width**2)
                )
        total += log(density)
    return total


def markov(q, c, everyone, attack):
    moves, total = list(pairwise(lat for _, lat in c)), 0
    for move in pairwise(lat for _, lat in q):
        leaving = sum(origin == move[0] for origin, _ in moves)
        total += log(moves.count(move) / leaving or 1e-8) if leaving else -log(len(popularity(everyone)))
    return total


FORMULAS = {
    "lrcf": lrcf, "wyci": wyci, "hist": hist, "nflx": nflx, "msq": msq, "pois": pois, "gkr-kde": gkr_kde,
    "gm": gaussian_mixture, "markov": markov,
}  # fmt: skip
TASKS = (few_records(people=4, hours=8, most=25).map(on_a_meridian), few_records(2, 6, 8, 8).map(on_a_meridian))


def all_scores(name, release_rows, query_rows, shards=2):
    """The fitted attack, and `{(query, candidate): score}`."""
    release, queries = traces_of(release_rows), traces_of(query_rows)
    attack, sharded = make_attack(name, 0, Resolution(f"{SIZE_M}m", "1h"), strict=False), Shards.of(release, shards)
    attack.fit(sharded, queries, Hints())
    found = attack.score(sharded, queries, Wanted(release.people, np.tile(release.person, (queries.people, 1))))
    best = attack.score(sharded, queries, Wanted(2)).cut(2)
    assert best.score[best.listed] == pytest.approx(found.cut(2).score[best.listed[:, : release.people]])
    return attack, {
        (queries.person[q], found.person[q, k]): found.score[q, k] for q, k in np.ndindex(found.score.shape)
    }


@pytest.mark.parametrize("name", FORMULAS)
@given(*TASKS)
def test_scores_equal_the_formula(name, release_rows, query_rows):
    attack, scores = all_scores(name, release_rows, query_rows)
    ours, theirs = visits(query_rows), visits(release_rows)
    for (q, c), score in scores.items():
        expected = FORMULAS[name](ours[q], theirs[c], list(theirs.values()), attack)
        assert score == pytest.approx(np.nan_to_num(expected), rel=1e-4, abs=5e-3 if name in ("msq", "gm") else 1e-5)


@given(*TASKS)
def test_nmf_js_fills_only_the_zeros_and_takes_the_divergence(release_rows, query_rows):
    attack, scores = all_scores("nmf-js", release_rows, query_rows)
    release, queries = (attack.describe(traces_of(rows)) for rows in (release_rows, query_rows))
    every, (w, h) = np.union1d(release.keys, queries.keys), attack.factors(release)

    def counts(keyed, person):
        return np.bincount(
            np.searchsorted(every, keyed.keys[keyed.traces.spread(keyed.traces.person) == person]), minlength=len(every)
        )

    for (q, c), score in scores.items():
        filled = np.zeros(len(every))
        filled[np.searchsorted(every, release.distinct)] = h @ w[release.traces.find(np.array(c))]
        profile = np.where(counts(release, c) > 0, counts(release, c), filled)
        assert score == pytest.approx(-(np.nan_to_num(jensenshannon(profile, counts(queries, q))) ** 2), abs=1e-6)


@given(st.integers(0, 1_000), st.integers(1, 40))
def test_a_factor_row_is_the_exact_non_negative_optimum(seed, seen):
    rng = np.random.default_rng(seed)
    other, value = rng.random((seen, RANK)) * (rng.random((seen, RANK)) < 0.6), rng.integers(1, 30, seen).astype(float)
    expected, _ = nnls(np.vstack([other, np.sqrt(PENALTY) * np.eye(RANK)]), np.append(value, np.zeros(RANK)))
    observed = Postings(np.array([0, seen]), np.arange(seen, dtype=np.int32), value)
    assert fit_observed(observed, other)[0] == pytest.approx(expected, abs=1e-5)


def test_factorisation_treats_zeros_as_missing():
    rows = [(p, 0, 50 + place / 50, 10) for p in range(30) for place in range(5) for _ in range(8) if place != p % 5]
    attack, _ = all_scores("nmf-js", on_a_meridian(rows), on_a_meridian(rows[:1]))
    w, h = attack.factors(attack.describe(traces_of(on_a_meridian(rows))))
    assert (w @ h.T).min() > 4


def whole_tensor(f):
    return (
        (f.person_to @ f.to_person.T)[:, None]
        + (f.from_to @ f.to_from.T)[None]
        + (f.person_from @ f.from_person.T)[..., None]
    )


@given(*TASKS)
def test_tensor_markov_scores_the_completed_tensor_and_every_step_fits_it_better(release_rows, query_rows):
    attack, scores = all_scores("tensor-markov", release_rows, query_rows)
    release, queries = (attack.describe(traces_of(rows)) for rows in (release_rows, query_rows))
    factors, cell = attack.factors(release), slots_among(queries.keys, attack.fitted_cells)
    tensor = whole_tensor(factors)
    for (q, c), score in scores.items():
        own, moves = (
            tensor[release.traces.find(np.array(c))],
            pairwise(cell[queries.traces.spread(queries.traces.person) == q]),
        )
        expected = sum(log(max(own[j, k] / (own[j].sum() + 1e-300), 1e-8)) for j, k in moves if min(j, k) >= 0)
        assert score == pytest.approx(expected, abs=1e-5)
    seen, losses = Observed.of(release, attack.fitted_cells), []
    for step in (factors.fit_cells, factors.fit_people) * 2:
        error = whole_tensor(factors)[seen.person, seen.origin] - seen.probability.toarray()
        losses.append(np.sum(error**2) + PENALTY * sum(np.sum(factor**2) for factor in vars(factors).values()))
        step(seen)
    assert np.all(np.diff(losses) <= 1e-9)


@given(st.integers(0, 1_000))
def test_the_assignment_has_the_largest_total(seed):
    score, person = np.random.default_rng(seed).normal(size=(4, 5)), np.tile(np.arange(5), (4, 1))
    first = assigned(Shortlists(person, person, score)).ranked().person[:, 0]
    best = max(permutations(range(5), 4), key=lambda picks: score[range(4), picks].sum())
    if all(score[q, pick] > score[q].min() for q, pick in enumerate(best)) and len(set(first)) == 4:
        assert tuple(first) == best
    assert np.all(score[range(4), first] >= score[range(4), best] - 1e-9) or len(set(first)) == 4


def test_nflx_claims_only_an_eccentric_match():
    release = traces_of(on_a_meridian([(p, 0, 50 + max(p, 1) / 50, 10) for p in range(10)]))
    attack = make_attack("nflx", 0, Resolution("200m", "1h"))
    found = attack.link(Shards.of(release, 2), release, Assumptions())
    assert dict(zip(release.person, found.claimed, strict=True)) == {p: p > 1 for p in range(10)}


def test_gm_learns_the_delay_and_the_noise():
    rng = np.random.default_rng(0)
    rows = [
        (p, 3600.0 * rng.integers(2_000), 50 + rng.random() / 5, 10 + rng.random() / 5)
        for p in range(200)
        for _ in range(10)
    ]
    late = [
        (p, time_s + 7_200, lat + rng.normal(0, 100 / 111e3), lon + rng.normal(0, 100 / 71e3))
        for p, time_s, lat, lon in rows
    ]
    attack = make_attack("gm", 0, Resolution(time_bin="1h"))
    attack.fit(Shards.of(traces_of(rows)), traces_of(late), Hints())
    assert attack.weight[gm.REACH - 2] > 0.95
    assert attack.width_m[gm.REACH - 2] == pytest.approx(100, rel=0.1)


def test_the_cell_size_is_chosen_to_suit_the_data():
    rng = np.random.default_rng(0)
    for spread, apart, suitable in ((0.0001, 0.01, {"50m"}), (0.02, 2, {"3200m", "12800m"})):
        homes = rng.random((150, 2)) * apart
        rows = [
            (p, 86_400.0 * day, *(1 + homes[p] + rng.normal(0, spread, 2))) for p in range(150) for day in range(12)
        ]
        attack = make_attack("wyci")
        attack.fit(Shards.of(traces_of(rows[::2])), traces_of(rows[1::4]), Hints())
        assert attack.resolution.cell in suitable
