"""The ways in which a background can differ from a release, and how much of each a real background shows."""

from dataclasses import dataclass
from enum import Enum

import numpy as np

from tracerisk.compute.kernels import Array
from tracerisk.compute.mixture import nearest_mixture
from tracerisk.data.traces import DAY_S, HOUR_S

MOST_TRUST = 0.85
"""In an estimated mix. The prior keeps the rest, so that no regime is forgotten."""
HALF_TRUST_QUERIES = 30
"""So many real queries earn half of that."""
SHRINKAGE = 0.05
"""Added to the covariance's diagonal, which many alike features would otherwise leave nearly singular."""


class Source(Enum):
    """Where an attacker's records come from."""

    COPIES = "records that the release has too"
    SOME_COPIES = "some of the release's records among others"
    OTHER_RECORDS = "other records, perhaps of the same stays and trips"
    OTHER_VISITS = "other visits from the same period"
    OWN_PERIOD = "other visits, from weeks in which the release does not see that person"
    EARLIER = "an earlier period"
    LATER = "a later period"
    OTHER_PLACES = "a service that records mostly other kinds of place"
    RICHER = "a service that records far more"
    RICHER_OWN_PERIOD = "a service that records far more, in other weeks"


@dataclass(frozen=True)
class Regime:
    """A source, seen with errors. Each query draws its own errors from the two ranges.

    Its `repr` keys an audit's draws, so renaming anything in it changes what a seed gives.
    """

    source: Source
    noise_m: tuple[float, float] = (0, 0)
    delay_s: tuple[float, float] = (0, 0)
    copied: float | None = None
    """For `SOME_COPIES`: the usual share of copies, if it is known."""
    coarse: bool = False
    """The release was coarsened, so a person's other visits can look just like one that it holds."""


Mix = dict[Regime, float]

_NOISES = ((0, 0), (20, 200), (200, 700), (700, 2_500))
_DELAYS = ((10, 600), (600, 2 * HOUR_S), (2 * HOUR_S, 16 * HOUR_S))
_ROUGH = (100, 1_000)
"""Ranges in metres and seconds, from a phone's own error to a remembered district and day."""

OVERLAPPING: Mix = {
    **{Regime(Source.COPIES, noise, delay): 2.5 for noise in _NOISES for delay in _DELAYS},
    Regime(Source.SOME_COPIES, (0, 0), _DELAYS[0]): 4,
    Regime(Source.SOME_COPIES, (0, 0), _DELAYS[2]): 4,
    Regime(Source.SOME_COPIES, _ROUGH, _DELAYS[1]): 4,
    # The same places on unrelated dates, as between reviews and check-ins.
    Regime(Source.SOME_COPIES, (0, 0), (DAY_S, 200 * DAY_S)): 4,
    Regime(Source.SOME_COPIES, _NOISES[1], (DAY_S, 200 * DAY_S)): 4,
    Regime(Source.OTHER_RECORDS): 16,
    Regime(Source.OTHER_VISITS): 12,
    Regime(Source.OTHER_VISITS, _NOISES[1]): 4,
    Regime(Source.OTHER_VISITS, _NOISES[2]): 4,
    Regime(Source.OWN_PERIOD): 14,
    Regime(Source.EARLIER): 9,
    Regime(Source.EARLIER, _ROUGH): 2,
    Regime(Source.LATER): 9,
    Regime(Source.LATER, _ROUGH): 2,
}
"""What to expect of a background from the release's own period, before looking at it.

The weights here and below are a judgement of which sources are common. `estimate_mix` corrects them.
"""


FROM_BACKGROUND: Mix = {
    Regime(Source.OTHER_PLACES): 16,
    Regime(Source.RICHER): 10,
    Regime(Source.RICHER_OWN_PERIOD): 14,
}
"""Further regimes for a background with long traces, which a sparse release cannot imitate."""


def apart(source: Source) -> Mix:
    """What to expect of a background from before or after the release."""
    mirror = Source.LATER if source is Source.EARLIER else Source.EARLIER
    return {
        Regime(source): 55,
        Regime(source, _NOISES[1]): 6,
        Regime(source, (200, 1_500)): 6,
        Regime(mirror): 25,
        Regime(Source.OTHER_VISITS): 8,
    }


def estimate_mix(prior: Mix, simulated: Array, regime: Array, absent: Array, real: Array, present: float) -> Mix:
    """The blend of regimes whose queries look, on average, like the real ones. No labels are needed.

    `simulated` and `real` describe one query per row; `regime` is each simulated query's place in `prior`.
    The real queries who are not in the release say nothing of the regime, so their part is taken out first.
    """
    target = real.mean(axis=0)
    if absent.any():
        target = (target - (1 - present) * simulated[absent].mean(axis=0)) / present
    simulated = simulated[~absent]
    seen, regime = np.unique(regime[~absent], return_inverse=True)
    means = np.array([simulated[regime == r].mean(axis=0) for r in range(len(seen))])
    spread = np.cov(simulated - means[regime], rowvar=False)
    whiten = np.linalg.inv(np.linalg.cholesky(spread + SHRINKAGE * np.diag(np.diag(spread) + 1e-3)))
    shares = nearest_mixture(means @ whiten.T, whiten @ target)
    trust = MOST_TRUST * len(real) / (len(real) + HALF_TRUST_QUERIES / present**2)
    mix = np.array(list(prior.values())) * (1 - trust) / sum(prior.values())
    mix[seen] += trust * shares
    return dict(zip(prior, mix.round(3).tolist(), strict=True))
