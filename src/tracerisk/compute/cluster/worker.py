"""A worker of `--scheduler local`, which keeps on disk what its memory cannot hold."""

import pickle
import tempfile
from collections.abc import Iterator, MutableMapping
from contextlib import suppress
from typing import IO, Any

import cloudpickle
import psutil
from dask.sizeof import sizeof
from distributed import Nanny
from zict import Buffer

from tracerisk.errors import Refusal


def nanny(scheduler: str, kept_bytes: float, **options: Any) -> Nanny:
    """What `dask spec` starts. A nanny replaces its worker if that dies."""
    return Nanny(scheduler, data=(_store, {"kept_bytes": kept_bytes}), **options)


def _store(kept_bytes: float) -> MutableMapping[Any, Any]:
    """Runs in each worker as it starts."""
    with suppress(AttributeError, OSError):  # not every system lets a process raise its number of open files
        process = psutil.Process()
        process.rlimit(psutil.RLIMIT_NOFILE, (process.rlimit(psutil.RLIMIT_NOFILE)[1],) * 2)
    store: MutableMapping[Any, Any] = Buffer({}, NamelessFiles(), kept_bytes, weight=lambda _, value: sizeof(value))
    return store


class NamelessFiles(MutableMapping[Any, Any]):
    """Values on disk in files without a name, which the system removes however the process ends."""

    def __init__(self) -> None:
        self.files: dict[Any, IO[bytes]] = {}

    def __setitem__(self, key: Any, value: Any) -> None:
        try:
            file = tempfile.TemporaryFile()  # noqa: SIM115
            cloudpickle.dump(value, file, protocol=5)
            file.flush()
        except OSError as error:
            raise Refusal(
                f"The folder for temporary files cannot hold the release ({error.strerror}). "
                "Free some space, or name another folder in TMPDIR."
            ) from error
        self.files[key] = file

    def __getitem__(self, key: Any) -> Any:
        self.files[key].seek(0)
        return pickle.load(self.files[key])

    def __delitem__(self, key: Any) -> None:
        self.files.pop(key).close()

    def __contains__(self, key: object) -> bool:
        return key in self.files

    def __iter__(self) -> Iterator[Any]:
        return iter(self.files)

    def __len__(self) -> int:
        return len(self.files)
