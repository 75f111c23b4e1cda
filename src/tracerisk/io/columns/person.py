"""Which column says who."""

from tracerisk.errors import Refusal
from tracerisk.io.columns import names as vocabulary
from tracerisk.io.columns.choosing import best_name, given_columns, listing
from tracerisk.io.columns.names import ID, PLACE, words
from tracerisk.io.formats.table import FILE_PERSON, Table
from tracerisk.io.options import ReadOptions


def find_person(table: Table, options: ReadOptions, *, is_trip: bool = False) -> str | None:
    if given := given_columns(table, options, "id"):
        return given[0]
    # A hired bicycle or taxi is not its rider.
    kinds = [vocabulary.PERSON - {"driver", "email"}, vocabulary.DEVICE | {"email"}, frozenset({"driver"})]
    kinds += [] if is_trip else [vocabulary.VEHICLE]

    def rank(name: str) -> int | None:
        said = set(words(name)) - {"properties"}
        for tier, kind in enumerate(kinds):
            if said & kind and said <= kind | vocabulary.DEVICE | ID | {"name"}:
                return 3 * tier + (0 if said & (ID | {"uid"}) else 2 if "name" in said else 1)
        if said and said <= ID and said & {"id", "uuid", "guid", "identifier", "hash"}:
            return 20
        return 21 if said & vocabulary.TRACK and said <= vocabulary.TRACK | ID and not is_trip else None

    name = best_name(table.names, rank, "the person", "--id")
    if name and (rank(name) or 0) >= 20 and (sample := table.sample(name)).is_unique().all() and len(sample) > 1:
        # A bare id that never repeats numbers the rows.
        others = [n for n in table.names if n != name and words(n)[-1:] == ("id",) and not PLACE & set(words(n))]
        if FILE_PERSON in table.schema and table.head[FILE_PERSON].n_unique() < len(sample):
            return FILE_PERSON
        if others and not is_trip:
            raise Refusal(f"the columns {name!r} and {others[0]!r} could each be the person. Pass --id COLUMN.")
    if FILE_PERSON in table.schema and not is_trip and (name is None or rank(name) == 21):
        return FILE_PERSON
    if name or is_trip or table.one_person or options.one_person:
        return name
    raise Refusal(
        f"no column is named like a person's id. Pass --id one of: {listing(table)}; "
        "or --one-person if it is all one person's."
    )
