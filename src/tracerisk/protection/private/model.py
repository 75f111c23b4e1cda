"""The private model. Only `fit_model` sees the data, and it sees it only through the budget."""

from dataclasses import dataclass

import numpy as np

from tracerisk.compute.kernels import Array
from tracerisk.data.activity import Activity
from tracerisk.data.geo import distance_m
from tracerisk.data.traces import DAY_S
from tracerisk.data.typical_days import is_weekend
from tracerisk.errors import Refusal
from tracerisk.protection.counts.geography import Squares
from tracerisk.protection.counts.periods import Periods
from tracerisk.protection.counts.zones import Zones
from tracerisk.protection.private.budget import SKIP, Budget, Noisy
from tracerisk.protection.private.dates import Dates, measure_dates
from tracerisk.protection.private.leaves import Leaves, measure_leaves, regions_of
from tracerisk.protection.private.moves import LENGTHS_M, SAMPLE, Moves, fit_moves
from tracerisk.protection.private.population import Population, measure_population
from tracerisk.protection.private.shrinkage import nonnegative, shares, towards

HOUR_SHARE, REGION_TIME_SHARE, LENGTH_SHARE, FLOW_SHARE = 0.02, 0.05, 0.035, 0.13
LEAST_SIGMAS = 25.0
"""With fewer people than so many of the whole budget's sigma, hardly a cell stands out: 125 at an epsilon of 1."""
MOST_REGIONS = 160
"""There are as many as keep the noise in their flows bearable, and so many take OpenDP a second."""
MOST_PERIODS = 64
"""With more, each region's share of each would be all noise."""


@dataclass(frozen=True, eq=False)
class Model:
    population: Population
    leaves: Leaves
    moves: Moves
    dates: Dates
    region: Array
    """Per leaf."""
    hours: Array
    """By region, kind of day and hour: shares that add up to one over the hours."""
    period: Array
    period_share: Array
    """The periods' numbers, and by region their shares."""
    are_trips: bool


def fit_model(
    budget: Budget,
    activity: Activity,
    atoms: Array,
    geography: Squares | Zones,
    periods: Periods,
    rng: np.random.Generator,
    sample: int = SAMPLE,
) -> Model:
    """`rng` serves only for sampling from noisy results, so it need not be secret."""
    person = activity.person
    population = measure_population(budget, activity)
    people = population.people
    found = people >= LEAST_SIGMAS * budget.sigma(1) and measure_leaves(budget, geography, person, atoms, people)
    if not found:
        raise Refusal(
            "There are not enough people in one region for a private release: the noise would hide everything. It "
            f"takes about {4 * LEAST_SIGMAS * budget.sigma(1):,.0f}. Use a larger --epsilon, or --aggregate --exact."
        )
    leaves, leaf = found
    regions = int(np.clip(np.sqrt(people / budget.sigma(FLOW_SHARE)), 1, MOST_REGIONS))
    region = regions_of(leaves, regions)
    regions = int(region.max()) + 1
    own = np.append(region, SKIP)[leaf]

    def measure(name: str, share: float, who: Array, bins: Array, size: int) -> Noisy:
        return budget.weighted(name, share, who, bins, size, people)

    def by_region(name: str, share: float, bins: Array, overall: Array) -> Array:
        """Per region: shares that follow the overall ones as far as noise explains the difference."""
        joint = np.where((own == SKIP) | (bins == SKIP), SKIP, own * len(overall) + bins)
        noisy = measure(name, share, person, joint, regions * len(overall))
        counts = noisy.counts.reshape(regions, -1)
        expected = np.outer(np.bincount(region, leaves.share), overall) * max(counts.sum(), noisy.sigma)
        overall = shares(towards(counts.sum(axis=0), expected.sum(axis=0), noisy.sigma * np.sqrt(regions)))
        expected = np.outer(expected.sum(axis=1), overall)
        return shares(np.maximum(towards(counts, expected, noisy.sigma), expected / 10))

    hours = nonnegative(measure("hours", HOUR_SHARE, person, 24 * is_weekend(activity.local_s) + activity.hour, 48))
    hours = hours.reshape(2, 24)
    overall = shares(hours.sum(axis=0))
    dates = measure_dates(budget, person, (activity.local_s // DAY_S).astype(np.int64))
    period, of_day = np.unique(periods.numbers(dates.day * float(DAY_S)), return_inverse=True)
    period_share = np.tile(np.bincount(of_day, dates.share), (regions, 1))
    time_share = REGION_TIME_SHARE
    if 1 < len(period) <= MOST_PERIODS:
        time_share /= 2
        numbers = periods.numbers(activity.local_s)
        bins = np.where(np.isin(numbers, period), np.searchsorted(period, numbers), SKIP)
        period_share = by_region("periods per region", time_share, bins, period_share[0])
    regional = by_region("hours per region", time_share, activity.hour.astype(np.int64), overall)
    by_kind = shares(hours + overall * hours.sum() / 100) / overall

    start, end = activity.start, activity.end
    metres = distance_m(activity.lat[start], activity.lon[start], activity.lat[end], activity.lon[end])
    lengths = measure("lengths", LENGTH_SHARE, person[start], np.digitize(metres, LENGTHS_M), len(LENGTHS_M) + 1)
    pair = np.where((own[start] == SKIP) | (own[end] == SKIP), SKIP, own[start] * regions + own[end])
    flows = measure("flows", FLOW_SHARE, person[start], pair, regions**2)
    return Model(
        population=population,
        leaves=leaves,
        moves=fit_moves(leaves, region, shares(nonnegative(lengths)), flows, rng, sample),
        dates=dates,
        region=region,
        hours=shares(regional[:, None] * by_kind),
        period=period,
        period_share=period_share,
        are_trips=activity.are_trips,
    )
