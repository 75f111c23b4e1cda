"""Which of the places that bear a name is meant."""

import numpy as np
import polars as pl

from tracerisk.data.geo import distance_m
from tracerisk.text.gazetteer import ALTERNATE, Gazetteer

KIND_BONUS = {"country": 1.0, "area": 1.0, "region": -0.45, "venue": 4.0}
"""In powers of ten of population. A region loses to the big town that it is named after."""
ALTERNATE_PENALTY = 1.2
"""In powers of ten of population. Most alternate names are old or foreign."""
SUPPORT = {("post", "region"): 2.5, ("post", "country"): 0.8, ("account", "region"): 1.5, ("account", "country"): 0.7}
"""For a place in the same region or country as another name of the same post or account."""
NEAR_RELEASE_BONUS, NEAR_RELEASE_M = 2.5, 150_000
"""A village in the release's region beats a town of the same name elsewhere."""
MOST_BRANCHES = 25
"""With more, each record would weigh next to nothing."""
SAME_SITE_M = 300
"""Entries this close are entrances of one place."""


def readings_of(mentions: pl.DataFrame, gazetteer: Gazetteer, release: pl.DataFrame | None) -> pl.DataFrame:
    """The best place for each `mention` of `post, account, state`.

    `release` is `lat, lon` of the areas in which the release's people are.
    """
    readings = gazetteer.readings.filter(pl.col("state").is_in(mentions["state"].implode()))
    readings = readings.hstack(gazetteer.places[readings["row"]])
    near = np.zeros(len(readings), bool)
    for lat, lon in release.iter_rows() if release is not None else ():
        near |= distance_m(readings["lat"].to_numpy(), readings["lon"].to_numpy(), lat, lon) < NEAR_RELEASE_M
    prior = pl.col("population").clip(1_000).log10() + pl.col("kind").replace_strict(KIND_BONUS, default=0.0)
    prior = prior - ALTERNATE_PENALTY * (pl.col("rank") == ALTERNATE) + NEAR_RELEASE_BONUS * pl.Series(near)
    readings = readings.with_columns(score=prior)
    # Branches are all alike, so one stands for the chain while names are weighed against each other.
    branches = readings.filter(kind="venue")
    readings = pl.concat(
        [readings.filter(pl.col("kind") != "venue"), branches.sort("score", "row").unique("state", keep="last")]
    )
    options = mentions.select("mention", "post", "account", "state").join(readings, on="state")
    favourites = _best(options)
    for (scope, level), bonus in SUPPORT.items():
        votes = (
            favourites.drop_nulls(level)
            .group_by(scope, level)
            .agg(names=pl.col("state").n_unique(), voter=pl.col("state").first())
        )
        supported = ((pl.col("names") > 1) | (pl.col("voter") != pl.col("state"))).fill_null(False)
        options = (
            options.join(votes, on=[scope, level], how="left")
            .with_columns(pl.col("score") + bonus * supported)
            .drop("names", "voter")
        )
    return _best(options).select("mention", "post", "state", "place", "kind", "lat", "lon", "precision_m")


def _best(options: pl.DataFrame) -> pl.DataFrame:
    return options.sort("mention", "score", "row", descending=[False, True, False]).unique(
        "mention", keep="first", maintain_order=True
    )


def with_branches(chosen: pl.DataFrame, gazetteer: Gazetteer, *, expand: bool) -> pl.DataFrame:
    """A chain's mention becomes one record per branch, sharing a `weight` of 1, or one vague record among them all."""
    readings = gazetteer.readings.filter(pl.col("state").is_in(chosen.filter(kind="venue")["state"].implode()))
    branches = (
        readings.hstack(gazetteer.places[readings["row"]])
        .filter(kind="venue")
        .unique(["state", "lat", "lon"])
        .sort("row")
    )
    middle = branches.select(pl.col("lat", "lon").quantile(0.5).over("state"))
    apart_m = distance_m(*(table[axis].to_numpy() for table in (branches, middle) for axis in ("lat", "lon")))
    chains = branches.with_columns(apart_m=apart_m).filter(pl.col("apart_m").max().over("state") > SAME_SITE_M)
    listed = (pl.len().over("state") <= MOST_BRANCHES) & expand
    vague = (
        chains.filter(~listed)
        .group_by("state")
        .agg(
            pl.col("lat", "lon").sort_by("apart_m").first(),
            precision_m=pl.col("apart_m").quantile(0.9, "higher"),
            weight=1.0,
        )
    )
    separate = chains.filter(listed).select("state", "lat", "lon", "precision_m", weight=1 / pl.len().over("state"))
    in_chain = (pl.col("kind") == "venue") & pl.col("state").is_in(chains["state"].implode())
    spread = chosen.filter(in_chain).drop("lat", "lon", "precision_m").join(pl.concat([vague, separate]), on="state")
    return pl.concat([chosen.filter(~in_chain).with_columns(weight=1.0), spread], how="diagonal").sort(
        "mention", "lat", "lon"
    )
