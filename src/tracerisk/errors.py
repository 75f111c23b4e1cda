"""The one exception that tracerisk raises on purpose, and how to tell a lack of memory from a fault."""

import re
from importlib import import_module
from typing import Any

_NO_MEMORY = re.compile(
    r"(?i)cannot allocate memory|out of memory|bad_alloc|failed to map segment|can't start new thread"
    r"|(could not|failed to) spawn (a )?thread|resource temporarily unavailable|cannot map zero-fill"
)


class Refusal(ValueError):
    """The input or the request cannot be used. The message names the cause and the remedy."""


def is_lack_of_memory(error: BaseException | None) -> bool:
    """Libraries report it in their own ways: as a thread that does not start, or as one that cannot be loaded."""
    while error is not None:
        if isinstance(error, MemoryError) or (not isinstance(error, Refusal) and _NO_MEMORY.search(str(error))):
            return True
        error = error.__cause__
    return False


def optional(module: str, extra: str, purpose: str) -> Any:
    """Import a module from an extra, or name the command that installs it."""
    try:
        return import_module(module)
    except ImportError as error:
        if is_lack_of_memory(error):
            raise MemoryError from error
        raise Refusal(
            f"{purpose} needs the {extra} extra. In a clone of tracerisk, run: pip install '.[{extra}]'"
        ) from error
