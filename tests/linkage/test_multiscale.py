from datetime import timedelta
from unittest.mock import patch

import numpy as np
import polars as pl
import pytest
from helpers import few_records, first_picks, held_out, key_of, traces_of
from hypothesis import given
from hypothesis import strategies as st

import tracerisk
from tracerisk.compute.descent import softmax
from tracerisk.compute.stats import calibration_error
from tracerisk.data.geo import displace, distance_m
from tracerisk.data.shards import Shards
from tracerisk.io.reader import read
from tracerisk.linkage.attack import Hints
from tracerisk.linkage.multiscale import long_lists, search
from tracerisk.linkage.multiscale.attack import Multiscale
from tracerisk.linkage.multiscale.clock import clock_offset_s
from tracerisk.linkage.multiscale.compare import RADII_M, TIMINGS, compare
from tracerisk.linkage.multiscale.depth import depth_for, doubtful, with_deeper
from tracerisk.linkage.multiscale.evidence import Evidence
from tracerisk.linkage.multiscale.keys import LATTICES, cube_keys
from tracerisk.linkage.multiscale.leaders import empty_lists, offer_to_all, unpacked
from tracerisk.linkage.multiscale.network import ABSENT, UNLISTED, Pass, initial_weights
from tracerisk.linkage.multiscale.training import LEAST_GAIN, Training
from tracerisk.linkage.shortlist import Shortlists, Wanted
from tracerisk.simulate import City, simulate_checkins


@pytest.fixture(scope="module")
def city():
    return held_out(simulate_checkins(City.build(1_000, seed=5)), 3)


@given(few_records(), few_records(people=2, most=8), st.sampled_from([10, 100_000]))
def test_the_index_gives_the_first_score_of_the_formula(release_rows, query_rows, budget):
    release, queries = traces_of(release_rows), traces_of(query_rows)
    expected = np.zeros((queries.people, release.people))
    for scale, shift in LATTICES:
        theirs, ours = (cube_keys(t.xyz, t.time_s, scale, shift) for t in (release, queries))
        for q in range(queries.people):
            keys, repeats = np.unique(ours[queries.owner == q], return_counts=True)
            for key, weight in zip(keys, np.sqrt(repeats) / np.sqrt(repeats).sum(), strict=True):
                share = release.total(theirs == key) ** 0.7 / (release.counts**0.8 + 3)
                if share.any():
                    expected[q] += scale.weight * weight * np.log1p(scale.prior_odds * share / share.mean())
    attack = Multiscale()
    with patch.multiple(search, LEAST_POSTINGS=budget, POSTINGS_PER_RECORD=0):
        _, found = attack.shortlist(Shards.of(release, 2), attack.describe(queries), Wanted(3))
    for q in range(queries.people):
        listed = release.find(found.person[q][found.listed[q]])
        assert found.score[q][found.listed[q]] == pytest.approx(expected[q, listed], rel=1e-4)
        if budget > 1_000:
            assert expected[q, listed] == pytest.approx(np.sort(expected[q][expected[q] > 0])[::-1], rel=1e-4)


@given(st.lists(st.integers(0, 9), min_size=1, max_size=400), st.integers(1, 20))
def test_the_leaders_are_the_best_with_ties_to_the_earlier(scores, top):
    bar, sizes, entries = empty_lists(1, top)
    total = np.zeros_like(bar)
    for position, total[0] in enumerate(scores):
        offer_to_all(position, total, bar, sizes, entries, top)
    expected = [position for position in np.argsort(-np.array(scores), kind="stable")[:top] if scores[position]]
    assert [position for position in unpacked(entries, top)[0][0] if position >= 0] == expected


