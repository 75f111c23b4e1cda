"""Each published scorer against a slow, literal version of its formula."""

from collections import Counter
from itertools import permutations
from math import exp, log

import numpy as np
import polars as pl
import pytest
from helpers import regulars, traces_of
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import jensenshannon
from scipy.stats import binom, poisson
from small_tasks import SIZE_M, TASKS, all_scores, on_a_meridian, visits

import tracerisk
from tracerisk.data.geo import METRES_PER_DEGREE, distance_m
from tracerisk.data.shards import Shards
from tracerisk.linkage.assignment import assigned
from tracerisk.linkage.attack import Assumptions, Hints, Resolution
from tracerisk.linkage.classic import gm
from tracerisk.linkage.registry import make_attack
from tracerisk.linkage.shortlist import Shortlists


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


FORMULAS = {
    "lrcf": lrcf, "wyci": wyci, "hist": hist, "nflx": nflx, "msq": msq, "pois": pois, "gkr-kde": gkr_kde,
    "gm": gaussian_mixture,
}  # fmt: skip


@pytest.mark.parametrize("name", FORMULAS)
@given(*TASKS)
def test_scores_equal_the_formula(name, release_rows, query_rows):
    attack, scores = all_scores(name, release_rows, query_rows)
    ours, theirs = visits(query_rows), visits(release_rows)
    for (q, c), score in scores.items():
        expected = FORMULAS[name](ours[q], theirs[c], list(theirs.values()), attack)
        assert score == pytest.approx(np.nan_to_num(expected), rel=1e-4, abs=5e-3 if name in ("msq", "gm") else 1e-5)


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
    assert dict(zip(release.person, attack.claimed(found), strict=True)) == {p: p > 1 for p in range(10)}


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
    for spread, apart, suitable in ((0.0001, 0.01, {"12m", "50m"}), (0.02, 2, {"1600m", "3200m", "12800m"})):
        homes = rng.random((150, 2)) * apart
        rows = [
            (p, 86_400.0 * day, *(1 + homes[p] + rng.normal(0, spread, 2))) for p in range(150) for day in range(12)
        ]
        attack = make_attack("wyci")
        attack.fit(Shards.of(traces_of(rows[::2])), traces_of(rows[1::4]), Hints())
        assert attack.resolution.cell in suitable


def test_noisy_copies_get_a_cell_as_wide_as_the_noise_and_a_short_time_bin():
    release = regulars(400, 60)
    rng, known = np.random.default_rng(1), release.group_by("user", maintain_order=True).head(3)
    known = known.with_columns(
        pl.col("lat") + rng.normal(0, 500 / 111e3, len(known)), pl.col("lon") + rng.normal(0, 500 / 68e3, len(known))
    )

    def first(**resolution):
        links = tracerisk.link(release, known, attack="pois", top=1, **resolution)
        return (links["background_id"] == links["release_id"]).sum() / 400

    assert first() > 0.9 * first(cell="1600m", time_bin="4h") > 2 * first(cell="200m", time_bin="2w")
