"""Each query's best candidates so far, while the release streams past.

An entry packs a score and a position into one number, so that entries sort by score and then by lower position.
Lists are kept unsorted with room to spare, and are cut back when full: sorted insertion took half of a search.
"""

import numpy as np

from tracerisk.compute.kernels import Array, inline_kernel, kernel, ones_in

SCAN = 64
"""Queries are padded to a multiple of this."""
_LOW = np.uint64(0xFFFFFFFF)


@inline_kernel
def _packed(score: np.float32, position: int) -> np.uint64:
    """For a score of zero or more. Zero stands for no entry."""
    return (np.uint64(np.float32(score).view(np.uint32)) << np.uint64(32)) | (_LOW - np.uint64(position))


def empty_lists(queries: int, top: int, floor: Array | float = 0) -> tuple[Array, Array, Array]:
    """The `bar`, `sizes` and `entries` of `offer_to_all`. Only scores above a query's `floor` will be listed."""
    bar = np.zeros(-(-queries // SCAN) * SCAN, np.float32)
    bar[:queries] = floor
    return bar, np.zeros(len(bar), np.uint32), np.zeros((queries, 2 * top + 8), np.uint64)


def unpacked(entries: Array, top: int) -> tuple[Array, Array]:
    """The positions and scores of each row's best."""
    best = np.sort(entries, axis=1)[:, : -top - 1 : -1]
    positions = np.where(best > 0, (_LOW - (best & _LOW)).astype(np.int64), -1)
    return positions, (best >> np.uint64(32)).astype(np.uint32).view(np.float32).astype(np.float64)


@kernel
def offer_to_all(position: int, total: Array, bar: Array, sizes: Array, entries: Array, top: int) -> None:
    """`bar` is the score to beat on each list. Few beat it, so a run of queries is compared into one word."""
    for run in range(np.uint64(0), np.uint64(len(total)), np.uint64(SCAN)):
        better = np.uint64(0)
        for n in range(np.uint64(SCAN)):
            better |= np.uint64(total[run + n] > bar[run + n]) << n
        while better:
            rest = better & (better - np.uint64(1))
            q = run + ones_in((better ^ rest) - np.uint64(1))
            better = rest
            entries[q, sizes[q]] = _packed(total[q], position)
            sizes[q] += 1
            if sizes[q] == entries.shape[1]:
                sizes[q], bar[q] = _cut_back(entries[q], top)


@kernel
def _cut_back(entries: Array, top: int) -> tuple[int, np.float32]:
    """Keep at least the best `top`, at the front. Returns how many were kept, and a score that all of them reach."""
    low = high = entries[0]
    for entry in entries:  # an array's own min and max are slow to compile
        low = min(low, entry)
        high = max(high, entry)
    while low < high:
        middle = high - (high - low) // np.uint64(2)
        above = 0
        for entry in entries:
            above += entry >= middle
        if above < top:
            high = middle - np.uint64(1)
        else:
            low = middle
            high = middle if above <= top + top // 8 else high
    kept = 0
    for n in range(len(entries)):
        entry = entries[n]
        entries[n] = 0
        entries[kept] = entry * np.uint64(entry >= low)
        kept += entry >= low
    return kept, np.uint32(low >> np.uint64(32)).view(np.float32)