@given(few_records(people=1), few_records(people=1, most=4))
def test_the_comparison_sums_the_kernels_of_the_formula(candidate_rows, query_rows):
    candidate, query = traces_of(candidate_rows), traces_of(query_rows)
    comparison = compare(candidate, query, np.array([[99, 0]]))
    records = comparison.records
    assert comparison.place.tolist() == [1]
    for i in range(query.records):
        metres = distance_m(query.lat[i], query.lon[i], candidate.lat, candidate.lon)
        gap_s = np.abs(query.time_s[i] - candidate.time_s)
        hours = (gap_s / 3600 + 12) % 24 - 12
        timings = [
            1,
            (1 + (hours / 2) ** 2) ** -2,
            *((1 + gap_s / s) ** -2 for s in (900, 10_800, 86_400, 1_728_000)),
        ]
        expected = [np.sum((1 + (metres / r) ** 2) ** -2 * timing) for r in RADII_M for timing in timings]
        assert records[i, : len(RADII_M) * len(TIMINGS)] == pytest.approx(expected, rel=5e-3, abs=1e-9)
        assert (records[i, -2] > 0) == np.any((gap_s == 0) & (metres == 0))
        assert 5 * records[i, -1] == pytest.approx(metres.min(), abs=1)


def test_the_gradient_is_the_slope_of_the_loss():
    rng = np.random.default_rng(0)
    listed = np.array([[1, 1, 1, 1], [1, 1, 0, 0], [1, 1, 1, 0]], bool)
    tables = (
        rng.random(6) + 0.1,
        rng.normal(size=(6, 5)),
        rng.normal(size=(6, 4, 7)),
        rng.normal(size=(3, 4, 7)),
        rng.normal(size=(3, 4, 3)),
    )
    batch, answers = Evidence(np.array([0, 1, 4, 6]), *tables, listed), np.array([2, UNLISTED, ABSENT])
    weights = {name: rng.normal(0, 0.2, w.shape) for name, w in initial_weights(batch, rng).items()}

    def loss(weights):
        return -np.log(softmax(Pass(weights, batch).logits)[np.arange(3), answers]).mean()

    for name, slope in Pass(weights, batch).gradient(answers).items():
        step = rng.normal(size=slope.shape) * 1e-6
        rise = loss({**weights, name: weights[name] + step}) - loss({**weights, name: weights[name] - step})
        assert rise == pytest.approx(2 * np.sum(slope * step), rel=1e-3), name


def test_probabilities_are_calibrated_with_everyone_present(city):
    first = first_picks(tracerisk.link(*city))
    assert first["right"].mean() > 0.8
    assert calibration_error(first["probability"].to_numpy(), first["right"].to_numpy()) < 0.05


def test_present_keeps_probabilities_calibrated_when_most_are_absent(city):
    release, background = city
    release = release.filter(pl.col("id").str.slice(1).cast(int) % 3 == 0)
    first = first_picks(tracerisk.link(release, background, present=1 / 3))
    assert background["id"].n_unique() > release["id"].n_unique()
    assert calibration_error(first["probability"].to_numpy(), first["right"].to_numpy()) < 0.06


def test_noisy_copies_are_recognised_without_being_told(checkins):
    _, copies = held_out(checkins, 3)
    rng = np.random.default_rng(0)
    lat, lon = displace(copies["lat"].to_numpy(), copies["lon"].to_numpy(), 600, rng.random(len(copies)) * 7)
    noisy = copies.with_columns(lat=lat, lon=lon, time=pl.col("time") + timedelta(minutes=50))
    assert first_picks(tracerisk.link(checkins, noisy))["right"].mean() > 0.95


def test_one_query_against_ten_people():
    release, background = held_out(simulate_checkins(City.build(10, seed=4), records_each=80), 6)
    for _, query in list(background.sort("id").group_by("id", maintain_order=True))[:3]:
        assert first_picks(tracerisk.link(release, query))["right"].to_list() == [True]


@pytest.mark.parametrize("hours", [0, 1, -5.5, 15])
def test_a_wrong_time_zone_is_found(checkins, hours):
    release, copies = read(checkins).traces, read(held_out(checkins, 3)[1]).traces
    assert clock_offset_s(Shards.of(release, 2), copies.shifted(-hours * 3600)) == hours * 3600


