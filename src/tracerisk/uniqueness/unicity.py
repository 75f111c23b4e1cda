"""Unicity (de Montjoye et al. 2013): how many people match a few records that are drawn at random."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from tracerisk.draws import Draws, hashed
from tracerisk.grids import Cell, TimeBin, label_keys
from tracerisk.index import Postings, Visitors
from tracerisk.kernels import Array, in_chunks, in_threads, kernel
from tracerisk.shards import Shards
from tracerisk.tasks import VisitOrder
from tracerisk.traces import Traces


@dataclass(frozen=True)
class Draw:
    """Up to `points` records of each tested person, and the order in which the attacker learns them."""

    records: Traces
    turn: Array
    points: int

    @classmethod
    def of(cls, tested: Traces, points: int, draws: Draws) -> "Draw":
        order = VisitOrder.of(tested, draws, grouped=False)
        return cls(order.known(points), order.turn[order.among_first(points)], points)


def matching_people(release: Shards, draw: Draw, cells: Sequence[Cell], bins: Sequence[TimeBin]) -> Array:
    """By cell, time bin, tested person and number of points: the people who match, the person included."""
    return release.sum(_count, draw, cells, bins)


def _count(shard: Traces, draw: Draw, cells: Sequence[Cell], bins: Sequence[TimeBin]) -> Array:
    both = (shard, draw.records)

    def for_bin(places: list[Array], time_bin: TimeBin) -> Array:
        theirs, ours = (
            place + sum(key.view(np.uint64) * np.uint64(0x9E3779B97F4A7C15) for key in time_bin.keys(traces))
            for place, traces in zip(places, both, strict=True)
        )
        wanted, slot = np.unique(ours, return_inverse=True)
        slots = np.full((draw.records.people, draw.points), -1)
        slots[draw.records.owner, draw.turn] = slot
        return holders(shard, theirs, wanted, slots)

    table = []
    for cell in cells:
        places = [hashed(cell.keys(t.lat, t.lon) + label_keys(t)) for t in both]
        table.append(in_threads(partial(for_bin, places), bins))
    return np.array(table)


def holders(shard: Traces, keys: Array, wanted: Array, slots: Array) -> Array:
    """Per row of `slots` among the `wanted` keys: how many people hold its first one, its first two, and so on."""
    visitors, matches = Visitors.of(shard.offsets, keys, wanted), np.zeros(slots.shape, np.int64)
    index = Postings.of(len(wanted), visitors.slot, visitors.position, visitors.count)
    lists = (index.offsets, index.column, index.weight)
    in_chunks(_narrow, len(slots), slots.astype(np.int64, copy=False), *lists, shard.people, matches, least=2_000)
    return matches


@kernel
def _narrow(
    start: int, stop: int, slots: Array, offsets: Array, person: Array, visits: Array, people: int, matches: Array
) -> None:
    """Intersect each row's lists one after another. A place drawn twice takes two visits to match."""
    left = np.empty(people, np.int32)
    for q in range(start, stop):
        size = 0
        for k in range(slots.shape[1]):
            slot = slots[q, k]
            if slot >= 0:
                needed, at, last, kept = 0, offsets[slot], offsets[slot + 1], 0
                for earlier in range(k + 1):
                    needed += slots[q, earlier] == slot
                if k == 0:
                    for kept in range(last - at):
                        left[kept] = person[at + kept]
                    kept = last - at
                for candidate in left[:size]:
                    stride = 1  # gallop, because one list is often far shorter than the other
                    while at + stride < last and person[at + stride] < candidate:
                        at, stride = at + stride, 2 * stride
                    while at < last and person[at] < candidate:
                        stride = max(stride // 2, 1)
                        at += stride if at + stride < last and person[at + stride] <= candidate else stride == 1
                    if at < last and person[at] == candidate and visits[at] >= needed:
                        left[kept] = candidate
                        kept += 1
                size = kept
            matches[q, k] = size
