"""Every attack on every task, and how much the default attack's misses share with their true match."""

import logging

import numpy as np
import polars as pl
from common import arguments, header, row

import tracerisk
from tracerisk.data.geo import distance_m

PRESENT = {"twitter-foursquare": 0.31}
CLOCK_H = {"twitter-foursquare": 15}


def shared_evidence(release, background, key, clock_h):
    """Per linked person: whether any two records meet, and how near the nearest two are."""
    pairs = key.join(background, left_on="background_id", right_on="id").join(
        release, left_on="release_id", right_on="id"
    )
    metres = distance_m(*(pairs[name].to_numpy() for name in ("lat", "lon", "lat_right", "lon_right")))
    hours = np.abs((pairs["time"] - pairs["time_right"]).dt.total_seconds().to_numpy() / 3_600 + clock_h)
    pairs = pairs.with_columns(metres=metres, met=(metres <= 1_500) & (hours <= 4))
    return pairs.group_by("background_id", "release_id").agg(pl.col("metres").min(), pl.col("met").any())


def ceiling(task, files):
    release, background, key = (pl.read_csv(file, try_parse_dates=True) for file in files)
    first = tracerisk.link(*files[:2], present=PRESENT.get(task), top=1)
    people = shared_evidence(release, background, key, CLOCK_H.get(task, 0))
    people = people.join(first, on=["background_id", "release_id"], how="left").with_columns(
        right=pl.col("rank").is_not_null(), close=pl.col("met") | (pl.col("metres") <= 100)
    )
    misses = people.filter(~pl.col("right"))
    rates = (people.filter(close=close)["right"].mean() for close in (True, False))
    return (
        f"{len(misses)} of {len(people):,}",
        (~misses["close"]).sum(),
        (~misses["close"] & (misses["metres"] > 1_000)).sum(),
        f"{people['close'].mean():.3f}",
        " / ".join("" if rate is None else f"{rate:.2f}" for rate in rates),
    )


def rivals(task, files):
    entries = tracerisk.benchmark(*files, present=PRESENT.get(task), tuned=True).entries
    ours, *others = sorted(entries, key=lambda entry: (entry.attack != "multiscale", -entry.curve[0]))
    chosen = [entry for entry in others if not entry.tuned_with_key]
    tuned = {entry.attack: entry.curve[0] for entry in others if entry.tuned_with_key}
    lost = [tuned[entry.attack] - entry.curve[0] for entry in chosen if entry.attack in tuned]
    if options.every_entry:
        for entry in others:
            row("", entry.label, f"{entry.curve[0]:.3f}", *entry.resolution.values(), entry.seconds)
    return (
        f"{ours.curve[0]:.3f}",
        ", ".join(f"`{entry.attack}` {entry.curve[0]:.3f}" for entry in chosen[:3]),
        f"`{max(tuned, key=tuned.get)}` {max(tuned.values()):.3f}",
        f"{np.mean(lost):.3f}, {max(lost):.3f}",
    )


PARTS = {
    "rivals": (
        rivals,
        ("`multiscale`", "The best three rivals", "The best, tuned with the key", "Gain from tuning: mean, most"),
    ),
    "ceiling": (
        ceiling,
        ("Misses", "No place or meeting shared", "Nor within 1 km", "People who share one", "Found, with / without"),
    ),
}
parser = arguments(__doc__)
parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
parser.add_argument("--every-entry", action="store_true", help="also show each rival and its resolution")
options = parser.parse_args()
logging.disable(logging.WARNING)
for part, names in map(PARTS.get, options.only):
    header("Task", *names)
    for folder in sorted((options.data / "linkage").iterdir()):
        row(
            folder.name,
            *part(folder.name, [folder / name for name in ("release.csv.gz", "background.csv.gz", "key.csv")]),
        )
