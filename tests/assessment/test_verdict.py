"""A low figure must be earned."""

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
import pytest
from helpers import after_monday, assessed, finding, hires, regulars, subject_of
from hypothesis import given, settings
from hypothesis import strategies as st

import tracerisk
from tracerisk.assessment import runner
from tracerisk.assessment.findings import Blocked, Claim, Claimed, Finding, Homes, NotAssessed
from tracerisk.assessment.runner import FOLDS, best_on_others
from tracerisk.assessment.subject import Subject
from tracerisk.assessment.verdict import Limit
from tracerisk.compute.stats import Rate
from tracerisk.data.shards import Shards
from tracerisk.io.columns.further import FurtherColumns
from tracerisk.io.reader import read
from tracerisk.linkage.attack import Attack
from tracerisk.linkage.registry import ATTACKS, IN_AN_EXTRA, make_attack
from tracerisk.linkage.shortlist import Shortlists
from tracerisk.protection.recipe import Recipe
from tracerisk.simulate import City, simulate_checkins, simulate_tracks

SHAPES = {
    "check-ins": lambda seed: simulate_checkins(City.build(120, seed), 20),
    "regulars": lambda seed: regulars(120, 30, seed),
    "trips": lambda seed: hires(1_500, 120, seed, days=20),
    "tracks": lambda seed: simulate_tracks(City.build(40, seed), 6, 1_200),
}
RECIPES = st.builds(
    Recipe,
    grid=st.sampled_from([None, "1km", "5km"]),
    time=st.sampled_from([None, "1h", "1d"]),
    noise=st.sampled_from([None, None, "1km"]),
    rotate=st.sampled_from([None, None, "1w"]),
    max_records=st.sampled_from([None, None, 10]),
)
SUBJECTS = st.builds(
    lambda shape, seed, recipe: subject_of(SHAPES[shape](seed), recipe),
    st.sampled_from(list(SHAPES)),
    st.integers(0, 99),
    RECIPES,
)
SCENARIO_NAMES = st.sampled_from(["exact", "sightings", "same-period", "other-period"])


def buses(count=40, jitter=0.0):
    rng = np.random.default_rng(0)
    fleet = regulars(1, 30).drop("user").join(pl.DataFrame({"user": [f"bus {n}" for n in range(count)]}), how="cross")
    late = pl.Series(rng.normal(0, 60e6 * jitter, len(fleet))).cast(pl.Duration("us"))
    return fleet.with_columns(pl.col("time") + late, pl.col("lat") + rng.normal(0, 2e-4 * jitter, len(fleet)))


def test_the_verdict_counts_linkage_claims_homes_and_what_is_blocked(report):
    low = replace(finding(report.linkage, "exact"), **vars(Rate.from_share(0.02, 100)))
    skipped = NotAssessed("sightings", "why")
    assert Limit.of([low, skipped], 0.05) == Limit(0.05, False, "exact", low.high)
    assert Limit.of([low, skipped, Finding(100, 1, 1, 1, 0, "workplace")], low.high).met
    assert not Limit.of([low], low.high, tries=3).met
    assert not Limit.of([skipped], 0.99).met
    assert not Limit.of([low, Blocked("same-period", "why")], 0.99).met
    claimed = Claimed("background", "no key", 200, [Claim(0.5, 30.0, 0)])
    assert Limit.of([low, claimed], 0.1) == Limit(0.1, False, "background", 0.3)
    homes = Homes(**vars(Rate.from_share(1, 30)), name="home", of_everyone=Rate.from_share(0.3, 100))
    assert Limit.of([low, homes], 0.1) == Limit(0.1, False, "home", homes.of_everyone.high)


def test_the_best_attacker_is_chosen_on_other_people():
    fold = np.arange(100) % FOLDS
    lucky_in_one_fold, steady = 1.0 * (fold == 0), 0.1 + 0.0 * fold
    assert best_on_others(np.array([steady, lucky_in_one_fold]), fold).tolist() == [0, 1, 1, 1, 1]


def test_people_with_few_visits_are_tested_too():
    subject = subject_of(pl.concat([regulars(200, 1), buses()], how="diagonal"))
    exact, same = (assessed(subject, name, known=16) for name in ("exact", "same-period"))
    assert (exact.people, exact.too_few_records, same.people, same.too_few_records) == (240, 0, 40, 200)
    assert exact.rate == pytest.approx(201 / 240, abs=0.01)


@pytest.mark.parametrize("jitter", [0, 1])
@pytest.mark.parametrize("sample", [10, 2_000])
def test_withholding_leaves_no_mark(jitter, sample):
    assert assessed(subject_of(buses(80, jitter)), "same-period", sample=sample).rate < 0.11


