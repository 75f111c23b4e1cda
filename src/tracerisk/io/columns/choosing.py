"""What the search for any role shares: named columns, ties, and the two ends of a trip."""

from collections.abc import Callable, Iterable

from tracerisk.errors import Refusal
from tracerisk.io.columns.names import END, START, words
from tracerisk.io.formats.table import Table
from tracerisk.io.options import ReadOptions


def column_named(table: Table, name: str, option: str) -> str:
    if found := _lookup(table, name):
        return found
    raise Refusal(f"it has no column {name!r}. Pass {option} one of: {listing(table)}.")


def _lookup(table: Table, name: str) -> str | None:
    alike = [column for column in table.names if words(column) == words(name) and words(name)]
    return name if name in table.names else alike[0] if len(alike) == 1 else None


def given_columns(table: Table, options: ReadOptions, role: str) -> list[str]:
    """The columns that an option names. `date+time` names two."""
    if not (text := getattr(options, role)):
        return []
    parts = [text] if text in table.names else text.split("+")
    if options.shared and not all(_lookup(table, part) for part in parts):
        return []
    return [column_named(table, part, f"--{role.replace('_', '-')}") for part in parts]


def open_columns(table: Table, options: ReadOptions) -> list[str]:
    """Those that may be given a role by their name or values."""
    text = options.ignore or ""
    named = [text] if text in table.names else [part.strip() for part in text.split(",") if part.strip()]
    named = [name for name in named if _lookup(table, name) or not options.shared]
    ignored = {column_named(table, name, "--ignore") for name in named}
    return [name for name in table.names if name not in ignored and not table.schema[name].is_nested()]


def ignoring(names: Iterable[str], options: ReadOptions) -> str:
    """The option that sets these columns aside, along with those that are set aside already."""
    return f"--ignore {','.join(filter(None, [options.ignore, *names]))!r}"


def listing(table: Table) -> str:
    return ", ".join(name[:40] for name in table.names[:30])


def best_name(names: Iterable[str], rank: Callable[[str], int | None], what: str, option: str) -> str | None:
    """The name of lowest rank. Two of them are a question for the user."""
    ranks = {name: value for name in names if (value := rank(name)) is not None}
    best = [name for name, value in ranks.items() if value == min(ranks.values())]
    if len(best) > 1:
        choices = " or ".join(f"{option} {name!r}" for name in best)
        raise Refusal(f"the columns {' and '.join(map(repr, best))} could each be {what}. Pass {choices}.")
    return best[0] if best else None


def side_of(name: str, rest: Iterable[str] = ()) -> str | None:
    """Whether a column speaks of a trip's start or its end."""
    said = [word for word in words(name) if word not in rest]
    for side, markers in (("end", END - {"stop"}), ("start", START)):
        if markers.intersection(said):
            return side
    return "end" if "stop" in said and not {"id", "code", "name"} & set(said) and len(words(name)) > 1 else None


def own_words(names: Iterable[str], others: Iterable[str]) -> set[str]:
    """The words that tell some columns from others, such as `return` in `ReturnTime` beside `CheckoutTime`."""
    return {word for name in names for word in words(name)} - {word for name in others for word in words(name)}
