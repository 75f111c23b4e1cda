"""Protect real data, audit it, and attack the same file with a few lines that share nothing with the audit."""

import json
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from common import arguments, header, row, run_command

from tracerisk.data.geo import METRES_PER_DEGREE, distance_m
from tracerisk.data.stays import to_visits
from tracerisk.inference.anchors import find_anchors
from tracerisk.io.reader import read

ASKED, KNOWN, HOLE_M = 500, 4, 500
BIKES = ("--grid 1km --time 1h --min-crowd 5", "--noise 300m --time 1h")
TRACKS = ("--hide-anchors 250m", "--rotate 1d", "--noise 1km")


def records_of(traces, ids):
    """In local time, with places also in metres."""
    east = traces.lon * METRES_PER_DEGREE * np.cos(np.radians(np.median(traces.lat).round()))
    columns = {
        "t": traces.local_s,
        "lat": traces.lat,
        "lon": traces.lon,
        "x": east,
        "y": traces.lat * METRES_PER_DEGREE,
    }
    return pl.DataFrame({"id": ids.gather(traces.owner), **columns})


def nearest_copies(visits, released, owner, bin_s):
    """The share found by ranking ids on how near they were to each known visit, in its time bin."""
    people = visits.filter(pl.col("id").is_in(owner["old_id"].implode()))["id"].unique().sort().shuffle(0).head(ASKED)
    known = visits.filter(pl.col("id").is_in(people.implode())).sample(fraction=1, shuffle=True, seed=0)
    known = known.group_by("id", maintain_order=True).head(KNOWN).with_row_index("visit")
    pairs = known.with_columns(pl.col("t") // bin_s).join(released.with_columns(pl.col("t") // bin_s), on="t")
    metres = ((pl.col("x") - pl.col("x_right")) ** 2 + (pl.col("y") - pl.col("y_right")) ** 2).sqrt()
    near = pairs.group_by("id", "id_right", "visit").agg(score=(-metres.min() / 700).exp())
    best = near.group_by("id", "id_right").agg(pl.col("score").sum())
    best = best.filter(pl.col("score") == pl.col("score").max().over("id")).join(
        owner, left_on="id_right", right_on="new_id"
    )
    return best.group_by("id").agg(right=(pl.col("id") == pl.col("old_id")).mean())["right"].sum() / len(people)


def plain_homes(released):
    """Per id, four guesses: the first fix, the median, the median at night, and the square seen on the most days."""
    by_id, place = released.group_by("id"), pl.col("lat", "lon")
    yield by_id.agg(place.first())
    yield by_id.agg(place.median())
    yield released.filter((pl.col("t") / 3_600 + 3) % 24 < 10).group_by("id").agg(place.median())
    squares = released.group_by("id", pl.col("x", "y") // 200).agg(
        place.mean(), days=(pl.col("t") // 86_400).n_unique()
    )
    yield squares.sort("days", "lat").group_by("id").agg(place.last())


def circle_homes(released):
    """Per id: the centre of the empty circle with the most ends of recordings on it, from a grid of 25 m."""
    from scipy.spatial import KDTree

    guesses = []
    for (who,), own in released.group_by("id"):
        points, breaks = own.select("x", "y").to_numpy(), np.flatnonzero(np.diff(own["t"]) > 1_800)
        ends = points[np.concatenate([breaks, breaks + 1, [0, -1]])]
        tree = KDTree(ends)
        busiest = ends[tree.query_ball_point(ends, 2 * HOLE_M, return_length=True).argmax()]
        grid = busiest + np.mgrid[-1_500:1_501:25, -1_500:1_501:25].reshape(2, -1).T
        grid = grid[KDTree(points[::3], balanced_tree=False).query(grid)[0] > HOLE_M - 30]
        if len(grid):
            x, y = grid[tree.query_ball_point(grid, HOLE_M + 60, return_length=True).argmax()]
            guesses.append((who, y / METRES_PER_DEGREE, x * own["lon"][0] / own["x"][0]))
    return pl.DataFrame(guesses, ["id", "lat", "lon"], orient="row")


def share_located(guesses, owner, homes):
    both = guesses.join(owner, left_on="id", right_on="new_id").join(homes, on="old_id")
    metres = distance_m(*(both[name].to_numpy() for name in ("lat", "lon", "home_lat", "home_lon")))
    return both.filter(metres <= 200)["old_id"].n_unique() / len(homes)


def compare(name, file, recipes, folder):
    raw = read(file)
    visits = to_visits(raw.local)
    home_lat, home_lon = find_anchors(visits).home
    homes = pl.DataFrame({"old_id": raw.ids, "home_lat": home_lat, "home_lon": home_lon}).drop_nans()
    out, ids = folder / "p.parquet", folder / "ids.parquet"
    for recipe in recipes:
        run_command("protect", file, *recipe.split(), "--id-map", ids, "--out", out)
        files = ("--original", file, "--recipe", folder / "p.recipe.json", "--id-map", ids)
        _, memory = run_command("audit", out, *files, "--out", folder)
        report = json.loads((folder / "report.json").read_text())
        rates = {finding["name"]: finding.get("rate") for finding in report["linkage"] + report["inference"]}
        release, owner = read(out), pl.read_parquet(ids)
        released = records_of(release.local, release.ids)
        bin_s = 86_400 if "--time 1d" in recipe else 3_600 if "--time 1h" in recipe else 1
        found = nearest_copies(records_of(visits, raw.ids), released, owner, bin_s)
        guesses = [*plain_homes(released), *([circle_homes(released)] if "hide" in recipe else [])]
        located = max(share_located(own, owner, homes) for own in guesses)
        shares = (f"{share:.2f}" for share in (rates["exact"], found, rates["home"], located, rates["earlier-release"]))
        row(name, f"`{recipe}`", *shares, f"{memory:.1f}")


parser = arguments(__doc__)
parser.add_argument("--geolife", type=Path, help="GeoLife's Data folder, or a table made of it")
options = parser.parse_args()
header("Data", "Recipe", "`exact`", "Plain attack", "`home`", "Plain attack", "`earlier-release`", "Peak memory, GB")
with tempfile.TemporaryDirectory() as scratch:
    compare("bikes", options.data / "trips" / "guadalajara-bikes.csv.gz", BIKES, Path(scratch))
    if options.geolife:
        compare("GeoLife", options.geolife, TRACKS, Path(scratch))
