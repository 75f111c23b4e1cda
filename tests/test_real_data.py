"""Checks on real data, which run only where that data is present."""

import runpy
from types import SimpleNamespace

import polars as pl
import pytest
from helpers import assessed, run, subject_of

import tracerisk
from tracerisk.compute.stats import calibration_error
from tracerisk.protection.recipe import Recipe


@pytest.mark.parametrize(
    ("task", "least"), [("foursquare-later", 0.693), ("gowalla-same-period", 0.757), ("gowalla-noisy", 0.979)]
)
def test_linkage_stays_strong_and_calibrated(shared, task, least):
    folder = shared / "data" / "linkage" / task
    links = tracerisk.link(folder / "release.csv.gz", folder / "background.csv.gz", top=1)
    first = links.join(pl.read_csv(folder / "key.csv"), on="background_id", suffix="_true")
    right = (first["release_id"] == first["release_id_true"]).to_numpy()
    assert right.mean() >= least
    assert calibration_error(first["probability"].to_numpy(), right) <= 0.05


def test_pois_finds_a_resolution_that_suits_noisy_copies(shared):
    files = [
        shared / "data/linkage/foursquare-noisy" / name for name in ("release.csv.gz", "background.csv.gz", "key.csv")
    ]
    assert tracerisk.benchmark(*files, attacks="pois").entries[0].curve[0] >= 0.5


def test_a_published_file_reads_without_options(shared):
    found = tracerisk.inspect(shared / "data" / "checkins" / "gowalla-cambridge.csv")
    assert (found.rows_used, found.people, found.columns["person"]) == (1_871, 191, "User_ID")


@pytest.mark.parametrize("folder", ["input-cases", "input-cases/published"])
def test_every_input_case_holds(shared, folder, monkeypatch):
    """The cases' own checker, with the command run in this process to spare its start-up."""

    def in_process(command, cwd, **_):
        monkeypatch.chdir(cwd)
        result = run(*command[1:])
        return SimpleNamespace(returncode=result.exit_code, stdout=result.stdout, stderr=result.stderr)

    check = runpy.run_path(shared / "tools" / "check_inputs.py")["main"]
    check.__globals__["subprocess"] = SimpleNamespace(run=in_process)
    assert not check(shared / folder)


@pytest.mark.parametrize(
    ("attack", "peer", "settings"),
    [
        ("location", "location_risk", {}),
        ("sequence", "location_sequence_risk", {}),
        ("location-time", "location_time_risk", {}),
        ("unique-location", "unique_location_risk", {}),
        ("frequency", "location_frequency_risk", {}),
        ("probability", "location_probability_risk", {"tolerance": 0.37}),
        ("proportion", "location_proportion_risk", {"tolerance": 0.37}),
    ],
)
def test_singling_out_equals_fastmob(shared, attack, peer, settings):
    privacy = pytest.importorskip("fastmob.privacy")
    frame = pl.read_csv(shared / "data" / "checkins" / "gowalla-nyc.csv.gz", try_parse_dates=True)
    frame = frame.select(uid="id", datetime="time", lat="lat", lng="lon").group_by("uid", maintain_order=True).head(8)
    frame = frame.head(5_000).unique(["uid", "datetime"], keep="first")  # fastmob orders equal times by row
    for points, resolution in ((2, 12), (3, 8)):
        theirs = getattr(privacy, peer)(frame, points, h3_resolution=resolution, **settings)
        ours = tracerisk.unique(frame, attack, points, f"h3:{resolution}", **settings).sort(pl.col("id").cast(int))
        assert ours["risk"].to_list() == pytest.approx(theirs["risk"].to_list())


def test_coarse_cells_and_weeks_do_not_fool_the_attackers(shared):
    raw = pl.read_csv(shared / "data" / "checkins" / "foursquare-nyc.csv.gz").filter(pl.col("id") <= 200)
    found = assessed(subject_of(raw, Recipe("1km", "1w")), "same-period")
    assert found.rate > 0.6
    assert found.by_attack[0].rate > 0.6  # the default attack by itself
