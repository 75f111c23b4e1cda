"""People whose visits near sensitive places the release shows."""

from dataclasses import asdict

import numpy as np
import polars as pl

from tracerisk.assessment.findings import Finding, NotAssessed, SensitiveVisits
from tracerisk.assessment.subject import Subject
from tracerisk.compute.draws import Draws
from tracerisk.compute.index import factorize
from tracerisk.compute.kernels import Array
from tracerisk.compute.stats import Rate
from tracerisk.data.geo import displace, to_space
from tracerisk.data.shards import Shards
from tracerisk.data.traces import DAY_S, Traces
from tracerisk.inference.sensitive import near, sensitive_places

REGULAR_DAYS = 3
"""One or two days can be passing by."""
CONTROL_M = 300.0
"""Far enough to leave the place, and near enough to stay in its neighbourhood."""


def assess_sensitive_visits(subject: Subject, pois: pl.DataFrame | None, draws: Draws) -> list[Finding | NotAssessed]:
    """A person counts if the original has them near a kind of place, and so does the release."""
    if pois is None:
        return [NotAssessed("sensitive-places", "no --pois file was given")]
    if not (kinds := sensitive_places(pois)):
        return [NotAssessed("sensitive-places", "no category in the --pois file names a sensitive kind of place")]
    published = subject.actual()
    people = subject.visits().people
    days, by_chance = _days_near(subject.visits(), np.arange(people), people, kinds, draws)
    if published.owner is not None:
        forms = (published.visits, *([published.restored] if published.can_be_restored else []))
        shown, by_chance = np.max([_days_near(form, published.owner, people, kinds, draws) for form in forms], axis=0)
        days = days * (shown > 0)
    return [
        SensitiveVisits(
            **asdict(Rate.of(days[n] > 0, float(np.mean(by_chance[n] > 0)))),
            name=f"near {kind}",
            kind=kind,
            count=int(np.sum(days[n] > 0)),
            regulars=int(np.sum(days[n] >= REGULAR_DAYS)),
        )
        for n, kind in enumerate(kinds)
    ]


def _days_near(visits: Shards, owner: Array, people: int, kinds: dict[str, Array], draws: Draws) -> Array:
    """By kind and person: the days near such a place; and the same once every trace is moved a little."""
    days = np.zeros((people, len(kinds), 2), np.int32)
    for ids, own in visits.map(_in_shard, kinds, draws.about("control")):
        np.add.at(days, owner[ids], own.T)
    return days.T


def _in_shard(shard: Traces, kinds: dict[str, Array], draws: Draws) -> tuple[Array, Array]:
    bearing = shard.spread(2 * np.pi * draws.uniform(shard.fingerprint))
    moved = to_space(*displace(shard.lat, shard.lon, np.array(CONTROL_M), bearing))
    owner = shard.owner
    day = np.floor(shard.local_s / DAY_S)

    def days_near(xyz: Array, places: Array) -> Array:
        close = near(xyz, places)
        return np.bincount(owner[close][factorize(owner[close], day[close])[1]], minlength=shard.people)

    days = [[days_near(xyz, places) for places in kinds.values()] for xyz in (shard.xyz, moved)]
    return shard.person, np.array(days, np.int32)
