"""What a command wants from the columns besides person, time and place."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import polars as pl

from tracerisk.errors import Refusal
from tracerisk.io.columns.choosing import column_named
from tracerisk.io.columns.layout import Layout
from tracerisk.io.columns.names import END, PRICE, words
from tracerisk.io.formats.table import Table

ALL = "all"


@dataclass(frozen=True)
class FurtherColumns:
    also_known: Sequence[str] = ()
    """Their values become each record's `label`."""
    not_known: Sequence[str] = (ALL,)
    """The values of all others become its `attributes`."""
    keep: Sequence[str] = ()
    keep_price: bool = False
    trip_details: bool = False
    """Whether to read a trip's own id, purpose, destination and price."""
    row_numbers: bool = True
    """Whether records keep their rows' numbers, which take an eighth of their memory. Trips always do."""

    def added_to(self, layout: Layout, table: Table) -> Layout:
        also_known = [column_named(table, name, "--also-known") for name in self.also_known]
        kept = {f"kept {n}": name for n, name in enumerate(self._kept(layout, table))}
        attributes = self._attributes(layout, table)
        details = self._trip_details(layout, table)
        return replace(layout, also_known=also_known, kept=kept, attributes=attributes, trip_details=details)

    def _trip_details(self, layout: Layout, table: Table) -> dict[str, str | None]:
        if not self.trip_details or layout.end_position is None:
            return {}
        found = trip_columns([name for name in table.names if not table.schema[name].is_nested()])
        # The id column can number the trips. Any other column has one role.
        free = {role: name for role, name in found.items() if role == "trip" or name not in layout.used()}
        return {role: free.get(role) for role in ("trip", "purpose", "destination", "price")}

    def _attributes(self, layout: Layout, table: Table) -> list[str]:
        if list(self.not_known) == [ALL]:
            return []
        unknown = {column_named(table, name, "--not-known") for name in self.not_known}
        names = [name for name in unused_columns(table, layout) if name not in unknown]
        return [name for name in names if table.schema[name] != pl.Object]  # Python objects cannot be compared

    def _kept(self, layout: Layout, table: Table) -> list[str]:
        prices = [name for name in table.names if PRICE & set(words(name))] if self.keep_price else []
        if self.keep_price and not prices:
            raise Refusal(
                "no column is named like a price multiplier. Rename it to multiplier, or leave out --price-step."
            )
        names = list(dict.fromkeys([*(column_named(table, name, "--keep") for name in self.keep), *prices[:1]]))
        if clash := layout.used().intersection(names):
            raise Refusal(f"keeping {clash.pop()!r} as it is would undo the protection. Leave it out of --keep.")
        return names


def unused_columns(table: Table, layout: Layout) -> list[str]:
    """Without the nameless, empty ones that spreadsheets leave."""
    names = [name for name in table.names if name not in layout.used()]
    return [name for name in names if not name.startswith("column ") or len(table.sample(name))]


def trip_columns(columns: list[str]) -> dict[str, str]:
    """Whichever of `trip, purpose, destination, price` are among the columns, by their usual names."""
    tests: dict[str, Callable[[set[str]], object]] = {
        "trip": lambda said: said <= {"trip", "ride", "order", "id", "no", "number"} and said - {"no", "number"},
        "purpose": lambda said: said & {"purpose", "proposito", "zweck"},
        "destination": lambda said: (
            said & END and said - END <= {"name", "text", "address", "place", "poi"} and said != {"end"}
        ),
        "price": lambda said: said & PRICE,
    }
    found = {role: [name for name in columns if words(name) and test(set(words(name)))] for role, test in tests.items()}
    return {role: max(names, key=len) for role, names in found.items() if names}
