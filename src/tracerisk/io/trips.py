"""Trip tables with one row per trip, and what else a study of their purposes reads: quotes, GTFS and names."""

from dataclasses import replace

import polars as pl

from tracerisk.errors import Refusal
from tracerisk.io.columns.choosing import column_named, listing
from tracerisk.io.columns.further import FurtherColumns, trip_columns
from tracerisk.io.columns.layout import Layout, find_layout
from tracerisk.io.columns.names import PRICE, words
from tracerisk.io.faults import USABLE, RowCounts
from tracerisk.io.formats.files import list_files
from tracerisk.io.formats.sources import as_path, blamed_on, open_table, open_tables
from tracerisk.io.formats.table import Table
from tracerisk.io.options import Readable, ReadOptions
from tracerisk.io.reader import read, seconds_of
from tracerisk.io.release import LocalRelease
from tracerisk.io.rows import standard_rows
from tracerisk.io.values.codes import Places
from tracerisk.io.values.positions import MISSING
from tracerisk.io.values.zones import utc_offsets_s
from tracerisk.messages import notice

_RAIL = r"^([012]|12|[149]\d\d)$"
"""GTFS route types that run on rails."""


def trip_table(release: LocalRelease) -> pl.DataFrame:
    """The traces' whole trips, a row each and in the file's order. They must have been read with their details.

    `trip, rider, purpose, destination, price` are null where absent, and both ends have `lat, lon, local_s`.
    """
    traces, details = release.local, release.trip_details
    assert traces.arrival is not None and details is not None
    fields = {"row": traces.row, "lat": traces.lat, "lon": traces.lon, "local_s": traces.local_s}
    rider = release.ids.gather(traces.owner) if release.summary.layout.person else None
    records = pl.DataFrame(fields).with_columns(rider=pl.lit(rider, pl.String))
    ends = records.filter(traces.arrival).select("row", end_lat="lat", end_lon="lon", end_local_s="local_s")
    trips = records.filter(~traces.arrival).join(ends, on="row").sort("row")
    if not len(trips):
        raise Refusal("No trip has both of its ends. Check the columns with tracerisk inspect.")
    if lacking := release.summary.rows_read - len(trips):
        notice(f"{lacking:,} trips lack a rider, a time or an end, and get no purpose.")
    purpose = pl.col("purpose").str.normalize("NFKC").str.strip_chars(" .")
    trips = trips.hstack(details[trips["row"]]).with_columns(
        trip=pl.col("trip").fill_null((pl.col("row") + 1).cast(pl.String)),
        price=multiplier(pl.col("price")),
        purpose=pl.when(~purpose.str.to_lowercase().is_in(MISSING)).then(purpose),
    )
    return trips.drop("row")


def read_trips(source: Readable, options: ReadOptions) -> LocalRelease:
    release = read(source, options, FurtherColumns(trip_details=True))
    if not release.summary.trips:
        with blamed_on(source):
            raise Refusal("it is no table of trips. Each row needs an origin and a destination.")
    return release


def multiplier(text: pl.Expr) -> pl.Expr:
    number = text.str.strip_chars("xX\u00d7 ").str.replace(",", ".").cast(pl.Float64, strict=False)
    return pl.when(number.is_finite()).then(number)


def _local_s(frame: pl.DataFrame, options: ReadOptions) -> pl.Series:
    zoned = bool(frame["zoned"].any())
    seconds = seconds_of(frame["us"], frame["zoned"], zoned, options.timezone)
    lat = frame["lat"].to_numpy()
    lon = frame["lon"].to_numpy()
    return pl.Series(seconds + utc_offsets_s(seconds, lat, lon, options.timezone, zoned=True) if zoned else seconds)


def read_quotes(source: Readable, options: ReadOptions) -> pl.DataFrame:
    """`lat, lon, local_s, price`."""
    own = ReadOptions(
        timezone=options.timezone,
        date_order=options.date_order,
        crs=options.crs,
        encoding=options.encoding,
        one_person=True,
        shared=True,
    )

    def find(table: Table) -> Layout:
        prices = [name for name in table.names if set(words(name)) & (PRICE | {"price"})]
        if not prices:
            raise Refusal(f"it needs the columns time, lat, lon and multiplier, and has: {listing(table)}.")
        return replace(
            find_layout(table, own, ()),
            person=None,
            kept={"price": trip_columns(table.names).get("price", prices[0])},
        )

    with blamed_on(source):
        rows = standard_rows(open_tables(source, own), own, find=find)
        RowCounts.of(rows.frame).excluded()
        frame = rows.frame.filter(reason=USABLE)
        quotes = frame.select(
            "lat", "lon", local_s=_local_s(frame, own), price=multiplier(pl.col("price"))
        ).drop_nulls()
        if 2 * len(quotes) < len(frame):
            raise Refusal("most of its multipliers are not numbers. Write them like 1.4.")
        return quotes


def read_transit(source: Readable, options: ReadOptions) -> pl.DataFrame:
    """`lat, lon, stop, line, rail`: a row per stop and line, or per stop if the feed has no timetable."""
    stops = Places.read(source, options)
    table = stops.points.hstack(stops.labels.rename(str.lower))
    if "location_type" in table:  # stations and entrances stand beside their platforms
        table = table.filter(pl.col("location_type").fill_null("0") == "0")
    path = as_path(source)
    names = {file.unpacked_name.name.lower() for file in list_files(path)[0]} if path else set()
    table = table.with_row_index("stop")
    if not {"stop_times.txt", "trips.txt", "routes.txt"} <= names:
        return table.select("lat", "lon", "stop", line=pl.lit(None, pl.String), rail=False)

    def part(member: str, *columns: str) -> pl.LazyFrame:
        found = open_table(source, ReadOptions(encoding=options.encoding, id="+".join(columns)), member)
        return found.rows.select(found.text(column_named(found, name, member)).alias(name) for name in columns)

    with blamed_on(source):
        served = part("stop_times.txt", "trip_id", "stop_id").join(
            part("trips.txt", "trip_id", "route_id"), on="trip_id"
        )
        served = served.unique(["stop_id", "route_id"]).join(
            part("routes.txt", "route_id", "route_type"), on="route_id"
        )
        table = table.join(served.collect(engine="streaming"), on="stop_id", how="left")
    return table.select(
        "lat", "lon", "stop", line="route_id", rail=pl.col("route_type").str.contains(_RAIL).fill_null(False)
    )


def read_names(source: Readable, options: ReadOptions) -> pl.DataFrame:
    """`name, category`."""
    with blamed_on(source):
        table = open_table(source, ReadOptions(encoding=options.encoding, id="name+category"))
        columns = {
            role: table.text(column_named(table, role, "a table with name and category; this has"))
            for role in ("name", "category")
        }
        return table.rows.select(**columns).drop_nulls().collect()
