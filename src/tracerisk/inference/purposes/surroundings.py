"""What lies within a radius of each point."""

import numpy as np
import polars as pl

from tracerisk.compute.index import factorize, hash_table, slot_of
from tracerisk.compute.kernels import Array, in_chunks, kernel, offsets_of
from tracerisk.data.geo import to_space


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

    By default each thing is a group by itself. With `group`, things of a point's `own_group` do not count.
    """
    cubes = _cubes(things, radius_m)
    kind = kind.astype(np.int64)
    grouped = group is not None
    group = np.arange(len(kind)) if group is None else group.astype(np.int64)
    own_group = np.full(points.shape[1], -1) if own_group is None else own_group.astype(np.int64)
    cube, first = factorize(cubes)
    order = np.lexsort((kind, cube))
    runs = np.flatnonzero(np.diff(cube[order] * kinds + kind[order], prepend=-1))
    index: tuple[Array, ...] = (cubes[first], hash_table(cubes[first]), offsets_of(np.bincount(cube[order][runs])))
    index += (np.append(runs, len(order)), kind[order][runs], np.ascontiguousarray(things[:, order], np.float32))
    about = (grouped, group[order], factorize(group, kind)[0][order], own_group)
    asked = np.argsort(_cubes(points, radius_m))  # neighbours together, for the cache
    counts = np.zeros((len(asked), kinds), np.float32)
    squares = np.full((len(asked), kinds), radius_m**2, np.float32)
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
def _scan(xs: Array, ys: Array, zs: Array, x: float, y: float, z: float, radius_m: float) -> tuple[int, float]:
    """How many are within the radius, and the least squared distance. Whole numbers let the loop be vectorised."""
    scale = np.float32(2**24 / radius_m**2)
    count = np.int32(0)
    least = np.int32(2**24)
    for j in range(len(xs)):
        dx = xs[j] - np.float32(x)
        dy = ys[j] - np.float32(y)
        dz = zs[j] - np.float32(z)
        squared = np.int32((dx * dx + dy * dy + dz * dz) * scale)
        count = np.int32(count + (squared <= 2**24))
        least = min(least, squared)
    return int(count), float(least / scale)


@kernel
def _within(
    start: int,
    stop: int,
    asked: Array,
    points: Array,
    cubes: Array,
    table: Array,
    offsets: Array,
    runs: Array,
    run_kind: Array,
    things: Array,
    grouped: bool,
    group: Array,
    pair: Array,
    own_group: Array,
    radius_m: float,
    counts: Array,
    squares: Array,
) -> None:
    """A run is the things of one kind in one cube."""
    counted_for = np.full(len(pair), -1, np.int32)
    xs = things[0]
    ys = things[1]
    zs = things[2]
    for i in asked[start:stop]:
        x, y, z = np.float64(points[0, i]), np.float64(points[1, i]), np.float64(points[2, i])
        for n in range(27):
            dx = (n % 3 - 1) * radius_m
            dy = (n // 3 % 3 - 1) * radius_m
            dz = (n // 9 - 1) * radius_m
            slot = slot_of(_cube(x + dx, y + dy, z + dz, radius_m), cubes, table)
            for run in range(offsets[slot], offsets[slot + 1] if slot >= 0 else 0):
                a = runs[run]
                b = runs[run + 1]
                kind = run_kind[run]
                if not grouped:
                    count, least = _scan(xs[a:b], ys[a:b], zs[a:b], x, y, z, radius_m)
                    counts[i, kind] = counts[i, kind] + count
                    squares[i, kind] = min(squares[i, kind], least)
                    continue
                for j in range(a, b):
                    squared = (xs[j] - x) ** 2 + (ys[j] - y) ** 2 + (zs[j] - z) ** 2
                    if squared <= radius_m**2 and group[j] != own_group[i]:
                        counts[i, kind] += counted_for[pair[j]] != i
                        counted_for[pair[j]] = i
                        squares[i, kind] = min(squares[i, kind], squared)
