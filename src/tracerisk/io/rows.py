"""Tables become rows in one standard form, each with a person, a time and a place or the reason why not."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import polars as pl

from tracerisk.errors import Refusal
from tracerisk.io.columns.further import FurtherColumns, unused_columns
from tracerisk.io.columns.layout import Layout, find_layout
from tracerisk.io.columns.names import words
from tracerisk.io.faults import ENDS, reason_of
from tracerisk.io.formats.table import PRECISION, SURPLUS, WEIGHT, Table
from tracerisk.io.options import ReadOptions
from tracerisk.io.values.codes import Places, decode
from tracerisk.io.values.positions import LOOKED_UP, MISSING, in_degrees, position_fields
from tracerisk.io.values.times import DAY, SECOND, parse_texts, time_field


@dataclass(frozen=True)
class StandardRows:
    frame: pl.DataFrame
    """`id, us, zoned, lat, lon, reason`, and the same with `end_` where rows have an end."""
    layouts: list[Layout]
    unassessed: list[str]
    order: list[str]
    projected: bool

    @property
    def trips(self) -> bool:
        return self.layouts[0].end_position is not None

    def __sizeof__(self) -> int:
        """Dask places work by it."""
        return int(self.frame.estimated_size())

    def beside(self, other: "StandardRows") -> "StandardRows":
        """These rows, with the columns of another part of the same source accounted for."""
        layouts = self.layouts + [layout for layout in other.layouts if layout not in self.layouts]
        _refuse_mixed(layouts)
        return replace(self, layouts=layouts, unassessed=list(dict.fromkeys(self.unassessed + other.unassessed)))


def standard_rows(
    tables: list[Table],
    options: ReadOptions,
    further: FurtherColumns | None = None,
    find: Callable[[Table], Layout] | None = None,
) -> StandardRows:
    """`find` takes the place of the usual search for columns."""
    tables = [table for table in tables if table.names and len(table.head)]
    if not tables:
        raise Refusal("it has no records. Export it again.")
    places = Places.read(options.places, options) if options.places is not None else None
    place_names = places.labels.columns if places else ()
    layouts = [find(table) if find else find_layout(table, options, place_names) for table in tables]
    if further:
        layouts = [further.added_to(layout, table) for table, layout in zip(tables, layouts, strict=True)]
    _refuse_mixed(layouts)
    ids = pl.Categorical(pl.Categories.random())
    parts = [_extract(*pair, options, places, ids) for pair in zip(tables, layouts, strict=True)]
    frame = _with_times(pl.concat(parts, how="diagonal"), options.date_order)
    if "end_us" in frame and any(len(lay.end_time) == 2 and lay.end_time[0] == lay.time[0] for lay in layouts):
        end = pl.col("end_us")  # a clock time that shares the start's date may be past midnight
        frame = frame.with_columns(end_us=end + DAY * (end < pl.col("us")))
    if layouts[0].end_position and not layouts[0].end_time:
        frame = frame.with_columns(
            end_us=pl.col("us") + pl.col("duration_us").fill_null(0), end_zoned="zoned", end_text="text"
        )
    reasons = {
        f"{end}reason": reason_of(frame, end, layouts[0].person is not None) for end in ENDS if f"{end}lat" in frame
    }
    unassessed = [name for table, layout in zip(tables, layouts, strict=True) for name in unused_columns(table, layout)]
    return StandardRows(
        frame.with_columns(**reasons), layouts, list(dict.fromkeys(unassessed)), tables[0].names, bool(options.crs)
    )


def _refuse_mixed(layouts: list[Layout]) -> None:
    if len({(layout.end_position is None, layout.person is None) for layout in layouts}) > 1:
        raise Refusal("its files mix trips with other records, or have ids only in part. Read them separately.")


def _extract(
    table: Table, layout: Layout, options: ReadOptions, places: Places | None, ids: pl.DataType
) -> pl.DataFrame:
    fields = {"id": table.text(layout.person).cast(ids)} if layout.person else {}
    fields |= {"slipped": table.text(SURPLUS).is_not_null()} if SURPLUS in table.schema else {}
    for end, times, position in zip(
        ENDS, (layout.time, layout.end_time), (layout.position, layout.end_position), strict=True
    ):
        if times:
            fields[f"{end}time"] = time_field(table, times, options.date_order).name.prefix_fields(end)
        fields |= {end + name: field for name, field in (position_fields(table, position) if position else {}).items()}
    if layout.end_position and not layout.end_time:
        fields["duration_us"] = _duration_us(table, layout.duration)
    fields |= {alias: table.text(name) for alias, name in layout.kept.items()}
    fields |= {
        role: table.text(name) if name else pl.lit(None, pl.String) for role, name in layout.trip_details.items()
    }
    fields |= {name[1:]: table.column(name) for name in (PRECISION, WEIGHT) if name in table.schema}
    if layout.also_known:
        values = (table.text(name).fill_null("") for name in layout.also_known)
        fields["label"] = pl.concat_str(values, separator="\0").hash()
    if layout.attributes:
        fields["attributes"] = pl.struct(table.column(name) for name in layout.attributes).hash()
    frame = _without_non_rows(table, layout).select(**fields).collect(engine="streaming")
    frame = frame.unnest(pl.selectors.struct())
    for end, position in zip(ENDS, (layout.position, layout.end_position), strict=True):
        if position and position.kind in LOOKED_UP:
            points = decode(frame.select(pl.col(end + position.kind).alias(position.kind)), places)
        elif position:
            points = in_degrees(frame.select(lat=end + "lat", lon=end + "lon"), table.crs, options.crs, options.shared)
        else:
            continue
        frame = frame.with_columns(points.select(pl.all().name.prefix(end)))
    return frame


def duration_unit_s(name: str) -> float:
    units = {"min": 60, "mins": 60, "minutes": 60, "h": 3_600, "hours": 3_600, "ms": 0.001}
    return next((units[word] for word in words(name) if word in units), 1)


def _duration_us(table: Table, name: str | None) -> pl.Expr:
    if name is None:
        return pl.lit(0, pl.Int64)
    if table.schema[name] == pl.Duration:
        return table.column(name).dt.total_microseconds()
    return (
        (table.text(name).cast(pl.Float64, strict=False) * duration_unit_s(name) * SECOND)
        .cast(pl.Int64, strict=False)
        .clip(0, 365 * DAY)
    )


def _without_non_rows(table: Table, layout: Layout) -> pl.LazyFrame:
    """Empty lines, repeated headers, a row of units and a row of totals are not rows of data."""
    time = layout.time[-1]
    if table.schema[time] != pl.String:
        return table.rows.filter(pl.any_horizontal(pl.all().is_not_null()))
    names = [name for name in table.names if table.schema[name] == pl.String]

    def is_row(cells: pl.Series) -> pl.Series:
        # Nearly every row has a time that starts with a digit; only the others need a closer look.
        frame = cells.struct.unnest()
        keep = frame[time].is_between(pl.lit("0"), pl.lit(":")).fill_null(False)
        doubtful = frame.filter(~keep)
        verdicts = [_is_data(row, names, row[names.index(time)] or "") for row in doubtful.iter_rows()]
        return keep.scatter((~keep).arg_true(), verdicts) if verdicts else keep

    columns = pl.struct(table.column(name) for name in names)
    typed = [table.column(name).is_not_null() for name in table.names if name not in names]
    return table.rows.filter(pl.any_horizontal(columns.map_batches(is_row, pl.Boolean, is_elementwise=True), *typed))


def _is_data(row: tuple[str | None, ...], names: list[str], time: str) -> bool:
    if any(character.isdigit() for character in time) and not time.lower().startswith("iso"):
        return True
    cells = [text for cell in row if cell and (text := cell.strip())]
    if (
        not cells
        or cells[0].lower().rstrip(":") in ("total", "totals", "sum", "grand total")
        or cells[0].startswith(("#", "```"))
    ):
        return False
    first = (row[0] or "").strip()
    units = {
        "-",
        "°",
        "deg",
        "degree",
        "degrees",
        "utc",
        "s",
        "m",
        "wgs84",
        "iso",
        "8601",
        "n",
        "e",
        "north",
        "east",
    }
    return first != names[0] and not all(set(words(cell)) <= units for cell in cells)


def _with_times(frame: pl.DataFrame, order: str | None) -> pl.DataFrame:
    """Read the times that are still text, all columns together so that they share one day order."""
    ends = [end for end in ENDS if f"{end}text" in frame]
    for end in ends:
        text = pl.col(f"{end}text")
        if frame[f"{end}text"].count():
            frame = frame.with_columns(pl.when(~text.str.to_lowercase().is_in(MISSING)).then(text))
    left = {end: frame[f"{end}text"].is_not_null().arg_true() for end in ends}
    if not any(map(len, left.values())):
        return frame
    parsed = parse_texts(pl.concat([frame[f"{end}text"].gather(rows) for end, rows in left.items()]), order)
    for end, rows in left.items():
        mine = parsed.head(len(rows))
        parsed = parsed.slice(len(rows))
        zoned = frame[f"{end}zoned"]
        frame = frame.with_columns(
            frame[f"{end}us"].scatter(rows, mine["us"]),
            zoned.scatter(rows, zoned.gather(rows) | mine["zoned"]),
        )
    return frame
