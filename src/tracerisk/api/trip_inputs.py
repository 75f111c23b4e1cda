"""The labels and the context of a study of trip purposes."""

import polars as pl

from tracerisk.inference.purposes.features import TripContext
from tracerisk.io.options import Readable, ReadOptions
from tracerisk.io.places import read_pois
from tracerisk.io.trips import read_names, read_quotes, read_transit
from tracerisk.text.purposes import purposes_of


def trip_sources(
    pois: Readable | None, transit: Readable | None, prices: Readable | None, options: ReadOptions
) -> TripContext:
    readers = ((read_pois, pois), (read_transit, transit), (read_quotes, prices))
    return TripContext(*(None if source is None else reader(source, options) for reader, source in readers))


def labelled(
    trips: pl.DataFrame, names: Readable | None, text_model: str | None, options: ReadOptions, seed: int
) -> tuple[pl.DataFrame, bool]:
    """The trips with purposes, and whether those had to come from their destination text."""
    if trips["purpose"].count() or not trips["destination"].count():
        return trips, False
    examples = None if names is None else read_names(names, options)
    return trips.with_columns(purpose=purposes_of(trips["destination"], examples, text_model, seed)), True
