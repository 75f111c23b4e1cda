"""The user's own gazetteer: a GeoNames dump, or a table of names and coordinates."""

import polars as pl

from tracerisk.errors import Refusal
from tracerisk.io.columns.names import words
from tracerisk.io.formats.files import list_files
from tracerisk.io.formats.sources import as_path, blamed_on
from tracerisk.io.options import Readable, ReadOptions
from tracerisk.io.places import Places
from tracerisk.text.world import town_radius_m

VENUE_M, FEATURE_M, UNIT_M = 0.0, 2_000.0, 50_000.0
"""How far from its point a person may be: at a venue, by a lake or a hill, and in an administrative unit."""
DUMP_COLUMNS = 19
_NO_NAMES = pl.lit([], pl.List(pl.String))


def read_own_places(source: Readable, options: ReadOptions) -> pl.DataFrame:
    """In the form of `world_places`."""
    with blamed_on(source):
        if (dump := _dump(source)) is not None:
            return dump
    places = Places.read(source, options)
    names = [name for name in places.labels.columns if {"name", "title", "label"} & set(words(name))]
    if not names:
        raise Refusal(
            f"The gazetteer needs the columns name, lat and lon, and has: {', '.join(places.labels.columns)}."
        )
    aliases = pl.concat_list(places.labels[name] for name in names[1:]) if names[1:] else _NO_NAMES
    return places.points.with_columns(
        place=places.labels[names[0]],
        kind=pl.lit("venue"),
        precision_m=VENUE_M,
        population=0,
        aliases=aliases,
        codes=_NO_NAMES,
    )


def _dump(source: Readable) -> pl.DataFrame | None:
    """GeoNames' export: 19 columns between tabs, with no header and no quoting."""
    path = as_path(source)
    files = [file for file in list_files(path)[0] if file.inner.stem != "readme"] if path else []
    if len(files) != 1 or files[0].suffix not in (".txt", ".tsv"):
        return None
    content = files[0].read()
    cells = content[:100_000].split(b"\n")[0].split(b"\t")
    if len(cells) != DUMP_COLUMNS or not cells[0].isdigit():
        return None
    table = pl.read_csv(content, separator="\t", has_header=False, quote_char=None, infer_schema=False)
    group = pl.nth(6)
    population = pl.nth(14).cast(pl.Int64).fill_null(0)
    radius_m = (
        pl.when(group == "P").then(town_radius_m(population)).when(group == "A").then(UNIT_M + 40 * population.sqrt())
    )
    return table.select(
        place=pl.nth(1),
        kind=group.replace_strict({"P": "town", "A": "region", "S": "venue"}, default="feature"),
        lat=pl.nth(4).cast(pl.Float64),
        lon=pl.nth(5).cast(pl.Float64),
        population=population,
        precision_m=radius_m.when(group == "S").then(VENUE_M).otherwise(FEATURE_M),
        country=pl.nth(8),
        region=pl.nth(8) + "." + pl.nth(10),
        aliases=pl.nth(3).fill_null("").str.split(","),
        codes=_NO_NAMES,
    )
