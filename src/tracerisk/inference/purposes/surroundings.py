"""What lies within a radius of each point."""

import numpy as np
import polars as pl

from tracerisk.geo import to_space
from tracerisk.index import hash_table, number, slot_of
from tracerisk.kernels import Array, in_chunks, kernel, offsets_of


def points_of(table: pl.DataFrame, end: str = "") -> Array:
    return to_space(*(table[end + axis].to_numpy(writable=True) for axis in ("lat", "lon")))


def within(
    points: Array,
    things: Array,
    kind: Array,
    kinds: int,
    radius_m: float,
    group: Array | None = None,
    own_group: Array | None = None,
) -> tuple[Array, Array]:
    """Per point and kind: how many groups of things are within the radius, and the nearest one's distance, up to it.

    By default each thing is a group by itself. Things of a point's `own_group` do not count.
    """
    group = np.arange(len(kind)) if group is None else group
    own_group = np.full(points.shape[1], -1) if own_group is None else own_group
    cubes = _cubes(things, radius_m)
    cube, first = number(cubes)
    order, asked = (
        np.argsort(cube, kind="stable"),
        np.argsort(_cubes(points, radius_m)),
    )  # neighbours together, for the cache
    pair = number(group.astype(np.int64), kind.astype(np.int64))[0]
    index = (
        cubes[first],
        hash_table(cubes[first]),
        offsets_of(np.bincount(cube)),
        np.ascontiguousarray(things[:, order]),
    )
    about = (kind[order].astype(np.int32), group[order].astype(np.int64), pair[order], own_group.astype(np.int64))
    counts, squares = np.zeros((len(asked), kinds), np.float32), np.full((len(asked), kinds), radius_m**2, np.float32)
    in_chunks(_within, len(asked), asked, points, *index, *about, float(radius_m), counts, squares, least=5_000)
    return counts, np.sqrt(squares)


@kernel
def _cube(x: float, y: float, z: float, size_m: float) -> np.uint64:
    cube = (((np.int64(x // size_m) << 21) + np.int64(y // size_m)) << 21) + np.int64(z // size_m)
    return np.uint64(cube) * np.uint64(0x9E3779B97F4A7C15)


@kernel
def _cubes(xyz: Array, size_m: float) -> Array:
    cubes = np.empty(xyz.shape[1], np.uint64)
    for i in range(len(cubes)):
        cubes[i] = _cube(np.float64(xyz[0, i]), np.float64(xyz[1, i]), np.float64(xyz[2, i]), size_m)
    return cubes


@kernel
def _within(
    start: int, stop: int, asked: Array, points: Array, cubes: Array, table: Array, offsets: Array, things: Array,
    kind: Array, group: Array, pair: Array, own_group: Array, radius_m: float, counts: Array, squares: Array,
) -> None:  # fmt: skip
    counted_for = np.full(len(pair), -1, np.int32)
    for i in asked[start:stop]:
        x, y, z = np.float64(points[0, i]), np.float64(points[1, i]), np.float64(points[2, i])
        for n in range(27):
            slot = slot_of(
                _cube(
                    x + (n % 3 - 1) * radius_m, y + (n // 3 % 3 - 1) * radius_m, z + (n // 9 - 1) * radius_m, radius_m
                ),
                cubes,
                table,
            )
            for j in range(offsets[slot], offsets[slot + 1] if slot >= 0 else 0):
                squared = (things[0, j] - x) ** 2 + (things[1, j] - y) ** 2 + (things[2, j] - z) ** 2
                if squared <= radius_m**2 and group[j] != own_group[i]:
                    counts[i, kind[j]] += counted_for[pair[j]] != i
                    counted_for[pair[j]], squares[i, kind[j]] = i, min(squares[i, kind[j]], squared)
