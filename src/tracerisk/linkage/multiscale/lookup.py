"""Which of the queries' keys each person of a shard has, found in one pass with no index of the shard."""

from typing import NamedTuple

import numpy as np

from tracerisk.compute.kernels import Array, inline_kernel, kernel, offsets_of
from tracerisk.data.traces import Traces
from tracerisk.linkage.multiscale.keys import LATTICES, fill_keys

BLOCK_RECORDS = 2_048
"""People are taken in blocks of about this many records, whose keys stay in the processor's cache."""
SLOT_BITS = np.uint64(24)
SLOT_MASK = np.uint64(2**24 - 1)
"""Room for every key of a batch of queries, beside 40 bits of the key itself."""
SIEVE_BITS = np.uint64(3)
"""The sieve has eight bytes per place in the table, and turns away nearly all other keys without a branch."""
REMEMBERED_PLACES = 2_048
"""More than nearly anyone returns to."""
LATTICE_SETTINGS = np.array([(1 / scale.cube_m, 1 / scale.bin_s, shift) for scale, shift in LATTICES])


class KeyTable(NamedTuple):
    """A hash table per lattice, end to end. An entry is a key's low bits and its slot plus one."""

    starts: Array
    bits: Array
    """Per lattice: the logarithm of its table's size, or zero if it has no keys."""
    entries: Array
    sieve: Array
    slots: int

    @classmethod
    def of(cls, keys: Array, lattice: Array) -> KeyTable:
        """A key's slot is its place in `keys`."""
        counts = np.bincount(lattice, minlength=len(LATTICES))
        bits = np.where(counts > 0, np.ceil(np.log2(3 * counts + 64)), 0).astype(np.uint64)
        starts = offsets_of(2 ** bits.astype(np.int64))
        table = cls(starts, bits, np.zeros(starts[-1], np.uint64), np.zeros(starts[-1], np.uint8), len(keys))
        _insert(table, keys, lattice)
        return table


class Points(NamedTuple):
    """What a shard's keys are made from. Person `p` has `offsets[p]:offsets[p + 1]`, each so many `repeats` times."""

    offsets: Array
    xyz: Array
    time_s: Array
    repeats: Array


def points_of(shard: Traces) -> tuple[Points, Points]:
    """For the lattices that have a time, and for the others, where a place that someone returns to is one point."""
    records = Points(shard.offsets, shard.xyz, shard.time_s, np.ones(shard.records, np.uint32))
    places = Points(
        np.zeros_like(shard.offsets), np.empty_like(shard.xyz), shard.time_s, np.zeros_like(records.repeats)
    )
    _merge_repeats(shard.offsets, shard.xyz.view(np.uint32), places.offsets, places.xyz.view(np.uint32), places.repeats)
    return records, places


@kernel
def _merge_repeats(offsets: Array, xyz: Array, place_offsets: Array, places: Array, repeats: Array) -> None:
    """Coordinates come as their bits. A repeat that is missed stays a point of its own, which changes no result."""
    latest = np.zeros(REMEMBERED_PLACES, np.uint64)
    size = np.uint64(0)
    for p in range(len(offsets) - 1):
        first = size
        for i in range(np.uint64(offsets[p]), np.uint64(offsets[p + 1])):
            x, y, z = xyz[0, i], xyz[1, i], xyz[2, i]
            places[0, size], places[1, size], places[2, size] = x, y, z
            bucket = (x * np.uint64(40_503) + y * np.uint64(15_791) + z) % np.uint64(REMEMBERED_PLACES)
            at = latest[bucket]
            is_repeat = (at >= first) & (places[0, at] == x) & (places[1, at] == y) & (places[2, at] == z)
            at = latest[bucket] = at if is_repeat else size
            repeats[at] += 1
            size += np.uint64(at == size)
        place_offsets[p + 1] = size


@inline_kernel
def _sieve_bit(key: np.uint64, bits: np.uint64) -> np.uint64:
    return (key >> (np.uint64(64) - bits - SIEVE_BITS)) & np.uint64(7)


@kernel
def _insert(table: KeyTable, keys: Array, lattice: Array) -> None:
    for slot in range(len(keys)):
        start = table.starts[lattice[slot]]
        stop = table.starts[lattice[slot] + 1]
        bits = table.bits[lattice[slot]]
        at = start + np.int64(keys[slot] >> (np.uint64(64) - bits))
        table.sieve[at] |= np.uint8(1) << _sieve_bit(keys[slot], bits)
        while table.entries[at]:
            at = at + 1 if at + 1 < stop else start
        table.entries[at] = (keys[slot] << SLOT_BITS) | np.uint64(slot + 1)


def blocks_of(offsets: Array) -> tuple[Array, int]:
    """The people at whom blocks start, with the end of the last, and the most records in any."""
    edges = np.union1d(np.searchsorted(offsets, np.arange(0, offsets[-1], BLOCK_RECORDS)), [len(offsets) - 1])
    return edges, int(np.diff(offsets[edges]).max())


@kernel
def tally_keys(
    table: KeyTable,
    lattice: int,
    points: tuple[Points, Points],
    first_person: int,
    last_person: int,
    keys: Array,
    passed: Array,
    seen: Array,
    slots: Array,
    visits: Array,
    ends: Array,
) -> None:
    """For a block of people: person `p` has the `slots[ends[p]:ends[p + 1]]`, each with so many `visits`.

    `keys` and `passed` are scratch space per record, and `seen` is per slot and left as zeros.
    """
    per_m = LATTICE_SETTINGS[lattice, 0]
    per_s = LATTICE_SETTINGS[lattice, 1]
    shift = LATTICE_SETTINGS[lattice, 2]
    offsets, xyz, time_s, repeats = points[0] if per_s else points[1]
    offsets = offsets[first_person : last_person + 1]
    first = offsets[0]
    last = offsets[-1]
    bits = table.bits[lattice]
    start, stop = table.starts[lattice], table.starts[lattice + 1]
    entries = table.entries[start:stop]
    sieve = table.sieve[start:stop]
    drop = np.uint64(64) - bits
    repeats = repeats[first:last]
    fill_keys(xyz[0, first:last], xyz[1, first:last], xyz[2, first:last], time_s[first:last], per_m, per_s, shift, keys)
    count = np.uint64(0)
    for p in range(len(offsets) - 1):
        for i in range(np.uint64(offsets[p] - first), np.uint64(offsets[p + 1] - first)):
            passed[count] = i
            key = keys[i]
            count += (sieve[key >> drop] >> _sieve_bit(key, bits)) & np.uint64(1)
        ends[p + 1] = count
    size = np.uint64(0)
    done = np.uint64(0)
    wrap = np.uint64(stop - start - 1)
    for p in range(len(offsets) - 1):
        own = size
        until = np.uint64(ends[p + 1])
        for i in range(done, until):
            key = keys[passed[i]]
            at = key >> drop
            wanted = key << SLOT_BITS
            while entries[at] and entries[at] & ~SLOT_MASK != wanted:
                at = (at + np.uint64(1)) & wrap
            if entries[at]:
                slots[size] = slot = (entries[at] & SLOT_MASK) - np.uint64(1)
                size += np.uint64(seen[slot] == 0)
                seen[slot] += repeats[passed[i]]
        for n in range(own, size):
            visits[n] = seen[slots[n]]
            seen[slots[n]] = 0
        ends[p + 1], done = size, until
