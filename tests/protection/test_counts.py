"""Private counts. OpenDP's noise takes no seed, so each bound states how rarely it fails by chance."""

import numpy as np
import polars as pl
import pytest
from helpers import after_monday, regulars
from opendp import measurements

import tracerisk
from tracerisk.protection.aggregates import DELTA, thresholded


def at_one_place(people, each, lat=48.0):
    n = np.arange(people * each)
    return pl.DataFrame(
        {"user": f"{lat} " + pl.Series(n // each).cast(str), "time": after_monday(n), "lat": lat, "lon": 11.0}
    )


def test_a_person_counts_once_and_no_lone_cell_is_listed():
    counts = tracerisk.protect(pl.concat([at_one_place(2_000, 3), at_one_place(1, 5_000, lat=10.0)]), aggregate=True)
    assert counts["kind"].to_list() == ["flow", "visit"]
    assert (counts["lat"] > 47).all()
    # The noise has scale 10, so this fails about once in 200 million runs.
    assert (counts["people"] - 2_000).abs().max() < 200


@pytest.mark.parametrize("whole", [True, False])
def test_one_person_under_many_ids_is_not_listed(whole):
    home = at_one_place(1, 3).drop("user").join(pl.DataFrame({"user": np.arange(2_000).astype(str)}), how="cross")
    raw = home if whole else pl.concat([home, regulars(2_000, 1)], how="diagonal")
    with pytest.raises(tracerisk.Refusal, match="enough people"):
        tracerisk.protect(raw, aggregate=True, grid="200m")


def test_lone_cells_are_released_no_more_often_than_delta_allows():
    # The rate is 0.0018, and 0.013 with OpenDP's own threshold. The bound is 14 standard deviations above the first.
    released = thresholded(dict.fromkeys(range(30_000), 1), most=1, epsilon=2.0, delta=0.006)
    assert len(released) / 30_000 < 0.006


@pytest.mark.parametrize(("most", "epsilon"), [(1, 2.0), (1, 10.0), (5, 0.5), (5, 10.0), (10_000, 0.0005)])
def test_the_threshold_in_use_meets_the_guarantee(most, epsilon, monkeypatch):
    used, make = [], measurements.make_laplace_threshold
    monkeypatch.setattr(
        "opendp.prelude.m.make_laplace_threshold", lambda *space, **own: used.append(own) or make(*space, **own)
    )
    thresholded({}, most, epsilon)
    scale, threshold = used[-1]["scale"], used[-1]["threshold"]
    # Discrete Laplace noise reaches k or more with this chance. A count of one is released from `threshold` on.
    one_cell = np.exp(-(threshold - 1) / scale) / (1 + np.exp(-1 / scale))
    assert most / scale <= epsilon
    assert -np.expm1(most * np.log1p(-one_cell)) <= DELTA / 2
