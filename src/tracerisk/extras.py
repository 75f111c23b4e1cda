"""Optional dependencies."""

from importlib import import_module
from typing import Any

from tracerisk.errors import Refusal, is_lack_of_memory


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
