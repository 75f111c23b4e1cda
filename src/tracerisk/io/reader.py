"""The one reader behind every command: a source becomes validated traces."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl

from tracerisk.assembly import build_traces
from tracerisk.errors import Refusal
from tracerisk.io.faults import ENDS, USABLE, RowCounts
from tracerisk.io.identifiers import identity, refuse_rounded
from tracerisk.io.layout import Layout
from tracerisk.io.names import PRICE, words
from tracerisk.io.options import ReadOptions, Source
from tracerisk.io.release import Account, Dataset
from tracerisk.io.roles.choosing import column_named
from tracerisk.io.rows import Rows, standard_rows
from tracerisk.io.sources import as_path, blamed_on, open_tables
from tracerisk.io.table import Table
from tracerisk.io.times import SECOND
from tracerisk.io.zones import utc_offsets_s
from tracerisk.kernels import Array
from tracerisk.shards import Shards
from tracerisk.traces import Traces


def read(
    source: Source,
    options: ReadOptions | None = None,
    also_known: Sequence[str] = (),
    tables: list[Table] | None = None,
    keep: Sequence[str] = (),
    keep_price: bool = False,
) -> Dataset:
    """The values in the `also_known` columns become each record's label. `tables` are the source's, if open."""
    options = options or ReadOptions()
    with blamed_on(source):
        rows = standard_rows(
            tables or open_tables(source, options), options, also_known, partial(_kept, keep, keep_price)
        )
        counts = RowCounts.of(rows.frame)
        counts.excluded()  # refuses too many faults before the long work
        zoned = bool(options.timezone or counts.zoned)
        traces, ids, unusable = traces_of(rows.frame, only_id(source), zoned, options.timezone)
    kept = rows.frame.select(*names) if (names := rows.layouts[0].kept) else None
    account = account_of(rows, counts, traces.people)
    return Dataset(Shards.of(traces), ids, account, unusable, zoned, options.timezone, traces, kept)


def account_of(rows: Rows, counts: RowCounts, people: int) -> Account:
    used = {name for layout in rows.layouts for name in layout.used() if name}
    return Account(
        counts.rows, counts.excluded(), counts.half_trips, people, rows.layouts[0], used, rows.unassessed, rows.order,
        rows.projected,
    )  # fmt: skip


def only_id(source: Source) -> str:
    """The id of the one person in a file that has no ids."""
    return path.name.split(".")[0] if (path := as_path(source)) else "1"


def _kept(keep: Sequence[str], price: bool, table: Table, layout: Layout) -> list[str]:
    prices = [name for name in table.names if PRICE & set(words(name))] if price else []
    if price and not prices:
        raise Refusal("no column is named like a price multiplier. Rename it to multiplier, or leave out --price-step.")
    names = list(dict.fromkeys([*(column_named(table, name, "--keep") for name in keep), *prices[:1]]))
    if clash := layout.used().intersection(names):
        raise Refusal(f"keeping {clash.pop()!r} as it is would undo the protection. Leave it out of --keep.")
    return names


def traces_of(
    frame: pl.DataFrame, only_id: str, zoned: bool, timezone: str | None
) -> tuple[Traces, pl.Series, pl.Series]:
    """From standard rows. Also returns each trace's id, and the ids that have no usable row."""
    trips = "end_reason" in frame
    owner, ids = _owners(frame, only_id, trips)
    columns = _columns(frame, trips, zoned, timezone)
    whole = len(columns["row"]) == len(owner) and not trips
    traces, owners = build_traces(owner if whole else owner[columns["row"]], zoned=zoned, **columns)
    return traces, ids.gather(owners), ids.filter(np.bincount(owners, minlength=len(ids)) == 0)


def _owners(frame: pl.DataFrame, only_id: str, trips: bool) -> tuple[Array, pl.Series]:
    """A number per row, and each number's id. Numbers follow the ids' order, not the rows'."""
    if "id" not in frame:
        if trips:
            return np.arange(len(frame)), pl.int_range(1, len(frame) + 1, eager=True).cast(pl.String)
        return np.zeros(len(frame), np.int64), pl.Series([only_id])
    column = frame["id"]
    spellings = column.unique().drop_nulls()
    known = pl.DataFrame({"code": spellings.to_physical(), "id": spellings.cast(pl.String)})
    refuse_rounded(known["id"])
    known = known.with_columns(number=identity(known["id"]).rank("dense") - 1).sort("number", "id")
    number = np.zeros(known["code"].to_numpy().max() + 1, np.int64)
    number[known["code"].to_numpy()] = known["number"].to_numpy()
    ids = known.unique("number", keep="first", maintain_order=True)["id"]
    return number[column.to_physical().fill_null(0).to_numpy()], ids


def _columns(frame: pl.DataFrame, trips: bool, zoned: bool, timezone: str | None) -> dict[str, Array]:
    """The fields of `Traces`, per usable record."""
    frame = frame.with_row_index("row")
    fields = ("us", "zoned", "lat", "lon", "precision_m", "weight")
    stay = ["end_us", "end_zoned"] if "end_us" in frame and not trips else []
    ends = []
    for end in ENDS[: 1 + trips]:
        own = [pl.col(end + name).alias(name) for name in fields if end + name in frame]
        usable, wanted = frame[f"{end}reason"] == USABLE, frame.select("row", *own, *stay)
        ends.append(wanted if usable.all() else wanted.filter(usable))
    records = pl.concat(ends, how="diagonal")
    columns = {name: records[name].to_numpy() for name in ("row", "lat", "lon")}
    columns["time_s"], row = seconds_of(records["us"], records["zoned"], zoned, timezone), columns["row"]
    if stay:
        known = records.select(
            pl.coalesce("end_us", "us"),
            pl.when(pl.col("end_us").is_null()).then("zoned").otherwise("end_zoned"),
        )
        columns["end_s"] = np.maximum(seconds_of(known[:, 0], known[:, 1], zoned, timezone), columns["time_s"])
    if trips:
        columns["trip"], columns["arrival"] = row.astype(np.int64), np.arange(len(row)) >= len(ends[0])
    if "label" in frame:
        columns["label"] = frame["label"].to_numpy()[row]
    for name in ("precision_m", "weight"):
        if name in records:
            columns[name] = records[name].fill_null(0).cast(pl.Float32).to_numpy()
    return columns


def seconds_of(us: pl.Series, instant: pl.Series, zoned: bool, timezone: str | None) -> Array:
    seconds: Array = us.to_numpy() / SECOND
    if instant.all() if zoned else not instant.any():
        return seconds
    if timezone is None:
        raise Refusal(
            "some of its times have a zone or offset and others have none. Pass --timezone for those without."
        )
    wall = (~instant).to_numpy()
    seconds[wall] -= utc_offsets_s(seconds[wall], seconds[:0], seconds[:0], timezone, zoned=False)
    return seconds
