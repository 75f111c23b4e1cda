"""Progress and notices. Both go through `logging`, because the library never prints."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

LOGGER = logging.getLogger("tracerisk")
ACCOUNT = logging.INFO + 5
"""The level of the line that says how a file was read. A command always shows it."""
_SECTIONS: ContextVar[tuple[str, ...]] = ContextVar("stages", default=())
_NOTICES: ContextVar[list[str] | None] = ContextVar("notices", default=None)


def progress(step: str) -> None:
    """Name the work that is starting. Silent unless the caller asks for INFO messages."""
    if all(_SECTIONS.get()):
        LOGGER.info(": ".join([*_SECTIONS.get(), step]))


@contextmanager
def progress_section(name: str, *, quiet: bool = False) -> Iterator[None]:
    """A longer piece of work, whose name goes before each of its steps. If `quiet`, those are not shown."""
    progress(name)
    token = _SECTIONS.set((*_SECTIONS.get(), "" if quiet else name))
    try:
        yield
    finally:
        _SECTIONS.reset(token)


def duration(seconds: float) -> str:
    for unit, length in (("years", 3.15e7), ("days", 86_400), ("hours", 3_600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{max(seconds, 2):.0f} seconds"


def notice(fact: str) -> None:
    """State something that changes how a result should be read. Shown by default."""
    LOGGER.warning(fact)
    if (notices := _NOTICES.get()) is not None:
        notices.append(fact)


@contextmanager
def collected_notices() -> Iterator[list[str]]:
    notices: list[str] = []
    token = _NOTICES.set(notices)
    try:
        yield notices
    finally:
        _NOTICES.reset(token)
