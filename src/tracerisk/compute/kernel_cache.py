"""Numba's cache of compiled code, made safe against upgrades and damage.

Numba judges a cached kernel by its own file alone. It would keep one whose helpers or constants in another file
have changed, and it fails on a cache file that is cut short.
"""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from pickle import loads
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

_HAS_KERNELS = re.compile(rb"^@\w*kernel$", re.MULTILINE)


@cache
def package_stamp() -> str:
    """The version, and the text of every file with kernels, which can change without it in an install from a clone."""
    digest = hashlib.sha256(version("tracerisk").encode())
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        source = path.read_bytes()
        if _HAS_KERNELS.search(source):
            digest.update(source)
    return digest.hexdigest()


class _CheckedFiles(IndexDataCacheFile):  # type: ignore[misc]
    """Each entry carries a checksum, because damaged machine code would crash the process or compute nonsense."""

    def save(self, key: Any, data: Any) -> None:
        content = dumps((self._source_stamp, key, data))
        super().save(key, (hashlib.sha256(content).digest(), content))

    def load(self, key: Any) -> Any:
        entry = super().load(key)
        if entry is None:
            return None
        checksum, content = entry
        if hashlib.sha256(content).digest() != checksum:
            return None
        # Two runs that compile at once can give their entries the same file name.
        stamp, stored_key, data = loads(content)
        return data if (stamp, stored_key) == (self._source_stamp, key) else None


class KernelCache(FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = (self._impl.locator.get_source_stamp(), package_stamp())
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, stamp)

    def is_empty(self) -> bool:
        try:
            return not self._cache_file._load_index()
        except Exception:  # as in `load_overload`
            return True

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba's own method first imports all that its compiler could need, for a quarter of a second.
        # Cached code needs just the runtime that manages its memory.
        rtsys.initialize(context)
        try:
            return self._load_overload(signature, context)
        except Exception:  # unpickling damaged bytes can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):  # a full disk, or a damaged index that cannot be replaced, only costs time
            super().save_overload(signature, compiled)
