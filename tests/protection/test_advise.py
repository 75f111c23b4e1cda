import json

import numpy as np
import polars as pl
import pytest
from tracerisk.linkage.adapting import averaged, stitched

import tracerisk
from tracerisk.assessment import advice
from tracerisk.geo import distance_m
from tracerisk.io.reader import read
from tracerisk.protection.mechanisms import protect_traces
from tracerisk.protection.recipe import Recipe
from tracerisk.protection.secret import Secret
from tracerisk.protection.utility import utility_of
from tracerisk.simulate import City, simulate_rides

SECRET = Secret(b"a fixed key")


def regulars(people=20, days=28):
    """Each goes to two places of their own every day."""
    n = np.arange(people * days * 2)
    time = np.datetime64("2024-03-04T06:00", "us") + (n // people * 12).astype("timedelta64[h]")
    table = {"id": (n % people).astype(str), "time": time, "lat": 48 + n % people / 20, "lon": 11 + n // people % 2 / 9}
    return read(pl.DataFrame(table)).local


def audited(raw, folder, **recipe):
    files = {"recipe": folder / "recipe.json", "id_map": folder / "ids.csv"}
    report = tracerisk.audit(tracerisk.protect(raw, **recipe, **files), original=raw, sample=100, **files)
    return {finding.name: finding for finding in report.linkage}


def test_averaging_undoes_most_of_the_noise_on_repeated_visits():
    raw = regulars()
    noisy = protect_traces(raw, Recipe(noise="300m"), SECRET).after
    before, after = (np.median(distance_m(raw.lat, raw.lon, own.lat, own.lon)) for own in (noisy, averaged(noisy, 300)))
    assert after < before / 3


def test_stitching_rejoins_the_weeks_of_regulars():
    pieces, owner = protect_traces(regulars(), Recipe(rotate="1w"), SECRET).released()
    chain = stitched(pieces, (pieces.time_s[pieces.offsets[:-1]] // 86_400 + 3) // 7, 100)
    assert pieces.people == 80
    assert np.array_equal(chain[:, None] == chain, owner[:, None] == owner)


def test_utility_is_whole_without_protection_and_falls_with_it(checkins):
    raw = read(checkins).local
    recipes = (Recipe(), Recipe("500m", "1h"), Recipe("5km", "1w"), Recipe("5km", "1w", max_records=2))
    scores = [utility_of(raw, protect_traces(raw, recipe, SECRET), recipe).score for recipe in recipes]
    assert scores[0] > 0.99
    assert scores == sorted(set(scores), reverse=True)


def test_rotation_does_not_fool_the_audit_and_exposure_is_reported(checkins, tmp_path):
    exact = audited(checkins, tmp_path, rotate="1w")["exact"]
    assert exact.rate > 0.95
    assert 0 < exact.exposure.directly < exact.exposure.after_stitching <= 1


@pytest.mark.parametrize("without", [[], ["rider"]])
def test_protected_trips_are_audited_and_coarser_is_safer(tmp_path, without):
    raw = simulate_rides(City.build(200), 2_000)[0].drop("purpose", *without)
    fine, coarse = (audited(raw, tmp_path, **own)["exact"].rate for own in ({}, {"grid": "20km", "time": "1mo"}))
    assert fine > 0.95
    assert coarse < 0.5


@pytest.fixture
def short_search(monkeypatch):
    monkeypatch.setattr(advice, "CANDIDATES", (Recipe("20km", "1mo", max_records=3), Recipe(), Recipe("20km", "1mo")))
    monkeypatch.setattr(advice, "LEAST_USEFUL", 0.1)


@pytest.mark.usefixtures("short_search")
def test_the_most_useful_safe_option_is_confirmed_and_written_or_else_none(checkins, tmp_path):
    found = tracerisk.advise(checkins.rename({"time": "seen at"}), 0.5, time="seen at", out=tmp_path)
    assert found.command.endswith("--grid 20km --time 1mo --out protected.csv --time-column 'seen at'")
    assert found.recommended.settings == {"grid": "20km", "time": "1mo"}
    assert found.recommended.confirmed
    assert found.recommended.risk <= found.recommended.risk_high <= 0.5
    assert set(found.recommended.rates) == {"exact", "sightings", "same-period", "other-period", "home-work"}
    assert len(pl.read_csv(tmp_path / "protected.csv")) == len(checkins)

    found = tracerisk.advise(checkins, 0.005, out=tmp_path)
    assert json.loads((tmp_path / "advice.json").read_text())["recommended"] is None
    assert "--aggregate" in found.command or "too few people" in found.headline
    assert not (tmp_path / "protected.csv").exists()


def test_an_attacker_who_asks_with_all_visits_at_once_is_counted(tmp_path):
    """Each week shows three of a person's places, each shared by many. One visit says little, and four say who."""
    people, rng = 120, np.random.default_rng(0)
    haunts = np.array([rng.choice(14, 3, replace=False) for _ in range(people)])
    n = np.arange(people * 30 * 3)
    time = np.datetime64("2024-01-01T09:00", "us") + (n // (3 * people) * 7 + n % 3).astype("timedelta64[D]")
    who = n // 3 % people
    raw = pl.DataFrame({"id": who.astype(str), "time": time, "lat": 48 + haunts[who, n % 3] / 20, "lon": 11.0})
    files = {"recipe": tmp_path / "recipe.json", "id_map": tmp_path / "ids.csv"}
    protected = tracerisk.protect(raw, time="1w", rotate="1w", **files)
    report = tracerisk.audit(protected, original=raw, attack="wyci", cell="exact", **files)
    assert report.linkage[0].rate > 0.35
