"""Ohka's protocol on foursquare-nyc: 53 location histories are linked to simulated accounts of their owners.

A history is 90 days of one person's check-ins. An account mentions about a fifth of its owner's places: 40% of
mentions are on the spot (off by 500 m and 30 min), 30% are of a visit on another day, and 30% of someone else's
place. The first 1,053 accounts belong to real people; simulated people fill the larger crowds.
"""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl
from common import arguments, header, row

from tracerisk.data.geo import displace
from tracerisk.data.grids import square_centres
from tracerisk.data.shards import Shards
from tracerisk.data.traces import DAY_S
from tracerisk.io.reader import read
from tracerisk.linkage.attack import Assumptions, Hints, Resolution
from tracerisk.linkage.dual.attack import fused
from tracerisk.linkage.dual.frequency import COARSE
from tracerisk.linkage.metrics import Ranks
from tracerisk.linkage.registry import make_attack
from tracerisk.linkage.shortlist import Wanted
from tracerisk.simulate import City, simulate_checkins

OWNERS, DAYS = 53, 90
DETAILED = 1_053
"""The crowd for the studies of the shortlist and of coarse data."""
PAPERS_CELL = Resolution("1km")
ROWS = {"1": [0], "2": [1], "3": [0, 1], "4": [2], "5": [0, 1, 2]}
SIDES = {"A": [0], "L": [1], "D": [0, 1]}
PAPER_ROWS = {
    "A": (0.325, 0.260, 0.317, 0.460, 0.634),
    "L": (0.340, 0.381, 0.438, 0.325, 0.555),
    "D": (0.442, 0.426, 0.540, 0.457, 0.751),
}


def mentions(frame, rng):
    frame = frame.filter(rng.random(len(frame)) < 0.2)
    kind, size = rng.random(len(frame)), len(frame)
    source = np.where(kind > 0.7, rng.integers(size, size=size), np.arange(size))
    lat, lon = (frame[axis].to_numpy()[source] for axis in ("lat", "lon"))
    lat, lon = displace(lat, lon, rng.rayleigh(500, size), rng.random(size) * 2 * np.pi)
    delay_s = rng.exponential(np.where(kind < 0.4, 1_800, 7 * DAY_S))
    return frame.with_columns(pl.col("time") + pl.duration(seconds=pl.Series(delay_s.astype(int))), lat=lat, lon=lon)


def crowds(data, sizes):
    """The histories, and for each size the accounts and each history's true account."""
    rng = np.random.default_rng(0)
    real = pl.read_csv(data / "checkins" / "foursquare-nyc.csv.gz", try_parse_dates=True, schema_overrides={"id": str})
    start = real["time"].min()
    real = real.filter(pl.col("time") < start + timedelta(days=DAYS))
    busy = real.group_by("id").len().filter(pl.col("len") >= DAYS)["id"].sort()
    owners = busy.sample(OWNERS, seed=0)
    city = City.build(max(sizes) + 2_000, centre=(40.75, -73.98), utc_offset_h=-4)
    made = simulate_checkins(city, 100, DAYS).with_columns(pl.col("time").cast(real["time"].dtype))
    weeks = round((made["time"].min() - start) / timedelta(weeks=1))
    accounts = mentions(pl.concat([real, made.with_columns(pl.col("time") - timedelta(weeks=weeks))]), rng)
    order = pl.concat([owners, accounts["id"]]).unique(maintain_order=True)
    histories = read(real.filter(pl.col("id").is_in(owners.implode())))
    for size in sizes:
        crowd = read(accounts.filter(pl.col("id").is_in(order.head(size).implode())))
        yield Shards.of(crowd.local), histories.local, np.array([crowd.ids.index_of(who) for who in histories.ids])


def rates(found, truth, release):
    ranks = Ranks.of(found, truth, release.people)
    return f"{ranks.within(1).mean():.3f}", f"{ranks.within(100).mean():.3f}"


def attack(name, release, histories, alone=False):
    """A lone history is what the attack is fitted with; each one is then ranked by itself."""
    attacker = make_attack(name)
    attacker.fit(release, histories.select(np.arange(1)) if alone else histories, Hints())
    return attacker.link(release, histories, Assumptions(top=100, joint=not alone))


def six_scores(release, histories, top):
    dual = make_attack("dual", resolution=PAPERS_CELL)
    dual.fit(release, histories, Hints())
    _, found = dual.shortlist(release, dual.describe(histories), Wanted(top))
    return found, dual.six_scores(release, histories, found)


def degraded(histories, days):
    """Each history's first days, to 5 km² and one day."""
    short = histories.keep(histories.time_s < histories.spread(histories.time_s[histories.offsets[:-1]]) + days * DAY_S)
    lat, lon = square_centres(*COARSE.keys(short.lat, short.lon), COARSE.metres)
    return replace(short, lat=lat, lon=lon, time_s=(short.local_s // DAY_S + 0.5) * DAY_S - short.utc_offset_s)


parser = arguments(__doc__)
parser.add_argument("--sizes", type=int, nargs="+", default=[53, 1_053, 10_053, 100_053])
options = parser.parse_args()
tasks = list(crowds(options.data, options.sizes))

release, histories, truth = tasks[0]
found, scores = six_scores(release, histories, release.people)
header(f"First of {release.people} (paper)", "1 small-fine", "2 large-coarse", "3 both", "4 time-aware", "5 all")
for side, sides in SIDES.items():
    first = [
        rates(fused(found, scores[sides][:, models].reshape(-1, *found.score.shape)), truth, release)[0]
        for models in ROWS.values()
    ]
    row(side, *(f"{ours} ({paper:.3f})" for ours, paper in zip(first, PAPER_ROWS[side], strict=True)))

print()
header("Histories", "Accounts", "`dual` first", "top 100", "`multiscale` first", "top 100")
for alone in (False, True):
    for release, histories, truth in tasks:
        cells = []
        for name in ("dual", "multiscale"):
            cells += rates(attack(name, release, histories, alone), truth, release)
        row(1 if alone else OWNERS, f"{release.people:,}", *cells)

print()
header("Accounts", "`dual`, everyone's models: first", "top 100", "Shortlist of 200: first", "top 100")
for release, histories, truth in [task for task in tasks if task[0].people == DETAILED]:
    both = (six_scores(release, histories, top) for top in (release.people, 200))
    row(
        f"{release.people:,}",
        *(
            rate
            for found, scores in both
            for rate in rates(fused(found, scores.reshape(6, *found.score.shape)), truth, release)
        ),
    )

print()
header(
    "Days, at 5 km² and one day", "Accounts", "`dual` large-coarse first", "top 100", "`multiscale` first", "top 100"
)
for days in (90, 30, 7, 1):
    for release, histories, truth in [task for task in tasks if task[0].people == DETAILED]:
        short = degraded(histories, days)
        found, scores = six_scores(release, short, min(release.people, 200))
        ours = attack("multiscale", release, short)
        row(
            days,
            f"{release.people:,}",
            *rates(fused(found, scores[:, 1]), truth, release),
            *rates(ours, truth, release),
        )