def test_a_daily_routine_is_not_taken_for_a_clock_offset():
    rows = [(person, day * 86_400 + 9 * 3600, 50 + person / 100, 10) for person in range(50) for day in range(20)]
    release, background = traces_of(rows[::2]), traces_of(rows[1::2])
    assert clock_offset_s(Shards.of(release), background) == 0


def test_the_offset_is_applied_and_said(checkins, caplog):
    late = held_out(checkins, 3)[1].with_columns(pl.col("time") + timedelta(hours=7))
    assert first_picks(tracerisk.link(checkins, late))["right"].mean() > 0.98
    assert "-7 h" in caplog.text


def test_known_pairs_are_left_out_on_both_sides(checkins):
    release, background = held_out(checkins)
    known = key_of(background).sort("release_id").head(100)
    links = tracerisk.link(release, background, known_pairs=known)
    assert not set(links["background_id"]) & set(known["background_id"])
    assert not set(links["release_id"]) & set(known["release_id"])
    assert first_picks(links)["right"].mean() > 0.85


def test_dates_are_set_aside_only_where_the_sources_never_meet(monkeypatch):
    gains, measure = [], Training.gain_from_dates
    monkeypatch.setattr(Training, "gain_from_dates", lambda *given: gains.append(measure(*given)) or gains[-1])
    release, background = (read(part).local for part in held_out(simulate_checkins(City.build(400, 8), 60)))
    strangers = background.shifted(background.spread(np.arange(background.people) * 37 % 25 - 12) * 604_800.0)
    for queries, dated in ((background, True), (strangers, False)):
        attack = Multiscale()
        attack.fit(Shards.of(release), queries, Hints())
        assert attack.dated == dated
        assert abs(gains[-1] - LEAST_GAIN) > 0.1


def test_a_longer_list_replaces_a_doubtful_one_and_keeps_its_odds():
    person = np.arange(2 * 48).reshape(2, 48)
    found = Shortlists(person, person.astype(np.uint64), np.zeros((2, 48)), unlisted=np.array([-5.0, 5.0]))
    longer = np.arange(200, 300)[None]
    deeper = Shortlists(longer, longer.astype(np.uint64), (longer == 290) * 9.0, unlisted=np.log([2.0]))
    merged = with_deeper(found, doubtful(found, np.array([3, 3])), deeper)
    assert merged.person[:, 0].tolist() == [0, 290]
    assert np.exp(merged.unlisted) == pytest.approx([np.exp(-5), 1 + 52])


@given(few_records(people=60, most=200), few_records(people=3, most=6), st.integers(1, 30), st.sampled_from([0, 1]))
def test_long_lists_are_the_best_of_all_shards_even_if_the_floor_was_too_high(release_rows, query_rows, top, errors):
    release = Shards.of(traces_of(release_rows), 5)
    attack = Multiscale()
    queries = attack.describe(traces_of(query_rows))
    counted = attack.statistics(release, queries)
    expected = attack.merged(release, queries, counted, Wanted(top))
    with patch.multiple(long_lists, SAMPLED_SHARE=0.3, STANDARD_ERRORS=errors):
        found = long_lists.long_lists(release, counted.rare, top + 3).cut(top)
    assert found.person.tolist() == expected.person.tolist()
    assert found.score.tolist() == expected.score.tolist()


@pytest.mark.parametrize(
    ("gain", "queries", "people", "depth"),
    [
        (0.005, 10, 10**6, 0),
        (0.011, 10, 10**6, 4_000),
        (0.011, 3_000, 10**6, 241),
        (0.05, 3_000, 10**6, 4_000),
        (0.05, 3_000, 800, 100),
    ],
)
def test_a_second_list_is_as_long_as_its_gain_or_its_low_cost_warrants(gain, queries, people, depth):
    assert depth_for(gain, queries, people) == pytest.approx(depth, abs=1)
