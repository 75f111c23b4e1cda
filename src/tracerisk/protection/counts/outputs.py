"""Counts in other shapes: as a table of trips, and as GeoJSON."""

import json
from typing import Any

import numpy as np
import polars as pl

from tracerisk.data.geo import METRES_PER_DEGREE
from tracerisk.data.traces import DAY_S
from tracerisk.data.typical_days import stand_in_days


def as_trips(counts: pl.DataFrame) -> pl.DataFrame:
    """A row for each trip of each flow, without ids. Both times are the start of its band, on a stand-in date."""
    flows = counts.filter(kind="flow")
    has_dates = not flows["time"].has_nulls()
    time_s = flows["time"].dt.epoch("s").fill_null(0).to_numpy()
    day = time_s // DAY_S
    if not has_dates or not flows["days"].has_nulls():
        day = stand_in_days(time_s if has_dates else None, (flows["days"] == "weekend").fill_null(False).to_numpy())
    start = pl.lit(day * DAY_S) + pl.col("hour").fill_null(0) * 3_600
    trips = flows.select(
        start_time=(start * 10**6).cast(pl.Datetime("us")),
        end_time=(start * 10**6).cast(pl.Datetime("us")),
        origin_lat="lat",
        origin_lon="lon",
        dest_lat="end_lat",
        dest_lon="end_lon",
        hours=pl.col("hours").fill_null(24),
    )
    trips = trips.hstack(flows.select(name for name in ("cell_m", "end_cell_m", "zone", "end_zone") if name in flows))
    return trips[np.repeat(np.arange(len(flows)), flows["records"].to_numpy())]


def as_geojson(counts: pl.DataFrame, outlines: dict[tuple[str, float], Any]) -> bytes:
    """Visits are their zone, their cell or their station, and flows are lines between centres."""
    shapes = {key: shape.__geo_interface__ for key, shape in outlines.items()}
    rows = counts.with_columns(pl.col("time").dt.to_string("%Y-%m-%dT%H:%M:%S")).iter_rows(named=True)
    features = [{"type": "Feature", "geometry": _geometry(row, shapes), "properties": row} for row in rows]
    return json.dumps({"type": "FeatureCollection", "features": features}, ensure_ascii=False).encode()


def _geometry(row: dict[str, Any], shapes: dict[tuple[str, float], Any]) -> Any:
    lat, lon = row["lat"], row["lon"]
    if row["kind"] == "flow":
        return {"type": "LineString", "coordinates": [[lon, lat], [row["end_lon"], row["end_lat"]]]}
    if (key := (row.get("zone", ""), row["cell_m"])) in shapes:
        return shapes[key]
    if not row["cell_m"]:
        return {"type": "Point", "coordinates": [lon, lat]}
    north = row["cell_m"] / 2 / METRES_PER_DEGREE
    east = north / np.cos(np.radians(lat))
    corners = ((-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1))
    return {
        "type": "Polygon",
        "coordinates": [[[round(lon + x * east, 6), round(lat + y * north, 6)] for x, y in corners]],
    }
