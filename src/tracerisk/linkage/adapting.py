"""What an attacker does to a protected release before attacking it: average the noise, and stitch pseudonyms."""

from dataclasses import replace

import numpy as np

from tracerisk.geo import from_space
from tracerisk.kernels import Array, in_chunks, kernel
from tracerisk.linkage.attack import Resolution
from tracerisk.linkage.classic.lrcf import Lrcf
from tracerisk.linkage.shortlist import Wanted
from tracerisk.shards import Shards
from tracerisk.traces import Traces

MOST_AVERAGED = 500
"""Records to either side in time."""
NEIGHBOURS = 6
LEAST_LIKENESS = 0.5


def averaged(traces: Traces, noise_m: float) -> Traces:
    """Mean shift within each trace: repeated visits to one place close in on it, and lone visits stay put."""
    moved = np.empty(traces.xyz.shape)
    in_chunks(_mean_shift, traces.people, traces.offsets, traces.xyz, (1.8 * noise_m) ** 2, moved)
    lat, lon = from_space(*moved)
    return replace(traces, lat=lat, lon=lon)


@kernel
def _mean_shift(start: int, stop: int, offsets: Array, xyz: Array, reach_m2: float, moved: Array) -> None:
    for p in range(start, stop):
        for i in range(offsets[p], offsets[p + 1]):
            x, y, z = np.float64(xyz[0, i]), np.float64(xyz[1, i]), np.float64(xyz[2, i])
            for _ in range(3):
                count = sum_x = sum_y = sum_z = 0.0
                for j in range(max(i - MOST_AVERAGED, offsets[p]), min(i + MOST_AVERAGED, offsets[p + 1])):
                    if (xyz[0, j] - x) ** 2 + (xyz[1, j] - y) ** 2 + (xyz[2, j] - z) ** 2 <= reach_m2:
                        count, sum_x, sum_y, sum_z = count + 1, sum_x + xyz[0, j], sum_y + xyz[1, j], sum_z + xyz[2, j]
                if count:
                    x, y, z = np.float64(sum_x / count), np.float64(sum_y / count), np.float64(sum_z / count)
            moved[0, i], moved[1, i], moved[2, i] = x, y, z


def stitched(pieces: Traces, period: Array, cell_m: float) -> Array:
    """Per piece: a number for the chain that it seems to belong to.

    Pieces that share their places are joined, the most alike first, unless that would give one person two
    pseudonyms in one period. A piece with one place says too little.
    """
    likeness = Lrcf(0, Resolution(f"{cell_m}m"))
    telling = np.flatnonzero(np.diff(likeness.describe(pieces).offsets) >= 2)
    chain = np.arange(pieces.people)
    if len(telling) < 2:
        return chain
    some = replace(pieces.select(telling), person=telling)
    found = likeness.score(Shards.of(some), some, Wanted(NEIGHBOURS))
    row, place = np.nonzero(found.score >= LEAST_LIKENESS)
    order = np.argsort(-found.score[row, place], kind="stable")
    members = {piece: {own: piece} for piece, own in zip(telling.tolist(), period[telling].tolist(), strict=True)}
    for one, other in zip(telling[row[order]].tolist(), found.person[row, place][order].tolist(), strict=True):
        small, large = sorted((chain[one], chain[other]), key=lambda own: len(members[own]))
        if members[small].keys().isdisjoint(members[large]):
            chain[list(members[small].values())] = large
            members[large] |= members.pop(small)
    return chain
