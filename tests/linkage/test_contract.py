"""What every registered attack must do."""

from functools import reduce

import cloudpickle
import numpy as np
import polars as pl
import pytest
from helpers import held_out

import tracerisk
from tracerisk.compute.machine import Machine
from tracerisk.data.shards import Shards
from tracerisk.io.reader import read
from tracerisk.linkage.attack import Assumptions, Hints
from tracerisk.linkage.registry import ATTACKS, make_attack
from tracerisk.linkage.shortlist import Wanted
from tracerisk.simulate import City, simulate_checkins

pytestmark = pytest.mark.parametrize("name", ATTACKS)


def town(centre=(52.52, 13.40)):
    return held_out(simulate_checkins(City.build(60, seed=3, centre=centre), records_each=70, days=30), 8)


def suited_to(name, centre=(52.52, 13.40)):
    """Without factorisation, a Markov chain needs a long run of moves."""
    if name != "markov":
        return town(centre)
    everyone = simulate_checkins(City.build(60, seed=3, centre=centre), records_each=300, days=30).sort("time")
    early = pl.int_range(pl.len()).over("id") < 0.8 * pl.len().over("id")
    return everyone.filter(~early), everyone.filter(early).with_columns(id="b" + pl.col("id"))


def found_in(links):
    return (links["background_id"] == "b" + links["release_id"]).sum() / links["background_id"].n_unique()


def test_links_are_ordered_and_far_better_than_chance(name):
    links = tracerisk.link(*suited_to(name), attack=name, top=5)
    assert links.columns[:5] == ["background_id", "rank", "release_id", "score", "probability"]
    for _, rows in links.group_by("background_id"):
        assert rows["rank"].to_list() == list(range(1, len(rows) + 1))
        assert len(rows) == rows["release_id"].n_unique() <= 5
        assert rows["score"].is_sorted(descending=True)
        assert rows["probability"].sum() <= 1.001
    assert found_in(links) > 3 * 5 / 60


class Elsewhere(Machine):
    """Work gets copies of what it is given, as on a cluster."""

    def __reduce__(self):
        raise AssertionError("a release was sent to its own shards")

    def start(self, work, calls, *shared):
        work, shared = cloudpickle.loads(cloudpickle.dumps((work, shared)))
        return [work(*call, *shared) for call in calls]

    def reduce(self, combine, work, calls, *shared):
        return reduce(combine, self.start(work, calls, *shared))


def test_two_shards_equal_one(name):
    release, background = (read(frame).local for frame in town())
    halves = [release.select(np.arange(first, release.people, 2)) for first in (0, 1)]
    results = []
    for shards in (Shards.of(release), Shards.held_by(Elsewhere(), halves)):
        attack = make_attack(name)
        attack.fit(shards, background, Hints())
        results.append(attack.link(shards, background, Assumptions()))
    assert np.array_equal(results[0].person, results[1].person)
    assert results[0].score == pytest.approx(results[1].score, abs=1e-7)


def test_row_order_and_id_spelling_change_nothing(name):
    respell = pl.col("id").str.reverse()
    plain = tracerisk.link(*town(), attack=name)
    other = tracerisk.link(*(frame.reverse().with_columns(respell) for frame in town()), attack=name)
    assert other.with_columns(pl.col("^.*_id$").str.reverse()).sort("background_id", "rank").equals(plain)


@pytest.mark.parametrize("centre", [(-17, 180), (89.99, 0)])
def test_the_antimeridian_and_the_pole_are_places_like_any_other(name, centre):
    assert found_in(tracerisk.link(*suited_to(name, centre), attack=name, top=5, timezone="UTC")) > 3 * 5 / 60


def test_people_with_the_same_records_tie(name):
    release, background = town()
    person = background["id"][0][1:]
    twin = release.filter(id=person).with_columns(id=pl.lit("twin"))
    links = tracerisk.link(pl.concat([release, twin]), background, attack=name, top=61, several_ids=True)
    scores = links.filter(pl.col("background_id") == "b" + person, pl.col("release_id").is_in([person, "twin"]))[
        "score"
    ]
    # These two train a model or a class per person, so twins get slightly different ones.
    assert scores[0] == pytest.approx(scores[1], abs=0.3 if name in ("dual", "tuler") else 2e-4)


def test_named_candidates_are_all_scored_and_no_others(name):
    release, background = (read(frame).local for frame in town())
    attack, shards = make_attack(name), Shards.of(release, 2)
    attack.fit(shards, background, Hints())
    among = (np.arange(background.people)[:, None] + np.arange(7)) % release.people
    found = attack.score(shards, background, Wanted(7, among))
    assert np.array_equal(np.sort(found.person), np.sort(among))
    assert np.isfinite(found.score).all()


def test_the_smallest_and_emptiest_inputs_give_a_table(name):
    release, background = town()
    one = tracerisk.link(release.head(1), release.head(1), attack=name)
    assert one.select("rank", "release_id").rows() == [(1, release["id"][0])]
    elsewhere = tracerisk.link(release, background.with_columns(lat=-pl.col("lat")), attack=name)
    assert elsewhere["score"].is_finite().all()
