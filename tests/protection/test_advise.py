import json

import polars as pl
import pytest
from helpers import hires, regulars

import tracerisk
from tracerisk.assessment import advice
from tracerisk.compute.stats import Rate
from tracerisk.protection.recipe import Recipe


def test_utility_is_whole_without_protection_and_falls_with_it(checkins):
    data = tracerisk.read(checkins)
    recipes = (Recipe(), Recipe("500m", "1h"), Recipe("5km", "1w"), Recipe("5km", "1w", max_records=2))
    scores = [recipe.apply(data, new_ids_only=True).utility.score for recipe in recipes]
    assert Recipe(max_records=1).apply(data).utility.score < 0.03
    assert scores[0] > 0.99
    assert scores == sorted(set(scores), reverse=True)


@pytest.fixture
def short_search(monkeypatch):
    monkeypatch.setattr(advice, "CANDIDATES", (Recipe("20km", "1mo", max_records=3), Recipe(), Recipe("20km", "1mo")))
    monkeypatch.setattr(advice, "LEAST_USEFUL", 0.1)


@pytest.mark.usefixtures("short_search")
@pytest.mark.usefixtures("brief_training")
def test_the_most_useful_safe_option_is_confirmed_and_written_or_else_none(checkins, tmp_path):
    found = tracerisk.advise(checkins.rename({"time": "seen at"}), 0.5, time="seen at", out=tmp_path)
    assert found.command.endswith("--grid 20km --time 1mo --out protected.csv --time-column 'seen at'")
    assert found.recommended.settings == {"grid": "20km", "time": "1mo"}
    assert found.recommended.confirmed
    assert found.recommended.risk <= found.recommended.risk_high <= 0.5
    assert set(found.recommended.rates) == {
        "exact",
        "sightings",
        "same-period",
        "other-period",
        "earlier-release",
        "home",
        "home-work",
    }
    assert found.recommended.risk_high > Rate.from_share(found.recommended.risk, 150).high
    assert len(pl.read_csv(tmp_path / "protected.csv")) == len(checkins)

    found = tracerisk.advise(checkins, 0.005, out=tmp_path)
    assert json.loads((tmp_path / "advice.json").read_text())["recommended"] is None
    assert "--aggregate" in found.command or "too few people" in found.headline
    assert not (tmp_path / "protected.csv").exists()


@pytest.mark.usefixtures("short_search")
@pytest.mark.parametrize("name", ["protected.csv", "recipe.json", "advice.json"])
def test_advice_touches_no_file_that_it_did_not_write(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(tracerisk.Refusal, match="did not write it"):
        tracerisk.advise(regulars(20, 5), 0.01, out=tmp_path)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "mine"}


@pytest.mark.usefixtures("short_search")
def test_advice_on_trips_without_riders_says_that_it_protects_trips(tmp_path):
    trips = hires(300, 1).drop("rider")
    with pytest.raises(tracerisk.Refusal, match='unit="trip"'):
        tracerisk.advise(trips, 0.2)
    found = tracerisk.advise(trips, 0.2, unit="trip", out=tmp_path)
    assert "--unit trip" in found.command
    for text in (str(found), (tmp_path / "report.html").read_text()):
        assert "unit of protection is the trip" in text
