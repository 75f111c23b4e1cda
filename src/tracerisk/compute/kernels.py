"""Compile hot loops with Numba and spread them over the cores.

Kernels release the GIL and run on plain threads. Against `parallel=True` that compiles several times
faster, balances uneven work, lets Ctrl-C through between chunks and is safe inside a caller's threads.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import Context, copy_context
from functools import cache
from itertools import pairwise
from typing import Any, cast

import numba
import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from tracerisk.compute.kernel_cache import KernelCache

Array = NDArray[Any]

THREADS: int = numba.config.NUMBA_NUM_THREADS
_running_jobs: set[object] = set()
"""Those of `side_by_side`. They divide the cores, since more threads than cores only hand the GIL back and forth."""


def _compile[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    # No kernel is passed around as a C function, and that wrapper takes time to compile.
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(function)
    with suppress(RuntimeError):  # neither the package's folder nor the user's cache can be written
        compiled._cache = KernelCache(function)
    return cast(Function, compiled)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first use and cache on disk."""
    return _compile(function, fastmath=False)


def is_yet_to_be_cached(compiled: Any) -> bool:
    """Whether a kernel has a cache on disk, with nothing in it for this version."""
    return isinstance(compiled._cache, KernelCache) and compiled._cache.is_empty()


def inline_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """For a small helper in a hot loop, where passing arrays would cost more than its work."""
    return _compile(function, inline="always")


def vector_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Like `kernel`, but sums may be reordered so that they vectorise. No NaN or infinity may reach it.

    Its helpers must be `inline_kernel`s. One that is called is optimised differently when it comes from the cache,
    so a first run would differ from later ones in its last digits.
    """
    return _compile(function, fastmath=True)


@inline_kernel
def log32(x: np.float32) -> np.float32:
    """The logarithm of a positive number to six digits, in arithmetic that a loop can vectorise."""
    shifted = np.float32(x).view(np.int32) - np.int32(0x3F3504F3)  # so that the mantissa lies around 1
    mantissa = np.int32((shifted & np.int32(0x7FFFFF)) + np.int32(0x3F3504F3)).view(np.float32)
    ratio = (mantissa - np.float32(1)) / (mantissa + np.float32(1))
    square = ratio * ratio
    series = np.float32(2) + square * (np.float32(0.6665562) + square * np.float32(0.4120199))
    result: np.float32 = np.float32(np.int32(shifted >> 23)) * np.float32(0.6931472) + ratio * series
    return result


@inline_kernel
def floor64(x: float) -> np.int64:
    """The floor of a number below 2**51, in arithmetic that a loop can vectorise. A cast takes twice as long."""
    # At this size a float's last bit counts ones, so its bits differ from the constant's by the whole number.
    ones_last = np.float64(1.5 * 2**52)
    return np.float64(np.floor(x) + ones_last).view(np.int64) - ones_last.view(np.int64)


@inline_kernel
def ones_in(word: np.uint64) -> np.uint64:
    """The compiler turns this into one instruction."""
    word -= (word >> np.uint64(1)) & np.uint64(0x5555555555555555)
    word = (word & np.uint64(0x3333333333333333)) + ((word >> np.uint64(2)) & np.uint64(0x3333333333333333))
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return (word * np.uint64(0x0101010101010101)) >> np.uint64(56)


@kernel
def count_below(in_order: Array, value: float) -> int:
    """As `np.searchsorted`, which takes a kernel ten times as long to compile."""
    low = 0
    high = len(in_order)
    while low < high:
        middle = (low + high) // 2
        if in_order[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low


def from_threads[Item, Result](work: Callable[[Item], Result], items: Iterable[Item], threads: int) -> Iterator[Result]:
    """`work(item)` for every item, in order, each as soon as it is there."""
    items = list(items)
    if len(items) == 1 or threads == 1:  # starting a thread costs more than many a small job
        yield from map(work, items)
        return
    pool = ThreadPoolExecutor(threads)
    try:
        yield from pool.map(work, items)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def in_threads[Item, Result](work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    return list(from_threads(work, items, own_threads()))


def own_threads() -> int:
    """The caller's share of the cores."""
    return max(THREADS // max(len(_running_jobs), 1), 1)


def side_by_side[Result](jobs: Iterable[Callable[[], Result]], threads: int) -> list[Result]:
    """Each job sees the caller's context, and so reports its progress as the caller would."""
    return list(from_threads(_run_job, [(copy_context(), job) for job in jobs], threads))


def _run_job[Result](with_context: tuple[Context, Callable[[], Result]]) -> Result:
    context, job = with_context
    _running_jobs.add(job)
    try:
        return context.run(job)
    finally:
        _running_jobs.discard(job)


def one_blas_thread() -> Any:
    """A context for work that has a thread per core already."""
    return _thread_pools().limit(limits=1, user_api="blas")


@cache
def _thread_pools() -> ThreadpoolController:
    """Finding the libraries takes longer than many a small job."""
    return ThreadpoolController()


def in_chunks[Result](
    work: Callable[..., Result], count: int, *arguments: Any, least: int = 64, per_thread: int = 16
) -> list[Result]:
    """`work(start, stop, *arguments)` over slices of `range(count)` of at least `least` items each."""
    chunks = min(count // least, per_thread * THREADS)
    if chunks <= 1:
        return [work(0, count, *arguments)]
    edges = [count * chunk // chunks for chunk in range(chunks + 1)]
    return in_threads(lambda edge: work(*edge, *arguments), pairwise(edges))


def frozen(values: Array, kind: type = np.float64) -> Array:
    """A read-only view: Numba would otherwise compile once for writable arrays and once for the rest."""
    view: Array = np.ascontiguousarray(values, kind).view()
    view.flags.writeable = False
    return view


def offsets_of(counts: Array) -> Array:
    """Where each group starts, and where the last one ends."""
    offsets = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=offsets[1:])
    return offsets


def ranges(starts: Array, counts: Array) -> Array:
    """`start, start + 1, ...` for `count` steps, for every pair, end to end."""
    offsets = offsets_of(counts)
    indexes: Array = np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], counts)
    return indexes
