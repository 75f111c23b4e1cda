from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from helpers import finding

import tracerisk
from tracerisk.assessment.homes import assess_homes
from tracerisk.assessment.sensitive_visits import assess_sensitive_visits
from tracerisk.assessment.subject import Subject
from tracerisk.compute.draws import Draws
from tracerisk.data.geo import distance_m
from tracerisk.data.shards import Shards
from tracerisk.data.stays import to_visits
from tracerisk.inference.anchors import find_anchors
from tracerisk.inference.sensitive import sensitive_places
from tracerisk.io.reader import read
from tracerisk.simulate import City, simulate_checkins, simulate_tracks

TOKYO = City.build(200, seed=2, centre=(35.68, 139.70), utc_offset_h=9)
MONDAY = datetime(2024, 4, 8)


def errors_m(frame):
    data = read(frame)
    truth = pl.DataFrame({"id": data.ids}).join(TOKYO.residents(), on="id", maintain_order="left")
    found = find_anchors(to_visits(data.local))
    home = distance_m(found.home_lat, found.home_lon, *truth.select("home_lat", "home_lon").to_numpy().T)
    work = distance_m(found.work_lat, found.work_lon, *truth.select("work_lat", "work_lon").to_numpy().T)
    return home, work, truth["night_worker"].to_numpy()


@pytest.mark.parametrize(("fix_s", "noise_m"), [(120, 50), (3_600, 20)])
def test_dense_tracks_in_utc_give_homes_and_workplaces_night_workers_included(fix_s, noise_m):
    home, work, at_night = errors_m(simulate_tracks(TOKYO, 7, fix_s, noise_m))
    assert at_night.sum() >= 10
    assert min(np.mean(home <= 200), np.mean(home[at_night] <= 200), np.mean(work <= 200)) >= 0.95


def test_a_phone_that_sleeps_at_home_still_gives_it_away():
    track = simulate_tracks(TOKYO)
    home, _, at_night = errors_m(track.filter((pl.col("time").dt.hour() + 9) % 24 >= 6))
    assert np.mean(home[~at_night] <= 200) >= 0.95


def test_sparse_check_ins_give_fewer_homes_but_mostly_right_ones():
    for metres in errors_m(simulate_checkins(TOKYO, 100))[:2]:
        found = metres[~np.isnan(metres)]
        assert 20 < len(found) < 150
        assert np.mean(found <= 200) > 0.75


def test_commuting_trips_give_home_and_workplace():
    legs = [
        (day * 24 + hour, *ends) for day in range(12) if day % 7 < 5 for hour, *ends in ((8, 50, 50.1), (17, 50.1, 50))
    ]
    trips = pl.DataFrame(
        [
            ("r", MONDAY + timedelta(hours=hour), start, 9, end, 9)
            for hour, start, end in [*legs, (5 * 24 + 22, 50.3, 50)]
        ],
        schema={
            "rider": str,
            "time": pl.Datetime,
            "start_lat": float,
            "start_lon": float,
            "end_lat": float,
            "end_lon": float,
        },
        orient="row",
    )
    found = find_anchors(read(trips).local)
    assert (found.home_lat[0], found.work_lat[0]) == pytest.approx((50, 50.1), abs=1e-4)


def test_home_work_pairs_blend_in_as_cells_grow_and_shards_change_nothing():
    data = read(simulate_tracks(TOKYO, 7, 900))
    one, two = (
        assess_homes(subject, subject.sampling(4, 100, 0)) + assess_sensitive_visits(subject, TOKYO.pois(), Draws(0))
        for subject in (Subject(replace(data, shards=Shards.of(data.traces, n))) for n in (1, 2))
    )
    assert one == two
    by_cell = finding(one, "home-work").by_cell
    assert by_cell[0].rate > 0.97 > 0.3 > by_cell[-1].rate


def test_categories_are_matched_as_words():
    categories = [
        "Doctor's Office",
        "pharmacies",
        "PlaceOfWorship",
        "food_court",
        "animal_hospital",
        "hospitality",
        "Gay Bar",
    ]
    kinds = sensitive_places(pl.DataFrame({"category": categories, "lat": 50.0, "lon": 9.0}))
    assert {kind: points.shape[1] for kind, points in kinds.items()} == {"health": 2, "worship": 1, "sex life": 1}


def test_sensitive_visits_are_reported_as_counts_only():
    rows = [("a", day, 50.0) for day in range(3)] + [("b", 0, 50.0003), ("c", 0, 50.001)]
    frame = pl.DataFrame(
        [(who, MONDAY + timedelta(days=day), lat, 9.0) for who, day, lat in rows],
        ["id", "time", "lat", "lon"],
        orient="row",
    )
    pois = pl.DataFrame({"name": ["Named Clinic"], "amenity": "clinic", "lat": 50.0, "lon": 9.0})
    report = tracerisk.audit(frame, pois=pois)
    health = finding(report.inference, "near health")
    assert (health.people, health.count, health.regulars) == (3, 2, 1)
    assert "Named Clinic" not in report.to_html() + report.to_json()
    with pytest.raises(tracerisk.Refusal, match="category"):
        tracerisk.audit(frame, pois=pois.drop("amenity"))
