import json

import polars as pl
import pytest
from helpers import hires, regulars

import tracerisk
from tracerisk.protection.private.budget import advantage_bound, epsilon_for
from tracerisk.protection.recipe import Recipe


def test_utility_is_whole_without_protection_and_falls_with_it(checkins):
    data = tracerisk.read(checkins)
    recipes = (Recipe(), Recipe("500m", "1h"), Recipe("5km", "1w"), Recipe("5km", "1w", max_records=2))
    scores = [recipe.apply(data, new_ids_only=True).utility.score for recipe in recipes]
    assert Recipe(max_records=1).apply(data).utility.score < 0.03
    assert scores[0] > 0.99
    assert scores == sorted(set(scores), reverse=True)


@pytest.mark.usefixtures("brief_training")
def test_the_best_of_each_form_is_written_or_else_the_reason(checkins, tmp_path):
    found = tracerisk.advise(checkins.rename({"time": "seen at"}), 0.5, time="seen at", out=tmp_path)
    assert found.command.endswith("--out protected.csv --time-column 'seen at'")
    assert found.recommended.confirmed
    assert found.recommended.risk <= found.recommended.risk_high <= 0.5
    assert {"exact", "sightings", "same-period", "other-period", "earlier-release"} <= set(found.recommended.rates)
    assert len(found.options) < 12
    forms = json.loads((tmp_path / "advice.json").read_text())["forms"]
    assert [form["file"] for form in sorted(forms, key=lambda form: form["file"])] == sorted(found.releases)
    assert sorted(found.releases) == ["counts.csv", "protected.csv", "synthetic.csv"]
    assert all(form["risk_high"] <= 0.5 for form in forms)
    assert found.table.shape == pl.read_csv(tmp_path / "protected.csv").shape
    assert Recipe.load(tmp_path / "synthetic.recipe.json").epsilon == 4
    assert "publish them alone" in (tmp_path / "report.html").read_text()

    found = tracerisk.advise(checkins, 0.005, out=tmp_path)
    assert (found.recommended, found.forms) == (None, [])
    assert set(found.why_not) == {"records", "exact", "private", "synthetic"}
    assert "under a contract" in str(found)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["advice.json", "report.html"]


def test_an_epsilon_is_chosen_by_its_bound():
    assert epsilon_for(0.05) == pytest.approx(0.6, abs=0.02)
    assert advantage_bound(epsilon_for(0.05)) <= 0.05 < advantage_bound(epsilon_for(0.05) + 0.01)


@pytest.mark.parametrize("name", ["protected.csv", "recipe.json", "advice.json", "counts.csv"])
def test_advice_touches_no_file_that_it_did_not_write(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(tracerisk.Refusal, match="did not write it"):
        tracerisk.advise(regulars(20, 5), 0.01, out=tmp_path)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "mine"}


@pytest.mark.usefixtures("brief_training")
def test_advice_on_trips_without_riders_says_that_it_protects_trips(tmp_path):
    trips = hires(300, 1).drop("rider")
    with pytest.raises(tracerisk.Refusal, match='unit="trip"'):
        tracerisk.advise(trips, 0.2)
    found = tracerisk.advise(trips, 0.2, unit="trip", out=tmp_path)
    assert "--unit trip" in found.command
    assert not any("rotate" in option.settings for option in found.options)
    for text in (str(found), (tmp_path / "report.html").read_text()):
        assert "unit of protection is the trip" in text
