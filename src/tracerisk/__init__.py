"""Measure how many people in location data could be singled out, linked or profiled, before sharing it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tracerisk.errors import Refusal

if TYPE_CHECKING:
    from tracerisk.api import audit, benchmark, demo, inspect, link, unique

__all__ = ["Refusal", "audit", "benchmark", "demo", "inspect", "link", "unique"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `tracerisk --help` does not wait for Numba and Polars.
    if name in __all__:
        return getattr(import_module("tracerisk.api"), name)
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
