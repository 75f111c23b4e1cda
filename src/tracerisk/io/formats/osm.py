"""Points of interest in an OpenStreetMap extract."""

from pathlib import Path

import polars as pl

from tracerisk.errors import Refusal, optional

ENDINGS = (".pbf", ".osm", ".osm.gz", ".osm.bz2")
KEYS = ("amenity", "shop", "healthcare", "leisure", "tourism", "office", "historic", "aeroway", "public_transport")


def read_osm(path: Path) -> pl.DataFrame:
    """`category, lat, lon` of the tagged nodes, and of the tagged ways at one of their nodes."""
    osmium = optional("osmium", "gis", "Reading an OpenStreetMap extract")
    rows = []
    try:
        # An absolute path, because osmium would hand a name that looks like a URL to curl.
        for one in (
            osmium.FileProcessor(str(path.absolute())).with_locations().with_filter(osmium.filter.KeyFilter(*KEYS))
        ):
            spot = one.location if one.is_node() else one.nodes[0].location if one.is_way() and len(one.nodes) else None
            if spot is not None and spot.valid():
                key = next(key for key in KEYS if key in one.tags)
                rows.append((f"{one.tags[key]} {key}", spot.lat, spot.lon))
    except (RuntimeError, ValueError) as error:
        raise Refusal(f"it is damaged or no OpenStreetMap extract ({error}). Download it again.") from error
    if not rows:
        raise Refusal("it holds no points of interest. Check the extract's area.")
    return pl.DataFrame(rows, ["category", "lat", "lon"], orient="row")
