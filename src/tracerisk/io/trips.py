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
from tracerisk.io.formats.table import MISSING, Table
from tracerisk.io.options import Readable, ReadOptions
from tracerisk.io.places import Places
from tracerisk.io.reader import announced, read
from tracerisk.io.records import seconds_of
from tracerisk.io.release import LocalRelease
from tracerisk.io.rows import standard_rows
from tracerisk.io.values.zones import utc_offsets_s
from tracerisk.messages import notice

_RAIL = r"^([01257]|12|[134569]\d\d|14\d\d)$"
_BUS = r"^(3|11|[278]\d\d)$"
"""GTFS route types, basic and extended. Ferries, lifts and taxis are neither."""


def trip_table(release: LocalRelease) -> pl.DataFrame:
    """The traces' whole trips, a row each and in the file's order. They must have been read with their details.

    `trip, rider, purpose, destination, price` are null where absent, and both ends have `lat, lon, local_s`.
    """
    traces, details = release.local, release.trip_details
    assert traces.arrival is not None and details is not None
    fields = {"row": traces.row, "lat": traces.lat, "lon": traces.lon, "local_s": traces.local_s}
    rider = (
        release.ids.gather(traces.owner)
        if not release.summary.trips_stand_alone or release.summary.layout.person
        else None
    )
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
    with blamed_on(source):
        if release.summary.layout.end_position is None:
            raise Refusal("it is no table of trips. Each row needs an origin and a destination.")
    release.need_coordinates("A trip's purpose")
    return announced(release, source)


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
        epoch=options.epoch,
        one_person=True,
        shared=True,
    )

    def find(table: Table) -> Layout:
        prices = [name for name in table.names if set(words(name)) & (PRICE | {"price"})]
        if not prices:
            raise Refusal(f"it needs the columns time, lat, lon and multiplier, and has: {listing(table)}.")
        return replace(
            find_layout(table, replace(own, shared=False, crs=None), None),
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
    table = _at_stations(table.with_row_index("stop"))
    path = as_path(source)
    names = {file.unpacked_name.name.lower() for file in list_files(path)[0]} if path else set()
    if not {"stop_times.txt", "trips.txt", "routes.txt"} <= names:
        return table.select("lat", "lon", "stop", line=pl.lit(None, pl.String), rail=False).unique(maintain_order=True)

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
    kind = pl.col("route_type")
    table = table.filter(kind.is_null() | kind.str.contains(f"{_RAIL}|{_BUS}"))
    lines = table.select("lat", "lon", "stop", line="route_id", rail=kind.str.contains(_RAIL).fill_null(False))
    return lines.unique(maintain_order=True)


def _at_stations(stops: pl.DataFrame) -> pl.DataFrame:
    """The places where vehicles stop. A platform takes the number and position of its station."""
    if {"parent_station", "stop_id"} <= set(stops.columns):
        stations = stops.select("stop", "lat", "lon", parent_station="stop_id").unique("parent_station")
        stops = stops.join(stations, on="parent_station", how="left", suffix="_station", maintain_order="left")
        stops = stops.with_columns(pl.coalesce(f"{name}_station", name).alias(name) for name in ("stop", "lat", "lon"))
    if "location_type" in stops:  # stations and entrances stand beside their platforms
        stops = stops.filter(pl.col("location_type").fill_null("0") == "0")
    return stops


def read_names(source: Readable, options: ReadOptions) -> pl.DataFrame:
    """`name, category`."""
    with blamed_on(source):
        table = open_table(source, ReadOptions(encoding=options.encoding, id="name+category"))
        columns = {
            role: table.text(column_named(table, role, "a table with name and category; this has"))
            for role in ("name", "category")
        }
        return table.rows.select(**columns).drop_nulls().collect()
