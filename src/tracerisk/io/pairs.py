"""Keys and known pairs: which background id is which release id."""

import numpy as np
import polars as pl

from tracerisk.compute.kernels import Array
from tracerisk.data.tasks import NOBODY
from tracerisk.errors import Refusal
from tracerisk.io.columns.choosing import listing
from tracerisk.io.columns.names import words
from tracerisk.io.formats.sources import blamed_on, open_table
from tracerisk.io.options import Readable, ReadOptions
from tracerisk.io.output.tables import unescaped
from tracerisk.io.release import Release
from tracerisk.io.values.identifiers import identity
from tracerisk.messages import notice


def read_pairs(
    source: Readable,
    background: Release,
    release: Release,
    encoding: str | None = None,
    sides: tuple[str, str] = ("background", "release"),
    *,
    may_name_others: bool = False,
) -> Array:
    """Per background person: their number in the release, or `NOBODY`. `sides` names the two columns.

    With `may_name_others`, rows about ids that the background lacks are passed over.
    """
    with blamed_on(source):
        table = open_table(source, ReadOptions(encoding=encoding))
        columns = {}
        for side in sides:
            named = [name for name in table.names if words(name) in ((side, "id"), (side,))]
            if not named:
                raise Refusal(f"it needs the columns {sides[0]}_id and {sides[1]}_id, and has: {listing(table)}.")
            columns[side] = table.text(named[0])
        pairs = table.rows.select(**columns).drop_nulls().unique().collect()
        if may_name_others and (known := numbers_in(background, pairs[sides[0]]).is_not_null()).any():
            pairs = pairs.filter(known)
        if not len(pairs):
            raise Refusal("it has no rows. Add one for each pair of ids.")
        queries, people = _numbers(pairs[sides[0]], background), _numbers(pairs[sides[1]], release)
        usable = (queries < len(background.ids)) & (people < len(release.ids))
        if not usable.any():
            raise Refusal("none of the people whom it pairs has usable records in both files. Check them with inspect.")
        if not usable.all():
            notice(f"{np.sum(~usable):,} pairs name someone whose rows were all excluded, and are left out.")
        pairs = pairs.filter(usable)
        queries = queries[usable]
        people = people[usable]
        truth = np.full(len(background.ids), NOBODY)
        truth[queries] = people
        if len(torn := np.flatnonzero(truth[queries] != people)):
            raise Refusal(
                f"it pairs the {sides[0]} id {pairs[int(torn[0]), 0]!r} with several {sides[1]} ids. Keep one."
            )
        return truth


def numbers_in(data: Release, named: pl.Series) -> pl.Series:
    """Each id's person number, or null. People with no usable row come after the others."""
    ids = pl.concat([data.ids, data.unusable_ids])
    known = identity(ids)
    numbers = pl.int_range(len(ids), eager=True)
    exact, from_csv = (
        identity(text).replace_strict(known, numbers, default=None) for text in (named, unescaped(named))
    )
    return exact.fill_null(from_csv)


def _numbers(named: pl.Series, data: Release) -> Array:
    found = numbers_in(data, named)
    if found.has_nulls():
        unknown = named.filter(found.is_null())
        raise Refusal(
            f"it names {len(unknown):,} unknown {named.name} ids, such as {unknown.min()!r}. "
            f"Check that its columns are not swapped and that it belongs to these files."
        )
    return found.to_numpy()
