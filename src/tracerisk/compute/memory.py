"""How much memory a run may take."""

import os
from contextlib import suppress
from pathlib import Path

import psutil

from tracerisk.errors import Refusal

OVERRIDE = "TRACERISK_MEMORY_GB"
LEAST_ADDRESS_SPACE_BYTES = 2e9
"""What the libraries map as they load."""
CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def free_bytes() -> float:
    """The least of what the machine has free and what a container or `ulimit` leaves this process."""
    if stated := os.environ.get(OVERRIDE):
        try:
            return float(stated) * 1e9
        except ValueError:
            raise Refusal(f"{OVERRIDE} must be a number of gigabytes, not {stated!r}.") from None
    process = psutil.Process()
    free = [float(psutil.virtual_memory().available)]
    used = process.memory_info()
    for path in CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # no container, or one without a limit
            free.append(int(Path(path).read_text()) - used.rss)
    return max(min(*free, address_space_bytes() - used.vms), 0)


def address_space_bytes() -> float:
    """What `ulimit -v` allows."""
    process = psutil.Process()
    most = process.rlimit(psutil.RLIMIT_AS)[0] if hasattr(process, "rlimit") else -1
    return float(most) if most > 0 else float("inf")


def check_address_space() -> None:
    """Before the libraries load, because some of them hang or abort where they cannot."""
    if (most := address_space_bytes()) < LEAST_ADDRESS_SPACE_BYTES:
        raise Refusal(
            f"This process may address {most / 1e9:.1f} GB of memory, and the libraries alone need "
            f"{LEAST_ADDRESS_SPACE_BYTES / 1e9:.0f} GB. Raise the limit with ulimit -v."
        )
