"""How much memory a run may take."""

import os
from contextlib import suppress
from pathlib import Path

import psutil

from tracerisk.errors import Refusal

OVERRIDE = "TRACERISK_MEMORY_GB"
CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def free_bytes() -> float:
    """The least of what the machine has free and what a container or `ulimit` leaves this process."""
    if stated := os.environ.get(OVERRIDE):
        try:
            return float(stated) * 1e9
        except ValueError:
            raise Refusal(f"{OVERRIDE} must be a number of gigabytes, not {stated!r}.") from None
    process, free = psutil.Process(), [float(psutil.virtual_memory().available)]
    used = process.memory_info()
    for path in CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # no container, or one without a limit
            free.append(int(Path(path).read_text()) - used.rss)
    if hasattr(process, "rlimit") and (most := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        free.append(most - used.vms)
    return max(min(free), 0)
