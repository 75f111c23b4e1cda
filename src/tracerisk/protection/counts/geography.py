"""Nested areas to count in. Level 0 is the finest, and each area lies within one of the next level."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
import polars as pl

from tracerisk.compute.kernels import Array, in_chunks, inline_kernel, kernel
from tracerisk.data.geo import METRES_PER_DEGREE
from tracerisk.data.grids import Cell

OUTSIDE = -1
FINEST_M = 250 / 8
"""About a station's forecourt, and a halving of the usual sizes."""
LEAST_ROOT_M = 200_000.0
"""The largest squares hold a region, and are still square to within a few percent."""


class Geography(ABC):
    """An atom is an area of level 0. Atoms are numbered so that those of any one area follow each other."""

    @property
    @abstractmethod
    def sides_m(self) -> list[float]:
        """Per level: the side of a typical area."""

    @abstractmethod
    def atoms(self, lat: Array, lon: Array) -> Array:
        """Per point, or `OUTSIDE`."""

    @abstractmethod
    def areas(self, atoms: Array, level: int | Array) -> Array:
        """The number of each atom's area at that level."""

    @abstractmethod
    def describe(self, areas: Array, level: Array) -> pl.DataFrame:
        """`lat, lon, cell_m` of each, and any codes."""

    def level_of(self, side_m: float) -> int:
        """The finest whose areas are about so large."""
        return min(int(np.searchsorted(self.sides_m, 0.75 * side_m)), len(self.sides_m) - 1)

    def least_level(self, first: Array, last: Array) -> Array:
        """The finest at which two atoms share an area."""
        apart: Array = np.sum([self.areas(first, n) != self.areas(last, n) for n in range(len(self.sides_m))], axis=0)
        return apart


@dataclass(frozen=True)
class Squares(Geography):
    """A quadtree over rows of root squares. A number is the root's, followed by two bits for each halving."""

    finest_m: float = FINEST_M

    @property
    def depth(self) -> int:
        return max(int(np.ceil(np.log2(LEAST_ROOT_M / self.finest_m))), 0)

    @property
    def sides_m(self) -> list[float]:
        return [self.finest_m * 2**level for level in range(self.depth + 1)]

    @property
    def _degrees(self) -> float:
        return self.sides_m[-1] / METRES_PER_DEGREE

    @property
    def _first_in_row(self) -> Array:
        """Per row of roots from the south: the number of its first, and then the number of all."""
        middles = (np.arange(np.ceil(180 / self._degrees)) + 0.5) * self._degrees - 90
        columns = np.maximum(np.rint(360 / self._degrees * np.cos(np.radians(middles))), 1)
        return np.append(0, columns.cumsum()).astype(np.int64)

    @property
    def roots(self) -> int:
        return int(self._first_in_row[-1])

    def atoms(self, lat: Array, lon: Array) -> Array:
        atoms = np.empty(len(lat), np.int64)
        in_chunks(_fill_atoms, len(lat), lat, lon, self._degrees, self._first_in_row, self.depth, atoms, least=100_000)
        return atoms

    def areas(self, atoms: Array, level: int | Array) -> Array:
        areas: Array = atoms >> (2 * np.asarray(level, np.int64))
        return areas

    def points(self, areas: Array, level: Array, north: Array | float, east: Array | float) -> tuple[Array, Array]:
        """Within each area, at those shares of its side."""
        size = 2.0 ** (level - self.depth)
        atoms = areas << (2 * level.astype(np.int64))
        root = atoms >> (2 * self.depth)
        inner = atoms - (root << (2 * self.depth))
        first = self._first_in_row
        row = np.searchsorted(first, root, side="right") - 1
        lat = (row + _even_bits(inner >> 1) / 2**self.depth + north * size) * self._degrees - 90
        lon = (root - first[row] + _even_bits(inner) / 2**self.depth + east * size) / np.diff(first)[row] * 360 - 180
        return np.minimum(lat, 90), lon

    def describe(self, areas: Array, level: Array) -> pl.DataFrame:
        lat, lon = self.points(areas, level, 0.5, 0.5)
        return pl.DataFrame({"lat": lat.round(6), "lon": lon.round(6), "cell_m": self.finest_m * 2.0**level})


@dataclass(frozen=True)
class OneGrid(Geography):
    """The cells of `--grid`, with no larger ones."""

    cell: Cell

    @property
    def sides_m(self) -> list[float]:
        return [self.cell.side_m]

    def atoms(self, lat: Array, lon: Array) -> Array:
        return self.cell.keys(lat, lon)[0].astype(np.int64)

    def areas(self, atoms: Array, level: int | Array) -> Array:
        return atoms

    def describe(self, areas: Array, level: Array) -> pl.DataFrame:
        lat, lon = self.cell.centres_of(areas) if len(areas) else np.zeros((2, 0))
        return pl.DataFrame({"lat": lat, "lon": lon}).with_columns(cell_m=round(self.cell.side_m, 1))


_MASKS = (
    0x5555555555555555,
    0x3333333333333333,
    0x0F0F0F0F0F0F0F0F,
    0x00FF00FF00FF00FF,
    0x0000FFFF0000FFFF,
    0xFFFFFFFF,
)


def _even_bits(bits: Array) -> Array:
    bits = bits & _MASKS[0]
    for step, mask in enumerate(_MASKS[1:]):
        bits = (bits | (bits >> 2**step)) & mask
    return bits


@inline_kernel
def _spaced(bits: int) -> int:
    """With a zero before each bit."""
    for step in range(4, -1, -1):
        bits = (bits | (bits << (1 << step))) & _MASKS[step]
    return bits


@kernel
def _fill_atoms(
    start: int, stop: int, lat: Array, lon: Array, degrees: float, first_in_row: Array, depth: int, atoms: Array
) -> None:
    within = (1 << depth) - 1
    for i in range(start, stop):
        north = min(int((lat[i] + 90) / degrees * (within + 1)), ((len(first_in_row) - 1) << depth) - 1)
        row = north >> depth
        across = (first_in_row[row + 1] - first_in_row[row]) << depth
        east = int((lon[i] + 180) / 360 * across) % across
        root = first_in_row[row] + (east >> depth)
        atoms[i] = (root << (2 * depth)) | (_spaced(north & within) << 1) | _spaced(east & within)
