"""A value in parts, which stay where they were computed. On one machine there is usually one part."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress, pairwise
from operator import add, getitem
from typing import Any

import numpy as np
import polars as pl

from tracerisk.compute.distinct import distinct
from tracerisk.compute.index import factorize
from tracerisk.compute.kernels import Array
from tracerisk.compute.machine import HERE, Calls, Handle, Machine

FAN_OUT = 32
"""Rows reach their part in steps of at most so many branches, or the tasks would grow with the size squared."""


@dataclass(frozen=True, eq=False)
class Parts[Value]:
    """Each method runs `work(part, *arguments)`. An argument that is `Parts` too gives its own matching part.

    Work must not change what it is given, since a lost part is computed again from the earlier ones.
    """

    handles: Sequence[Handle]
    machine: Machine = HERE

    @classmethod
    def here(cls, value: Value) -> Parts[Value]:
        return cls([value])

    def __len__(self) -> int:
        return len(self.handles)

    @property
    def only(self) -> Value:
        """The value itself, where it is whole in this process."""
        assert self.machine is HERE
        [value] = self.handles
        whole: Value = value
        return whole

    def then[Result](self, work: Callable[..., Result], *arguments: Any) -> Parts[Result]:
        aligned, calls, shared = self._arranged(work, arguments)
        return Parts(self.machine.start(aligned, calls, *shared), self.machine)

    def map[Result](self, work: Callable[..., Result], *arguments: Any) -> list[Result]:
        aligned, calls, shared = self._arranged(work, arguments)
        return self.machine.map(aligned, calls, *shared)

    def reduce[Result](
        self, combine: Callable[[Result, Result], Result], work: Callable[..., Result], *arguments: Any
    ) -> Result:
        aligned, calls, shared = self._arranged(work, arguments)
        return self.machine.reduce(combine, aligned, calls, *shared)

    def sum[Result](self, work: Callable[..., Result], *arguments: Any) -> Result:
        total: Result = self.reduce(add, work, *arguments)
        return total

    def concatenated(self, work: Callable[..., Array], *arguments: Any) -> Array:
        return np.concatenate(self.map(work, *arguments))

    def where(self, holds: Callable[[Value], object]) -> Parts[Value]:
        return replace(self, handles=list(compress(self.handles, self.map(holds))))

    def beside(self, value: Value) -> Parts[Value]:
        """With one more part, which is sent from here."""
        return replace(self, handles=[*self.handles, *self.machine.start(lambda own: own, [()], value)])

    def _arranged(
        self, work: Callable[..., Any], arguments: tuple[Any, ...]
    ) -> tuple[Callable[..., Any], Calls, list[Any]]:
        is_parts = [isinstance(argument, Parts) for argument in arguments]
        calls = list(zip(self.handles, *(own.handles for own in compress(arguments, is_parts)), strict=True))
        return partial(_in_order, work, is_parts), calls, [own for own in arguments if not isinstance(own, Parts)]


def _in_order[Result](work: Callable[..., Result], is_parts: list[bool], first: Any, *rest: Any) -> Result:
    own, shared = iter(rest[: sum(is_parts)]), iter(rest[sum(is_parts) :])
    return work(first, *(next(own if is_own else shared) for is_own in is_parts))


def numbered(keys: Parts[Array]) -> tuple[Parts[Array], int]:
    """Number the distinct keys of all parts in ascending order, and count them. Those pass through this process."""
    local = keys.then(_numbered_apart)
    in_order = distinct(np.concatenate(local.map(getitem, 1)))
    return local.then(lambda own: np.searchsorted(in_order, own[1])[own[0]]), len(in_order)


def _numbered_apart(keys: Array) -> tuple[Array, Array]:
    number, first = factorize(keys)
    order = np.argsort(keys[first])
    rank = np.empty(len(first), np.int64)
    rank[order] = np.arange(len(first))
    return rank[number], keys[first[order]]


def summed_by(frames: Parts[pl.DataFrame], *keys: str) -> pl.DataFrame:
    """The sums of the other columns over all parts. Within a part, no two rows have the same keys."""

    def together(one: pl.DataFrame, other: pl.DataFrame) -> pl.DataFrame:
        return pl.concat([one, other]).group_by(keys, maintain_order=True).sum().select(one.columns)

    return frames.reduce(together, lambda own: own)


def held_by_at_least(pairs: Parts[tuple[Array, Array]], least: int) -> Array:
    """From keys and their holders: the keys that so many different holders have."""
    frames = pairs.then(_distinct_pairs, len(pairs))
    return np.concatenate(shuffled(frames, len(pairs)).map(_common_keys, least))


def _distinct_pairs(pair: tuple[Array, Array], parts: int) -> pl.DataFrame:
    keys, holders = pair
    frame = pl.DataFrame({"key": keys, "holder": holders}).with_columns(shard=(pl.col("key") % parts).cast(pl.UInt32))
    return frame if parts == 1 else frame.unique()


def _common_keys(frame: pl.DataFrame, least: int) -> Array:
    keys = frame["key"].to_numpy()
    key, first = factorize(keys)
    _, once = factorize(key, frame["holder"].to_numpy())
    common: Array = keys[first[np.bincount(key[once], minlength=len(first)) >= least]]
    return common


def _split_frame(frame: pl.DataFrame, edges: list[int]) -> list[pl.DataFrame]:
    return [frame.filter(pl.col("shard").is_between(start, stop, "left")) for start, stop in pairwise(edges)]


def shuffled(frames: Parts[pl.DataFrame], count: int) -> Parts[pl.DataFrame]:
    """A frame for each value of the column `shard`, from 0 up to `count`. Rows keep their order."""
    return Shuffle(_split_frame, partial(pl.concat, how="diagonal")).of(frames, count)


@dataclass(frozen=True)
class Shuffle[Value]:
    """Moves the items of all parts into new parts."""

    split: Callable[[Value, list[int]], list[Value]]
    """Gives the items whose new part lies between each two of these edges."""
    join: Callable[[list[Value]], Value]

    def of(self, parts: Parts[Value], count: int) -> Parts[Value]:
        if len(parts) == count == 1:
            return parts
        return replace(parts, handles=self._delivered(parts.machine, parts.handles, 0, count))

    def _delivered(self, machine: Machine, values: Sequence[Handle], first: int, last: int) -> list[Handle]:
        branches = min(last - first, FAN_OUT)
        edges = [first + (last - first) * branch // branches for branch in range(branches + 1)]
        split = machine.start(self.split, [(value,) for value in values], edges)
        shares = [machine.start(getitem, [(parts, branch) for parts in split]) for branch in range(branches)]
        if branches == last - first:
            return machine.start(self.join, [(own,) for own in shares])
        delivered = []
        for (start, stop), own in zip(pairwise(edges), shares, strict=True):
            step = -(-len(own) // (stop - start))
            fewer = machine.start(self.join, [(own[at : at + step],) for at in range(0, len(own), step)])
            delivered += self._delivered(machine, fewer, start, stop) if stop - start > 1 else fewer
        return delivered