def test_further_columns_are_known_unless_the_user_says_otherwise():
    fleet = buses().with_columns(plate=pl.col("user").hash(), colour=pl.col("user").str.len_chars())
    rates = [
        assessed(Subject(read(fleet, further=FurtherColumns(not_known=names))), "exact").rate
        for names in ((), ["Plate"], ["all"])
    ]
    assert rates == pytest.approx([1, 2 / 40, 1 / 40], abs=1e-3)


def test_people_who_join_at_different_times_are_split_by_cohort():
    raw = regulars(90, 30, days=20).with_columns(pl.col("time") + pl.duration(days=pl.col("user").cast(int) // 10 * 60))
    for recipe in (None, Recipe(time="1w")):
        found = assessed(subject_of(raw, recipe), "earlier-release")
        assert found.people >= 85
        assert found.rate > 0.9


def test_duplicate_ids_are_reported_and_stay_tied():
    raw = regulars(30, 20)
    report = tracerisk.audit(pl.concat([raw, raw.with_columns(user="again " + pl.col("user"))]))
    assert report.input["duplicate_ids"] == 30
    assert "30 ids repeat" in report.to_html()
    assert finding(report.linkage, "exact").rate == 0.5
    assert finding(report.linkage, "same-period").rate == pytest.approx(0.5, abs=0.05)


@pytest.mark.usefixtures("brief_training")
def test_in_a_large_crowd_attackers_are_compared_on_a_part_and_scored_on_all(monkeypatch):
    subject = subject_of(regulars(400, 8), Recipe("2km", "1w", rotate="1mo"))
    whole = assessed(subject, "exact", sample=100)
    monkeypatch.setattr(runner, "VALIDATION_CROWD", 50)
    part = assessed(subject, "exact", sample=100)
    assert (part.candidates, part.by_attack[0].chance > 1 / 200) == (400, True)
    assert part.rate == pytest.approx(whole.rate, abs=0.05)


@pytest.mark.usefixtures("brief_training")
@settings(max_examples=6)
@given(SUBJECTS, SCENARIO_NAMES)
def test_more_knowledge_never_lowers_the_risk(subject, scenario):
    little, much = (assessed(subject, scenario, known) for known in (2, 12))
    assert much.people >= little.people * 0.9  # those of whom a simulated release holds nothing differ
    assert much.high >= little.rate


@pytest.mark.usefixtures("brief_training")
@settings(max_examples=10)
@given(SUBJECTS, SCENARIO_NAMES, st.sampled_from([name for name in ATTACKS if name not in IN_AN_EXTRA][1:]))
def test_no_shipped_attack_beats_the_reported_rate(subject, scenario, attack):
    found = assessed(subject, scenario, own_attack=partial(make_attack, attack))
    standard = [own.rate for own in found.by_attack if own.attack in ("copies", "multiscale", "wyci", "lrcf", "hist")]
    assert found.rate <= Rate.from_share(max(standard), found.people).high
    assert all(own.rate <= found.high for own in found.by_attack)


class Blind(Attack):
    """Goes by all that is neither place nor time."""

    name = "blind"

    def __init__(self, clue):
        super().__init__()
        self.clue = clue

    def fit(self, release, background, hints):
        pass

    def describe(self, queries):
        return queries

    def count(self, shard, queries):
        return 0

    def search(self, shard, queries, statistics, wanted):
        scores = np.broadcast_to(self.clue(shard, queries), (queries.people, shard.people)).astype(float)
        best = np.argsort(-scores, axis=1, kind="stable")[:, : wanted.top]
        return Shortlists.in_shard(shard, best, np.take_along_axis(scores, best, axis=1))


CLUES = {
    "small shard": lambda shard, queries: -shard.people,
    "short trace": lambda shard, queries: -shard.counts,
    "same number": lambda shard, queries: -np.abs(shard.person - queries.person[:, None]),
    "same fingerprint": lambda shard, queries: shard.fingerprint == queries.fingerprint[:, None],
}


@pytest.mark.parametrize("scenario", ["sightings", "same-period"])
@pytest.mark.parametrize("clue", CLUES)
def test_an_attack_that_reads_neither_place_nor_time_stays_at_chance(scenario, clue, monkeypatch):
    monkeypatch.setattr("tracerisk.assessment.attackers.Attackers.standard", lambda self: self.using(blind))
    blind, data = (
        partial(Blind, CLUES[clue]),
        read(regulars(1_000, 12).with_columns(time=after_monday(np.arange(12_000) * 7_919 % 12_000 * 4_000))),
    )
    for subject in (
        Subject(replace(data, shards=Shards.of(data.traces, 3))),
        subject_of(regulars(1_000, 12, days=900), Recipe("100m")),
    ):
        assert assessed(subject, scenario, sample=20).top10.rate <= 0.15
