"""How many people hold all of a few items. Common items are sets of bits, and rare ones are sorted lists."""

import numpy as np

from tracerisk.compute.index import Postings, Visitors, factorize
from tracerisk.compute.kernels import Array, in_chunks, kernel, ones_in
from tracerisk.data.traces import Traces

COMMON_SHARE = 1 / 256
"""From here on, a pass over the bits is quicker than one over the list."""
ONE = np.uint64(1)


def holders(shard: Traces, keys: Array, wanted: Array, slots: Array) -> Array:
    """Per row of `slots` among the `wanted` keys: how many people hold its first one, its first two, and so on.

    A slot that stands twice in a row takes two visits to match. A slot of -1 narrows nothing.
    """
    visitors = Visitors.of(shard.offsets, keys, wanted)
    slots = slots.astype(np.int64, copy=False)
    index = Postings.of(len(wanted), visitors.slot, visitors.position, visitors.count, np.int32)
    needed = np.column_stack([(slots[:, : k + 1] == slots[:, k, None]).sum(axis=1) for k in range(slots.shape[1])])
    common = (slots >= 0) & (np.diff(index.offsets)[slots] >= COMMON_SHARE * shard.people)
    row = np.full(slots.shape, -1)
    matches = np.zeros(slots.shape, np.int64)
    row[common], first = factorize(slots[common], needed[common])
    lists = (index.offsets, index.column, index.weight)
    bits = _as_bits(slots[common][first], needed[common][first], *lists, shard.people)
    in_chunks(_narrow, len(slots), slots, needed, row, bits, *lists, matches, least=2_000)
    return matches


@kernel
def _as_bits(slots: Array, needed: Array, offsets: Array, person: Array, visits: Array, people: int) -> Array:
    bits = np.zeros((len(slots), people // 64 + 1), np.uint64)
    for row in range(len(slots)):
        for at in range(offsets[slots[row]], offsets[slots[row] + 1]):
            bits[row, person[at] >> 6] |= np.uint64(visits[at] >= needed[row]) << np.uint64(person[at] & 63)
    return bits


@kernel
def _narrow(
    start: int,
    stop: int,
    slots: Array,
    needed: Array,
    row: Array,
    bits: Array,
    offsets: Array,
    person: Array,
    visits: Array,
    matches: Array,
) -> None:
    """Those who are left are bits until the first rare item, and a list from then on."""
    left = np.empty(bits.shape[1], np.uint64)
    few = np.empty(bits.shape[1] * 64 + 1, np.int32)
    for q in range(start, stop):
        listed, size = False, 0
        for k in range(slots.shape[1]):
            slot = slots[q, k]
            own = row[q, k]
            kept = 0
            if slot < 0:
                kept = size
            elif own >= 0 and not listed:
                for w in range(len(left)):
                    left[w] = bits[own, w] & left[w] if k else bits[own, w]
                    kept += int(np.int64(ones_in(left[w])))
            elif own >= 0:
                for n in range(size):
                    few[kept] = p = few[n]
                    kept += (bits[own, p >> 6] >> np.uint64(p & 63)) & ONE > 0
            elif not listed:
                for at in range(offsets[slot], offsets[slot + 1]):
                    few[kept] = p = person[at]
                    kept += visits[at] >= needed[q, k] and (not k or (left[p >> 6] >> np.uint64(p & 63)) & ONE > 0)
                listed = True
            else:
                at, last = offsets[slot], offsets[slot + 1]
                for n in range(size):
                    while at < last and person[at] < few[n]:
                        at += 1
                    few[kept] = few[n]
                    kept += at < last and person[at] == few[n] and visits[at] >= needed[q, k]
            matches[q, k] = size = kept
