"""`tracerisk geoparse`, and `tracerisk download`, which fetches a language model for it."""

from pathlib import Path
from typing import Unpack

import polars as pl

from tracerisk.api.inputs import PostReading
from tracerisk.io.formats.sources import blamed_on, open_tables, options_for
from tracerisk.io.options import Readable, Reading, Target
from tracerisk.io.output.tables import tables_at, write_table
from tracerisk.io.output.targets import check_writable
from tracerisk.io.posts import announce_posts, id_column_of, posts_of
from tracerisk.io.saved_layout import read_options
from tracerisk.messages import progress
from tracerisk.text.models import download_model


def geoparse(
    posts: Readable,
    *,
    gazetteer: Readable | None = None,
    ner_model: str | None = None,
    seed: int = 0,
    out: Target | None = None,
    **reading: Unpack[Reading],
) -> pl.DataFrame:
    """Turn posts (`id, time, text`) into `id, time, lat, lon, mention, place, precision_m`, offline.

    `gazetteer` adds a GeoNames dump or a table of `name, lat, lon`. `ner_model` is a named-entity model's folder, or
    the name of one that `download` has fetched. Nothing is random, so `seed` has no effect.
    """
    options = options_for(posts, read_options(**reading))
    check_writable(tables_at(out), (posts, gazetteer, *options.inputs))
    progress("Reading")
    with blamed_on(posts):
        tables = open_tables(posts, options)
        table = posts_of(tables, options)
    announce_posts(posts, tables, options)
    records = PostReading(gazetteer, ner_model).records(table, options).drop("weight")
    records = records.with_columns(pl.col("lat", "lon").round(6), pl.col("precision_m").round().cast(pl.Int64))
    if out:
        write_table(records, out)
    return id_column_of(posts, tables, options).restore(records, "id")


def download(model: str) -> Path:
    """Fetch a language model from the Hugging Face Hub, and give its folder. Nothing else uses the network."""
    return download_model(model)
