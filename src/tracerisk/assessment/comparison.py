"""Several attacks on one task with a key, on equal terms."""

import time
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from tracerisk.assessment.runner import Trial
from tracerisk.compute.draws import Draws
from tracerisk.compute.kernels import Array
from tracerisk.compute.stats import Rate
from tracerisk.data.tasks import NOBODY
from tracerisk.errors import Refusal
from tracerisk.linkage.attack import Assumptions, Attack
from tracerisk.linkage.lineup import lineups
from tracerisk.linkage.link_input import LinkInput
from tracerisk.linkage.metrics import Ranks, claimed_for_f1, confidence
from tracerisk.linkage.shortlist import Shortlists, Wanted
from tracerisk.messages import progress_section

LISTED = 100
"""Against a whole release, candidates below this rank count as tied."""
RESAMPLES = 500
"""A dozen then fall beyond each end of the interval."""


@dataclass(frozen=True)
class Measure:
    """A mean with its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Entry:
    attack: str
    resolution: dict[str, str]
    seconds: float
    metrics: dict[str, Measure]
    curve: list[float]
    """The share whose true match is among the first 1, 2, 3 ... candidates."""
    tuned_with_key: bool = False
    """Whether the resolution is the one that ranks most people first, which no attacker could know."""

    @property
    def label(self) -> str:
        return f"{self.attack}*" if self.tuned_with_key else self.attack


@dataclass(frozen=True)
class Comparison:
    people: int
    candidates: int
    seed: int
    entries: list[Entry]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def compare_attacks(
    attacks: list[Attack[Any, Any]],
    task: LinkInput,
    truth: Array,
    assumptions: Assumptions,
    lineup: int | None,
    seed: int,
    tuned: bool = False,
) -> Comparison:
    """With `lineup`, each query has that many candidates and is attacked alone.

    With `tuned`, an attack that has resolutions to choose from gets a second entry, at the best of them.
    """
    release = task.candidates
    queries = task.queries
    truth = truth[task.queries.person]
    truth = np.where(release.holds(truth), truth, NOBODY)
    if not np.any(truth != NOBODY):
        raise Refusal("Every pair of the key is known, which leaves none to score. Keep some out of --known-pairs.")
    candidates = min(lineup or release.people, release.people)
    wanted = Wanted(min(LISTED, candidates))
    if lineup:
        wanted = Wanted(candidates, lineups(release, queries, truth, candidates, seed))
        assumptions = replace(assumptions, joint=False)
    entries = []
    half = Draws(seed).about("half").uniform(queries.fingerprint) < 0.5
    trial = Trial(task, truth, assumptions)

    def entry(attack: Attack[Any, Any]) -> Entry:
        start = time.perf_counter()
        task.fit(attack)
        found = trial.attempt(attack, wanted).found
        seconds = round(time.perf_counter() - start, 2)
        resolution = {name: value for name, value in asdict(attack.resolution).items() if value}
        return Entry(
            attack.name, resolution, seconds, *measure(found, attack.claimed(found), truth, candidates, half, seed)
        )

    for attack in attacks:
        with progress_section(attack.name):
            options = attack.resolutions()
            entries.append(entry(attack))
            if tuned and len(options) > 1:
                tried = [entry(type(attack)(seed, option)) for option in options if option != attack.resolution]
                best = max([entries[-1], *tried], key=lambda own: own.curve[0])
                entries.append(replace(best, tuned_with_key=True))
    return Comparison(int(np.sum(truth != NOBODY)), candidates, seed, entries)


def measure(
    found: Shortlists, claimed: Array | None, truth: Array, candidates: int, half: Array, seed: int
) -> tuple[dict[str, Measure], list[float]]:
    present = truth != NOBODY
    rng = Draws(seed).about("resample").generator()
    ranks = Ranks.of(found.rows(present), truth[present], candidates)
    per_query = {
        **{f"top{k}": ranks.within(k) for k in (1, 5, 10)},
        **{f"hit_precision{k}": ranks.hit_precision(k) for k in (5, 10)},
        "mrr": ranks.reciprocal_rank(),
        "ndcg": ranks.ndcg(),
        "auc": ranks.auc(),
    }
    metrics = {}
    for name, values in per_query.items():
        rate = Rate.of(values)
        bounded = Measure(rate.rate, rate.low, rate.high)
        metrics[name] = bounded if name.startswith("top") else _ratio(values, np.ones(len(values)), rng)
    right = np.zeros(len(truth))
    right[present] = per_query["top1"]
    if claimed is None:
        claimed = claimed_for_f1(confidence(found), right, present, half)
    metrics["f1"] = _ratio(2 * right * claimed, 1.0 * claimed + present, rng)
    return metrics, [round(float(ranks.within(k).mean()), 6) for k in range(1, min(LISTED, candidates) + 1)]


def _ratio(above: Array, below: Array, rng: np.random.Generator) -> Measure:
    """The ratio of two sums over the queries, with a bootstrap interval."""
    picks = (rng.integers(len(above), size=len(above)) for _ in range(RESAMPLES))
    resampled = [above[picked].sum() / max(below[picked].sum(), 1) for picked in picks]
    value = above.sum() / below.sum()
    low, high = np.quantile(resampled, [0.025, 0.975])
    return Measure(*(round(float(one), 6) for one in (value, min(low, value), max(high, value))))
