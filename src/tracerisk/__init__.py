"""Measure how many people in location data could be singled out, linked or profiled, before sharing it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tracerisk.errors import Refusal

if TYPE_CHECKING:
    from tracerisk.api.advise import advise
    from tracerisk.api.audit import audit, demo
    from tracerisk.api.benchmark import benchmark
    from tracerisk.api.geoparse import download, geoparse
    from tracerisk.api.inspect import inspect
    from tracerisk.api.link import link
    from tracerisk.api.protect import protect
    from tracerisk.api.purpose import purpose
    from tracerisk.api.unique import unique

__all__ = [
    "Refusal",
    "advise",
    "audit",
    "benchmark",
    "demo",
    "download",
    "geoparse",
    "inspect",
    "link",
    "protect",
    "purpose",
    "unique",
]
_HOUSED_WITH = {"demo": "audit", "download": "geoparse"}


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that no command waits for another's libraries.
    if name in __all__:
        return getattr(import_module(f"tracerisk.api.{_HOUSED_WITH.get(name, name)}"), name)
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
