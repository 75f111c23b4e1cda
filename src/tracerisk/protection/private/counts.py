"""The private model as a table of counts."""

from dataclasses import dataclass

import numpy as np

from tracerisk.compute.index import factorize
from tracerisk.compute.kernels import Array
from tracerisk.data.geo import distance_m
from tracerisk.data.typical_days import SATURDAY, weekday_of
from tracerisk.errors import Refusal
from tracerisk.protection.counts.geography import Geography, OneGrid, Squares
from tracerisk.protection.counts.periods import Periods
from tracerisk.protection.counts.table import Rows
from tracerisk.protection.private.model import Model

LEAST_PER_HOUR = {"visit": 0.5, "flow": 8.0}
"""A row is split by hours only while its parts expect so many records."""
SPLIT_FLOW = 6.0
SPLIT_NEAR_FLOW = 1.0
"""A pair of cells with so many moves is split. Near pairs are split sooner, or their moves would seem too long."""
LEAST_FLOW_CELL_M = 125.0
MOST_VALUES = 30_000_000
"""Cells times periods times hours, which are held in memory at once."""
MISFIT = {"visit": 0.3, "flow": 0.35}
LUMPS = {"visit": 6.0, "flow": 4.0}
"""Beside the noise, a count errs by such a share of itself, and as if its records came so many at a time.

With these, the margins cover 95% of the true counts on average in `benchmarks/releases.py`.
"""


@dataclass(frozen=True)
class _Cells:
    """Areas or pairs of them, before they are split by time."""

    areas: list[Array]
    levels: list[Array]
    records: Array
    region: Array
    sigma: Array
    """Of the noise in `records`."""


def private_rows(model: Model, grid: OneGrid | None, periods: Periods) -> tuple[Rows, Rows]:
    """Visits and flows, in the model's own areas or in the cells of a `grid`."""
    visits = _rows(model, _visit_cells(model, grid), periods, "visit")
    flows = _rows(model, _flow_cells(model, grid or model.leaves.geography), periods, "flow")
    return visits, flows


def _atoms(model: Model, geography: Geography, end: int) -> Array:
    """Of one end of the sampled moves."""
    moves = model.moves
    if isinstance(geography, Squares | OneGrid):
        return geography.atoms(*model.leaves.points(moves.leaf[end], moves.north[end], moves.east[end]))
    leaf: Array = moves.leaf[end]
    return leaf


def _visit_cells(model: Model, grid: OneGrid | None) -> _Cells:
    leaves = model.leaves
    total = model.population.visits
    if grid is None:
        sigma = leaves.sigma * total
        return _Cells([leaves.area], [leaves.level], leaves.share * total, model.region, sigma)
    leaf = model.moves.leaf[0]
    of_leaf = 1 / np.bincount(leaf)[leaf]
    atoms, first, cell = np.unique(_atoms(model, grid, 0), return_index=True, return_inverse=True)
    sigma = np.sqrt(np.bincount(cell, of_leaf * leaves.sigma[leaf] ** 2)) * total
    records = np.bincount(cell, of_leaf * leaves.share[leaf]) * total
    return _Cells([atoms], [np.zeros(len(atoms), np.int64)], records, model.region[leaf[first]], sigma)


def _flow_cells(model: Model, geography: Geography) -> _Cells:
    """Squares are split from the top down, so each row holds all moves between its two cells."""
    population = model.population
    records = model.moves.share * population.visits * population.moves_per_visit
    start, end = (_atoms(model, geography, end) for end in (0, 1))
    level = np.zeros(len(records), np.int64)
    if isinstance(geography, Squares):
        open_ = np.arange(len(records))
        least = geography.level_of(LEAST_FLOW_CELL_M)
        for own in range(geography.depth, least - 1, -1):
            level[open_] = own
            ends = [geography.areas(atoms[open_], own) for atoms in (start, end)]
            pair, first = factorize(*ends)
            centres = [geography.points(areas[first], np.full(len(first), own), 0.5, 0.5) for areas in ends]
            is_near = distance_m(*centres[0], *centres[1]) < 1.5 * geography.sides_m[own]
            is_split = np.bincount(pair, records[open_]) >= np.where(is_near, SPLIT_NEAR_FLOW, SPLIT_FLOW)
            open_ = open_[is_split[pair]]
    areas = [geography.areas(atoms, level) for atoms in (start, end)]
    pair, first = factorize(*areas, level)
    region = model.region[model.moves.leaf[0][first]]
    return _Cells(
        [own[first] for own in areas], [level[first]] * 2, np.bincount(pair, records), region, np.zeros(len(first))
    )


def _rows(model: Model, cells: _Cells, periods: Periods, kind: str) -> Rows:
    if len(cells.records) * len(model.period) * (24 // periods.least_hours if periods.is_clocked else 1) > MOST_VALUES:
        raise Refusal("These cells and periods would give too many rows. Use a coarser --grid or --time.")
    hours = _hours_per_period(model, periods)
    share = model.period_share[cells.region]
    cell, period = (axis.ravel() for axis in np.indices(share.shape))
    share = share.ravel()
    bands = np.array(periods.bands_h[:1] if periods.is_clocked else periods.bands_h)
    enough = cells.records[cell, None] * share[:, None] * bands / 24 >= LEAST_PER_HOUR[kind]
    band = bands[np.minimum((~enough).sum(axis=1), len(bands) - 1)]
    parts = 24 // band
    row = np.repeat(np.arange(len(cell)), parts)
    cell, period, band = cell[row], period[row], band[row]
    hour = (np.arange(len(row)) - np.repeat(parts.cumsum() - parts, parts)) * band
    region = cells.region[cell]
    share = share[row] * (hours[region, period, hour + band] - hours[region, period, hour])
    expected = cells.records[cell] * share
    # Rounding the running total keeps the sums of neighbouring rows.
    records = np.diff(np.rint(expected.cumsum()), prepend=0).astype(np.int64)
    variance = (cells.sigma[cell] * share) ** 2 + (MISFIT[kind] * expected) ** 2 + LUMPS[kind] * np.maximum(expected, 1)
    kept = records > 0
    return Rows(
        areas=[own[cell[kept]] for own in cells.areas],
        levels=[own[cell[kept]] for own in cells.levels],
        period=model.period[period[kept]],
        hour=hour[kept],
        hours=band[kept],
        records=records[kept],
        margin=np.ceil(1.96 * np.sqrt(variance[kept])).astype(np.int64),
    )


def _hours_per_period(model: Model, periods: Periods) -> Array:
    """By region, period and hour: the share of the day's visits before that hour, from 0 to 24."""
    dates = model.dates
    period = np.searchsorted(model.period, periods.numbers(dates.day * 86_400.0))
    weekend = np.bincount(period, dates.share * (weekday_of(dates.day) >= SATURDAY)) / np.bincount(period, dates.share)
    hours = model.hours[:, None, 0] * (1 - weekend[:, None]) + model.hours[:, None, 1] * weekend[:, None]
    return np.pad(hours.cumsum(axis=2), ((0, 0), (0, 0), (1, 0)))
