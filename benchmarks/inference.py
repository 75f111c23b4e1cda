"""Homes and workplaces against the simulator's truth, and unicity extrapolated from a tenth of each data set."""

import numpy as np
import polars as pl
from common import arguments, header, row

from tracerisk.assessment.singling_out import BINS, CELLS
from tracerisk.compute.draws import Draws
from tracerisk.data.geo import distance_m
from tracerisk.data.grids import Cell, TimeBin
from tracerisk.data.shards import Shards
from tracerisk.data.stays import to_visits
from tracerisk.inference.anchors import find_anchors
from tracerisk.io.reader import read
from tracerisk.simulate import City, simulate_checkins, simulate_tracks
from tracerisk.uniqueness.crowd import extrapolate
from tracerisk.uniqueness.unicity import KnownPoints, matching_people


def anchors(name, city, frame):
    data = read(frame)
    truth = pl.DataFrame({"id": data.ids}).join(city.residents(), on="id", maintain_order="left")
    found, cells = find_anchors(to_visits(data.local)), []
    for kind in ("home", "work"):
        metres = distance_m(
            *(getattr(found, f"{kind}_{axis}") for axis in ("lat", "lon")), *truth.select(f"^{kind}_.*$").to_numpy().T
        )
        cells += [np.mean(metres >= 0), np.sum(metres <= 200) / max(np.sum(metres >= 0), 1)]
        if kind == "home":
            cells.append(np.mean(metres[truth["night_worker"]] <= 200))
    row(name, *(f"{cell:.1%}" for cell in cells))


def others(traces):
    """One row per cell, time bin and number of points."""
    release = Shards.of(traces)
    draw = KnownPoints.of(release.sample(2_000, Draws(1))[0], 5, Draws(2))
    matches = matching_people(release, draw, [*map(Cell.parse, CELLS)], [*map(TimeBin.parse, BINS)])
    return np.moveaxis(matches, 2, -1).reshape(-1, draw.records.people) - 1


def backtest(name, source):
    traces, rng, errors, covered, plain = read(source).local, np.random.default_rng(0), [], [], []
    measured = np.mean(others(traces) == 0, axis=1)
    for seed in range(5):
        tenth, _ = Shards.of(traces).sample(traces.people // 10, Draws(100 + seed))
        sampled = others(tenth)
        estimate, low, high = np.array([extrapolate(one, tenth.people, traces.people, rng) for one in sampled]).T
        errors.append(np.abs(estimate - measured))
        covered.append((low - 1e-3 <= measured) & (measured <= high + 1e-3))
        plain.append(np.abs(np.mean(sampled == 0, axis=1) - measured))
    row(name, f"{np.mean(errors):.3f}", f"{np.max(errors):.2f}", f"{np.mean(covered):.0%}", f"{np.mean(plain):.3f}")


data = arguments(__doc__).parse_args().data
city = City.build(1_000, seed=11, centre=(35.68, 139.70), utc_offset_h=9)
header(
    "Simulated, in UTC",
    "Home found",
    "of those right",
    "Night workers' homes right",
    "Workplace found",
    "of those right",
)
anchors("Fix every 5 min, 20 m noise, 7 days", city, simulate_tracks(city))
anchors("Fix every minute, 60 m noise, 3 days", city, simulate_tracks(city, 3, 60, 60))
anchors("Fix every hour, 20 m noise, 14 days", city, simulate_tracks(city, 14, 3_600))
anchors("Check-ins, 100 each", city, simulate_checkins(city, 100))
print()
header(
    "Predicted from a tenth", "Mean error", "Largest error", "Within the range", "Mean error of the tenth's own figure"
)
for path in sorted((data / "checkins").glob("*-nyc.csv.gz")):
    backtest(path.name.split(".")[0], path)
backtest("20,000 simulated", simulate_checkins(City.build(20_000, seed=12)))
