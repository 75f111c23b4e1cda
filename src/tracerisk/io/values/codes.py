"""Places given as codes: H3 cells, geohashes, and entries in the user's table of stops, towers or venues."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from tracerisk.data.geo import METRES_PER_DEGREE
from tracerisk.errors import Refusal
from tracerisk.io.columns.names import CATEGORY, words
from tracerisk.io.columns.place import find_positions
from tracerisk.io.formats import osm
from tracerisk.io.formats.sources import as_path, blamed_on, open_table
from tracerisk.io.options import Readable, ReadOptions
from tracerisk.io.values.positions import in_degrees, position_fields

H3_EDGE_M = 1_281_256
"""At resolution 0; each further one divides it by the square root of 7."""


@dataclass(frozen=True)
class Places:
    """A table of places: its points, and its other columns as text."""

    points: pl.DataFrame
    labels: pl.DataFrame

    @classmethod
    def read(cls, source: Readable, options: ReadOptions) -> "Places":
        own = ReadOptions(crs=options.crs, encoding=options.encoding, shared=True)
        with blamed_on(source):
            table = open_table(source, own, member="stops.txt")
            position, _ = find_positions(table, own)
            others = [n for n in table.names if n not in position.columns and not table.schema[n].is_nested()]
            points = table.rows.select(**position_fields(table, position)).collect()
            points = decode(points, None) if "lat" not in points else in_degrees(points, table.crs, own.crs, True)
            labels = table.rows.select(table.text(name).alias(name) for name in others).collect()
            usable = points.select((pl.col("lat").abs() <= 90) & (pl.col("lon").abs() <= 180)).to_series()
            if not usable.any() or not others:
                raise Refusal("it has no rows with both a label and coordinates. Check the file.")
            return cls(points.select("lat", "lon").filter(usable), labels.filter(usable))

    def categorised(self) -> pl.DataFrame:
        """`category, lat, lon`. Several columns that say what kind of place it is are joined."""
        names = [name for name in self.labels.columns if CATEGORY & set(words(name))]
        if not names:
            raise Refusal(
                f"it has no column named like a category, only: {', '.join(self.labels.columns)}. Rename one."
            )
        category = self.labels.select(category=pl.concat_str(names, separator=", ", ignore_nulls=True))
        return self.points.hstack(category)

    def locate(self, codes: pl.Series) -> pl.DataFrame:
        """`code, lat, lon`, by whichever column knows most of the codes."""
        column = max(self.labels, key=lambda labels: codes.is_in(labels.implode()).sum())
        found = self.points.with_columns(code=column).filter(pl.col("code").is_in(codes.implode())).unique()
        if len(twice := found.filter(pl.col("code").is_duplicated())):
            raise Refusal(
                f"the table of places gives {twice['code'].min()!r} in its column {column.name!r} more than one "
                "position. Keep one row per code."
            )
        return found


def read_pois(source: Readable, options: ReadOptions) -> pl.DataFrame:
    """`category, lat, lon`, from a table or an OpenStreetMap extract."""
    if (path := as_path(source)) and path.name.lower().endswith(osm.ENDINGS):
        with blamed_on(source):
            return osm.read_osm(path)
    places = Places.read(source, options)
    with blamed_on(source):
        return places.categorised()


def decode(coded: pl.DataFrame, places: Places | None) -> pl.DataFrame:
    """One column, named after its kind of code, becomes `lat, lon` and perhaps `precision_m`.

    A blank gives null, a broken cell code NaN, and a code that the table lacks `unlisted`.
    """
    kind = coded.columns[0]
    code = pl.col("code")
    coded = coded.rename({kind: "code"})
    codes = coded["code"].unique().drop_nulls()
    known = places.locate(codes) if kind == "code" and places else {"h3": _h3, "geohash": _geohash}[kind](codes)
    points = coded.join(known, on="code", how="left", maintain_order="left")
    unknown = code.is_not_null() & pl.col("lat").is_null()
    marked = (pl.when(unknown).then(np.nan).otherwise(pl.col(axis)).alias(axis) for axis in ("lat", "lon"))
    return points.with_columns(*marked, unlisted=unknown & pl.lit(kind == "code")).drop("code")


def _h3(codes: pl.Series) -> pl.DataFrame:
    import polars_h3

    code = pl.col("code")
    decimal = pl.when(code.str.len_bytes() > 15).then(code.cast(pl.UInt64, strict=False))
    cell = decimal.otherwise(polars_h3.str_to_int(code))
    return codes.to_frame().with_columns(
        lat=polars_h3.cell_to_lat(cell),
        lon=polars_h3.cell_to_lng(cell),
        precision_m=H3_EDGE_M / 7 ** (polars_h3.get_resolution(cell) / 2),
    )


def _geohash(codes: pl.Series) -> pl.DataFrame:
    import pygeohash

    codes = codes.filter(codes.str.contains(r"(?i)^[0-9b-hjkmnp-z]{1,12}$"))
    cells = np.array([pygeohash.decode_exactly(code.lower()) for code in codes]).reshape(-1, 4)
    return pl.DataFrame(
        {
            "code": codes,
            "lat": cells[:, 0],
            "lon": cells[:, 1],
            "precision_m": cells[:, 2:].max(axis=1) * METRES_PER_DEGREE,
        }
    )
