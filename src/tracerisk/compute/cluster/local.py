"""`--scheduler local`: worker processes on this machine, which keep on disk what memory cannot hold."""

import logging
import os
import pickle
import signal
import sys
import tempfile
from collections.abc import Iterator, MutableMapping
from contextlib import contextmanager, suppress
from types import ModuleType
from typing import IO, Any
from unittest.mock import patch

import cloudpickle
import dask
import psutil
from dask.sizeof import sizeof
from distributed import Client, LocalCluster
from zict import Buffer

from tracerisk.compute.kernels import THREADS
from tracerisk.compute.memory import free_bytes
from tracerisk.errors import Refusal

LOOPBACK = "127.0.0.1"
WORKER_BYTES = 2e9
"""A worker's libraries and the temporary arrays of one task."""
MOST_WORKERS = 8
SETTINGS = {
    # Dask's own spilling writes files that outlive a killed run, and its pausing waits for that spilling.
    **{f"distributed.worker.memory.{stage}": False for stage in ("target", "spill", "pause", "terminate")},
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
}


@contextmanager
def local_client(workers: int | None = None) -> Iterator[Client]:
    """Bound to loopback, and under throwaway TLS keys, because whoever can reach a scheduler can run code on it."""
    free = free_bytes()
    workers = workers or int(max(min(THREADS, MOST_WORKERS, free // (2 * WORKER_BYTES)), 1))
    threads = str(max(THREADS // workers, 1))
    environment = {"NUMBA_NUM_THREADS": threads, "POLARS_MAX_THREADS": threads}
    kept_bytes = max(0.6 * (free - (workers + 1) * WORKER_BYTES) / workers, WORKER_BYTES / 10)
    with (
        dask.config.set(SETTINGS),
        dask.config.set({"distributed.nanny.pre-spawn-environ": {}}),
        patch.dict(os.environ, environment),
        _without_main_script(),
        LocalCluster(
            n_workers=workers, threads_per_worker=1, host=LOOPBACK, security=True, silence_logs=logging.CRITICAL,
            dashboard_address=f"{LOOPBACK}:0", scheduler_kwargs={"dashboard": False},
            worker_dashboard_address=None, memory_limit=None, data=(_store, {"kept_bytes": kept_bytes}),
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):  # fmt: skip
        yield client


@contextmanager
def _without_main_script() -> Iterator[None]:
    """A new process would otherwise run the caller's script again, and start a cluster of its own."""
    main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main


def _store(kept_bytes: float) -> MutableMapping[Any, Any]:
    """Runs in each worker as it starts."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the client, which then closes the workers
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
