"""GeoPackage."""

import warnings

import polars as pl

from tracerisk.errors import Refusal, optional
from tracerisk.io.formats.files import File
from tracerisk.io.formats.table import Table
from tracerisk.io.options import ReadOptions


def read_geopackage(file: File, options: ReadOptions) -> Table:
    pyogrio = optional("pyogrio", "gis", "Reading a GeoPackage")
    content = file.content()
    # GDAL picks its driver by content, and some of its drivers follow links to other files and to the network.
    with file.path.open("rb") as stream:
        start = content[:16] if isinstance(content, bytes) else stream.read(16)
    if start != b"SQLite format 3\0":
        raise Refusal("it is damaged or no GeoPackage. Export it again.")
    try:
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            layers = [name for name, geometry in pyogrio.list_layers(content) if geometry]
            if options.sheet not in layers and len(layers) > 1:
                raise Refusal(f"the layers {layers} could each hold the data. Pass --sheet NAME.")
            layer = options.sheet if options.sheet in layers else next(iter(layers), None)
            about, _, shapes, fields = pyogrio.raw.read(content, layer=layer, datetime_as_string=True)
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        raise Refusal("it is damaged or no GeoPackage. Export it again.") from error
    columns = [pl.Series(name, values.tolist()) for name, values in zip(about["fields"], fields, strict=True)]
    if shapes is not None:
        columns.append(pl.Series("geometry", shapes.tolist(), pl.Binary))
    return Table(pl.LazyFrame(columns), crs=about["crs"])
