"""Posts become records: find names, keep those that mean places, and choose which place each means."""

import numpy as np
import polars as pl

from tracerisk.compute.draws import Draws
from tracerisk.compute.index import factorize
from tracerisk.data.shards import Shards
from tracerisk.messages import progress
from tracerisk.text.disambiguation import readings_of, with_branches
from tracerisk.text.entities import entities, widened, with_entities
from tracerisk.text.gazetteer import Gazetteer, world_gazetteer
from tracerisk.text.mentions import accepted, occurrences

POSTS_PER_BATCH = 500_000
"""Bounds the memory."""
RECORD_FIELDS = ("id", "time", "lat", "lon", "mention", "place", "precision_m", "weight")


def geoparse_posts(
    posts: pl.DataFrame, own_places: pl.DataFrame | None, model: str | None, release: Shards | None = None
) -> pl.DataFrame:
    """`id, time, text, lat, lon` become `RECORD_FIELDS`, in the posts' order. A geotag wins over the text.

    With a `release`, its region is preferred, and a chain gives a record for each branch.
    """
    posts = posts.with_row_index("post").with_columns(pl.col("post").cast(pl.Int32))
    tagged = posts.drop_nulls("lat").with_columns(
        mention=pl.lit(None, pl.String), place=pl.lit("geotag"), precision_m=0.0, weight=1.0
    )
    untagged = posts.filter(pl.col("lat").is_null()).drop("lat", "lon").drop_nulls("text")
    parts = [tagged]
    if len(untagged):
        gazetteer = world_gazetteer() if own_places is None else world_gazetteer().with_places(own_places)
        progress(f"Finding places in {len(untagged):,} posts")
        mentions = pl.concat(_mentions(batch, gazetteer, model) for batch in untagged.iter_slices(POSTS_PER_BATCH))
        mentions = mentions.with_row_index("mention").with_columns(account=pl.col("id").rank("dense"))
        chosen = readings_of(mentions, gazetteer, None if release is None else _busy_areas(release))
        records = with_branches(chosen, gazetteer, expand=release is not None)
        parts.append(records.drop("mention").hstack(mentions.select("id", "time", mention="words")[records["mention"]]))
    return (
        pl.concat(part.select("post", *RECORD_FIELDS) for part in parts).sort("post", maintain_order=True).drop("post")
    )


def _mentions(posts: pl.DataFrame, gazetteer: Gazetteer, model: str | None) -> pl.DataFrame:
    texts = posts["text"].str.normalize("NFC")
    found = occurrences(texts, gazetteer).with_columns(entity=pl.lit("unasked"))
    found = (
        widened(accepted(with_entities(found, entities(texts, model)), with_model=True))
        if model
        else accepted(found, with_model=False)
    )
    mentions = found.select("start", "stop", "state").hstack(posts.with_columns(text=texts)[found["post"]])
    start, stop, text = pl.col("start"), pl.col("stop"), pl.col("text")
    words = text.str.slice(start, stop - start)
    dotted = words.str.contains(r"^(\w\.)+\w$") & (text.str.slice(stop, 1) == ".")  # U.S. keeps its last dot
    mentions = mentions.select("post", "id", "time", "state", words=pl.when(dotted).then(words + ".").otherwise(words))
    return mentions.unique(["post", "state"], keep="first", maintain_order=True)


def _busy_areas(release: Shards) -> pl.DataFrame:
    """The one-degree squares that each hold a fiftieth of the records or more."""
    people, _ = release.sample(5_000, Draws(0))
    step = 1 + people.records // 200_000
    lat = people.lat[::step]
    lon = people.lon[::step]
    square, first = factorize(np.floor(lat), np.floor(lon))
    busy = first[np.bincount(square) >= len(square) / 50]
    return pl.DataFrame({"lat": lat[busy], "lon": lon[busy]})
