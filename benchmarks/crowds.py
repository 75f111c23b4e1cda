"""Simulated releases of any size and of awkward shapes, all in one city."""

import numpy as np
import polars as pl
from scipy.spatial import KDTree

from tracerisk.simulate import City, simulate_checkins, simulate_tracks

SEED = 41


def crowd(people, records_each=100):
    return simulate_checkins(City.build(people, SEED), records_each)


def held_out(frame, people, count=10):
    """A release, and a background of up to `count` records that were moved out of it for the first `people`."""
    asked = pl.col("id").is_in([f"p{n}" for n in range(people)])
    theirs = frame.filter(asked)
    moved = pl.int_range(pl.len()).shuffle(seed=0).over("id") < pl.min_horizontal(count, pl.len().over("id") - 1)
    return pl.concat([frame.filter(~asked), theirs.filter(~moved)]), theirs.filter(moved)


def station(people):
    """A third of all records are at one spot."""
    there = pl.int_range(pl.len()) % 3 == 0
    return crowd(people).with_columns(
        pl.when(there).then(centre).otherwise(axis).alias(axis) for axis, centre in (("lat", 52.52), ("lon", 13.4))
    )


def tracker(people):
    """One person has a million fixes."""
    track = simulate_tracks(City.build(1, SEED), days=174, fix_s=15)
    return pl.concat([crowd(people), track.with_columns(id=pl.lit("tracker"))])


def tracks(people):
    """As many records as a crowd of that size, at 1 Hz for two days."""
    return simulate_tracks(City.build(people * 100 // 172_800, SEED), days=2, fix_s=1)


def towers(people):
    """Every record is at the nearest of 300 masts."""
    frame = crowd(people)
    points = frame.select("lat", "lon").to_numpy()
    masts = np.unique(points[:: len(points) // 300], axis=0)
    nearest = masts[KDTree(masts * [1, 0.6]).query(points * [1, 0.6], workers=-1)[1]]
    return frame.with_columns(lat=nearest[:, 0], lon=nearest[:, 1])


def pairs(people):
    """Ten times the people, with two records each."""
    return crowd(10 * people, 12).filter(pl.int_range(pl.len()).over("id") < 2)


SHAPES = {
    "A third of records at one station": station,
    "One person with a million fixes": tracker,
    "1 Hz tracks": tracks,
    "300 cell towers": towers,
    "A million people with two records": pairs,
}
