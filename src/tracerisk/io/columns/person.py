"""Which columns say who."""

import re

import polars as pl

from tracerisk.errors import Refusal
from tracerisk.io.columns import names as vocabulary
from tracerisk.io.columns.choosing import best_name, given_columns, ignoring, listing, open_columns
from tracerisk.io.columns.names import HOUSEHOLD, ID, PLACE, words
from tracerisk.io.formats.table import FILE_PERSON, Table
from tracerisk.io.options import ReadOptions

BY_FILE = "file"
"""For `--id`: each file or subfolder is a person."""
BARE_ID, TRACK_ID = 20, 21
"""The ranks of names that do not say whose id they are."""
LARGEST_HOUSEHOLD = 20
_HIRED = {"device", "imei", "tag", "sim", "mac"}
"""In a table of trips these can be the scooter's."""


def find_person(
    table: Table, options: ReadOptions, *, is_trip: bool = False, taken: set[str] | None = None
) -> list[str]:
    """No column if the table is one person's, or if its trips stand alone. `taken` columns have other roles."""
    if options.id == BY_FILE and BY_FILE not in table.names:
        if FILE_PERSON in table.schema:
            return [FILE_PERSON]
    elif given := given_columns(table, options, "id"):
        if options.one_person and not options.shared:
            raise Refusal("--one-person says that there are no ids, and --id names them. Leave one out.")
        return given
    if options.one_person and not options.shared:
        return []
    names = [name for name in open_columns(table, options) if name not in (taken or ())]
    name = best_name(names, lambda name: _rank(name, is_trip), "the person", "--id")
    rank = _rank(name, is_trip) if name else None
    has_files = FILE_PERSON in table.schema and not options.one_person
    if name and rank in (BARE_ID, TRACK_ID) and (sample := table.sample(name)).is_unique().all() and len(sample) > 1:
        # A bare id that never repeats numbers the rows.
        others = [n for n in names if n != name and words(n)[-1:] == ("id",) and not PLACE & set(words(n))]
        if has_files and not is_trip and table.head[FILE_PERSON].n_unique() < len(sample):
            return [FILE_PERSON]
        if others and not is_trip:
            best_name([others[0], name], lambda _: 0, "the person", "--id")
    if has_files and not is_trip and rank in (None, TRACK_ID):
        return [FILE_PERSON]
    if name and is_trip and _HIRED & set(words(name)) and not vocabulary.PERSON & set(words(name)):
        raise Refusal(
            f"{name!r} could be the rider's device or a hired vehicle. Pass --id {name!r} if it is the rider's, and "
            f"otherwise {ignoring([name], options)}."
        )
    if name:
        return [*_household(table, name, [other for other in names if other != name]), name]
    if is_trip or table.one_person or options.one_person:
        return []
    raise Refusal(
        f"no column is named like a person's id. Pass --id one of: {listing(table)}; "
        "or --one-person if it is all one person's."
    )


def _rank(name: str, is_trip: bool) -> int | None:
    # A hired bicycle or taxi is not its rider.
    kinds = [vocabulary.PERSON - {"driver", "email"}, vocabulary.DEVICE | {"email"}, frozenset({"driver"})]
    kinds += [] if is_trip else [vocabulary.VEHICLE]
    said = set(words(name)) - {"properties"}
    for tier, kind in enumerate(kinds):
        if said & kind and said <= kind | vocabulary.DEVICE | ID | {"name"}:
            return 3 * tier + (0 if said & (ID | {"uid"}) else 2 if "name" in said else 1)
    if said and said <= ID and said & {"id", "uuid", "guid", "identifier", "hash"}:
        return BARE_ID
    return TRACK_ID if said & vocabulary.TRACK and said <= vocabulary.TRACK | ID and not is_trip else None


def _household(table: Table, person: str, others: list[str]) -> list[str]:
    """The column within whose values the people are numbered, as surveys number those of each household."""
    named = [name for name in others if HOUSEHOLD & set(words(name)) and set(words(name)) <= HOUSEHOLD | ID]
    for name in named:
        pairs = _pairs(table, name, person)
        if pairs["person"].is_duplicated().any():
            return [name]
    numbers = table.sample(person).cast(pl.Int64, strict=False)
    if numbers.has_nulls() or not len(numbers) or (numbers > LARGEST_HOUSEHOLD).any():
        return []
    for name in others:
        if re.search(r"(?i)(id|no|nr|num|number|code)$|^id", name) and not PLACE & set(words(name)):
            groups = _pairs(table, name, person).cast({"person": pl.Int64}, strict=False).group_by("group")
            sizes = groups.agg(size=pl.len(), most=pl.max("person"))
            # Each household counts its people from one, and not all are of one size.
            if sizes["size"].n_unique() > 1 and 5 * (sizes["size"] == sizes["most"]).sum() >= 4 * len(sizes):
                raise Refusal(
                    f"{person!r} seems to number the people within each {name!r}. Pass --id {f'{name}+{person}'!r} "
                    f"if it does, and otherwise --id {person!r}."
                )
    return []


def _pairs(table: Table, group: str, person: str) -> pl.DataFrame:
    return table.head.select(group=table.text(group), person=table.text(person)).drop_nulls().unique()
