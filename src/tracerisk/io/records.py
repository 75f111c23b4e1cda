"""Standard rows become traces. The rows are let go as they are converted, so that little is ever held twice."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from tracerisk.assembly import move_into_traces
from tracerisk.compute.kernels import Array, offsets_of
from tracerisk.data.traces import Traces
from tracerisk.errors import Refusal
from tracerisk.io.faults import ENDS, USABLE
from tracerisk.io.taps import paired_into_trips
from tracerisk.io.values.identifiers import identity, refuse_rounded
from tracerisk.io.values.numeric_times import SECOND
from tracerisk.io.values.zones import utc_offsets_s

BATCH_ROWS = 500_000
"""Enough for Polars' overhead not to matter, and too few for their copies to."""


def traces_of(
    frame: pl.DataFrame, only_id: str | None, zoned: bool, timezone: str | None, has_taps: bool
) -> tuple[Traces, pl.Series, pl.Series]:
    """Empties the frame. Also returns each trace's id, and the ids that have no usable row.

    Rows without ids all get `only_id` or, if that is None, their numbers.
    """
    number, ids = _owners(frame, only_id)
    columns = _columns(frame, number, zoned, timezone)
    is_exit = columns.pop("exit", None)
    if has_taps and is_exit is not None:
        columns |= paired_into_trips(columns["owner"], is_exit, columns)
    traces, owners = move_into_traces(columns, zoned)
    return traces, ids.gather(owners), ids.filter(np.bincount(owners, minlength=len(ids)) == 0)


def _owners(frame: pl.DataFrame, only_id: str | None) -> tuple[pl.Expr, pl.Series]:
    """A number per row, and each number's id. Numbers follow the ids' order, not the rows'."""
    if "id" not in frame:
        if only_id is None:
            return pl.col("row"), pl.int_range(1, len(frame) + 1, eager=True).cast(pl.String)
        return pl.lit(0), pl.Series([only_id])
    spellings = frame["id"].unique().drop_nulls()
    known = pl.DataFrame({"code": spellings.to_physical(), "id": spellings.cast(pl.String)})
    refuse_rounded(known["id"])
    known = known.with_columns(number=identity(known["id"]).rank("dense") - 1).sort("number", "id")
    number = np.zeros(known["code"].to_numpy().max() + 1, np.int32)
    number[known["code"].to_numpy()] = known["number"].to_numpy()
    ids = known.unique("number", keep="first", maintain_order=True)["id"]
    return pl.lit(pl.Series(number)).gather(pl.col("id").to_physical()), ids


def _columns(frame: pl.DataFrame, owner: pl.Expr, zoned: bool, timezone: str | None) -> dict[str, Array]:
    """The `owner` and the fields of `Traces`, per usable record. The starts of all trips come before their ends."""
    ends = [end for end in ENDS if f"{end}reason" in frame]
    *cursors, records = offsets_of(np.array([(frame[f"{end}reason"] == USABLE).sum() for end in ends])).tolist()
    columns: dict[str, Array] = {}
    for batch in _taken_in_batches(frame):
        for n, end in enumerate(ends):
            usable = batch.filter(pl.col(f"{end}reason") == USABLE).with_columns(owner=owner.cast(pl.Int32))
            for name, values in _fields(usable, end, zoned, timezone).items():
                if name not in columns:
                    columns[name] = np.zeros(records, values.dtype)
                columns[name][cursors[n] : cursors[n] + len(usable)] = values
            cursors[n] += len(usable)
    return columns


def _taken_in_batches(frame: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Each with its rows' numbers. The frame loses its columns, so a batch's memory is freed once it is used."""
    batches = list(frame.iter_slices(BATCH_ROWS))
    for name in frame.columns:
        frame.drop_in_place(name)
    for number in range(len(batches)):
        yield batches.pop(0).with_row_index("row", offset=number * BATCH_ROWS)


def _fields(rows: pl.DataFrame, end: str, zoned: bool, timezone: str | None) -> dict[str, Array]:
    """Of the records that one end of these rows gives."""
    fields = {name: rows[name].to_numpy() for name in ("owner", "row")}
    fields |= {name: rows[end + name].to_numpy() for name in ("lat", "lon")}
    fields["time_s"] = seconds_of(rows[f"{end}us"], rows[f"{end}zoned"], zoned, timezone)
    if "end_reason" in rows:
        fields["trip"] = fields["row"].astype(np.int64)
        fields["arrival"] = np.full(len(rows), bool(end))
    elif "end_us" in rows:
        # An end on another clock than its start is of no use, unless the user has named the zone.
        has_end = pl.col("end_us").is_not_null() & ((pl.col("end_zoned") == zoned) | bool(timezone))
        known = rows.select(
            pl.when(has_end).then("end_us").otherwise("us"), pl.when(has_end).then("end_zoned").otherwise("zoned")
        )
        fields["end_s"] = np.maximum(seconds_of(known[:, 0], known[:, 1], zoned, timezone), fields["time_s"])
    for name in ("label", "attributes", "exit"):
        if name in rows:
            fields[name] = rows[name].fill_null(strategy="zero").to_numpy()
    for name in ("precision_m", "weight"):
        if end + name in rows:
            fields[name] = rows[end + name].fill_null(0).cast(pl.Float32).to_numpy()
    return fields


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
