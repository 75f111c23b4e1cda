"""Cells and time bins as users name them: `exact`, `250m`, `h3:12`; `15min`, `1h`, `1d`, `1w`, `1mo`."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl
lazy import polars_h3

from tracerisk.compute.index import factorize
from tracerisk.compute.kernels import Array, in_chunks, kernel
from tracerisk.data.geo import METRES_PER_DEGREE
from tracerisk.data.traces import DAY_S, HOUR_S, WEEK_S, Traces
from tracerisk.errors import Refusal

_SECONDS = {"s": 1, "min": 60, "h": HOUR_S, "d": DAY_S, "w": WEEK_S}
_FIRST_MONDAY_S = 4 * DAY_S
_REMEMBERED_ROWS = 1_024
"""A row's width takes a cosine. So many rows of 50 m span a large city."""


@dataclass(frozen=True)
class Cell:
    """Squares of `metres`, H3 cells of resolution `h3`, or, with neither, the coordinates as they are."""

    metres: float | None = None
    h3: int | None = None

    @classmethod
    def parse(cls, text: str) -> Cell:
        plain = str(text).lower().replace(" ", "")
        if plain == "exact":
            return cls()
        if (found := re.fullmatch(r"h3:(\d\d?)", plain)) and int(found[1]) <= 15:
            return cls(h3=int(found[1]))
        if found := re.fullmatch(r"(\d+\.?\d*)(k?)m", plain):
            metres = float(found[1]) * (1_000 if found[2] else 1)
            if metres >= 0.1:
                return cls(metres)
        raise Refusal(f"{text!r} is no cell size. Use exact, a length such as 250m or 2km, or h3:0 to h3:15.")

    @property
    def side_m(self) -> float:
        """Of a square of the same area."""
        return self.metres or (0.0 if self.h3 is None else 2_087_450 / 7 ** (self.h3 / 2))

    def centres(self, lat: Array, lon: Array) -> tuple[Array, Array]:
        if not self.side_m:
            return lat, lon
        [keys] = self.keys(lat, lon)
        cell, first = factorize(keys)
        lat, lon = self.centres_of(keys[first])
        return lat[cell], lon[cell]

    def centres_of(self, keys: Array) -> tuple[Array, Array]:
        if self.metres:
            lat, lon = square_centres(keys, self.metres)
        else:
            cells = pl.DataFrame({"cell": keys})
            lat, lon = (
                cells.select(axis("cell")).to_series().to_numpy()
                for axis in (polars_h3.cell_to_lat, polars_h3.cell_to_lng)
            )
        return lat.round(7), lon.round(7)

    def keys(self, lat: Array, lon: Array) -> list[Array]:
        """Columns of 8-byte values that are all equal just for points in the same cell."""
        if self.metres is not None:
            squares = np.empty(len(lat), np.int64)
            in_chunks(_squares, len(lat), lat, lon, self.metres / METRES_PER_DEGREE, squares, least=100_000)
            return [squares]
        exact = [lat + 0.0, lon + 0.0]  # minus zero becomes zero
        if self.h3 is None:
            return exact
        place, first = factorize(*exact)
        points = pl.DataFrame({"lat": lat[first], "lon": lon[first]})
        return [points.select(polars_h3.latlng_to_cell("lat", "lon", self.h3)).to_series().to_numpy()[place]]


@kernel
def _columns(row: int, degrees: float) -> int:
    return max(int(np.rint(360 / degrees * np.cos(np.radians((row + 0.5) * degrees - 90)))), 1)


def _rows_and_widths(squares: Array, degrees: float) -> tuple[Array, Array]:
    rows, which = np.unique(squares >> 32, return_inverse=True)
    return squares >> 32, np.array([_columns(row, degrees) for row in rows.tolist()])[which]


def square_centres(squares: Array, metres: float) -> tuple[Array, Array]:
    degrees = metres / METRES_PER_DEGREE
    row, columns = _rows_and_widths(squares, degrees)
    return np.minimum((row + 0.5) * degrees - 90, 90), ((squares & 0xFFFFFFFF) + 0.5) / columns * 360 - 180


def squares_around(squares: Array, metres: float) -> Array:
    """Nine per square: three in its own row and in each row beside it. -1 where a pole leaves fewer."""
    degrees = metres / METRES_PER_DEGREE
    steps = np.array([-1, 0, 1])
    row, columns = _rows_and_widths(squares[:, None, None] + (steps[:, None] << 32), degrees)
    middle = ((square_centres(squares, metres)[1][:, None, None] + 180) / 360 * columns).astype(np.int64)
    exists = (row >= 0) & (row * degrees <= 180) & (steps + 1 < columns)
    return np.where(exists, (row << 32) + (middle + steps) % columns, -1).reshape(len(squares), 9)


@kernel
def _squares(start: int, stop: int, lat: Array, lon: Array, degrees: float, squares: Array) -> None:
    """Rows of equal height, each cut into a whole number of nearly square cells."""
    rows = np.full(_REMEMBERED_ROWS, -(2**62))
    widths = np.empty(_REMEMBERED_ROWS, np.int64)
    for i in range(start, stop):
        row = int((lat[i] + 90) / degrees)
        at = row & (_REMEMBERED_ROWS - 1)
        if rows[at] != row:
            rows[at] = row
            widths[at] = _columns(row, degrees)
        column = int((lon[i] + 180) / 360 * widths[at])
        squares[i] = (row << 32) + (column if 0 <= column < widths[at] else column % widths[at])


@dataclass(frozen=True)
class TimeBin:
    """Bins of `seconds` or of calendar `months`; with neither, all time is one bin."""

    seconds: float | None = None
    months: int | None = None

    @classmethod
    def parse(cls, text: str) -> TimeBin:
        plain = str(text).lower().replace(" ", "")
        if plain == "none":
            return cls()
        if (found := re.fullmatch(r"(\d+\.?\d*)(s|min|h|d|w)", plain)) and float(found[1]) >= 0.001:
            return cls(float(found[1]) * _SECONDS[found[2]])
        if found := re.fullmatch(r"([1-9]\d{0,3})mo", plain):
            return cls(months=int(found[1]))
        raise Refusal(f"{text!r} is no time bin. Use a length such as 30s, 15min, 1h, 1d, 1w or 1mo, or none.")

    @property
    def local(self) -> bool:
        """Days start at local midnight. Hours and less follow the file's clock, which a clock change cannot fold."""
        return bool(self.months or (self.seconds and self.seconds > HOUR_S))

    @property
    def length_s(self) -> float | None:
        return self.months * 30.44 * DAY_S if self.months else self.seconds

    def starts_s(self, traces: Traces) -> Array:
        """When each record's bin starts: on the wall clock if bins are `local`, and otherwise on the traces' own."""
        return self.starts_at(traces.local_s if self.local else traces.time_s)

    def starts_at(self, time_s: Array) -> Array:
        [key] = self._keys_at(time_s)
        if self.months:
            return (key * self.months).astype("M8[M]").astype("M8[s]").astype(np.float64)
        return key * (self.seconds or 0) + float(_FIRST_MONDAY_S)

    def keys(self, traces: Traces) -> list[Array]:
        return self._keys_at(traces.local_s if self.local else traces.time_s)

    def _keys_at(self, time_s: Array) -> list[Array]:
        if self.months:
            return [np.floor(time_s).astype("M8[s]").astype("M8[M]").astype(np.int64) // self.months]
        if self.seconds:
            return [np.floor((time_s - _FIRST_MONDAY_S) / self.seconds).astype(np.int64)]
        return []


def label_keys(traces: Traces) -> list[Array]:
    return [] if traces.label is None else [traces.label]
