"""The audit's findings on what the data reveals about people."""

from dataclasses import asdict

import numpy as np
import polars as pl

from tracerisk.assessment.findings import Finding, HomeWork, NotAssessed, PairsAt, SensitiveVisits
from tracerisk.assessment.scenarios import Setting
from tracerisk.draws import Draws
from tracerisk.geo import displace, to_space
from tracerisk.grids import Cell
from tracerisk.index import number
from tracerisk.inference.anchors import Anchors, find_anchors
from tracerisk.inference.sensitive import near, sensitive_places
from tracerisk.kernels import Array
from tracerisk.messages import progress
from tracerisk.stats import Rate
from tracerisk.traces import DAY_S, Traces

CELLS = ("250m", "500m", "1km", "2km", "5km", "10km")
HEADLINE = "1km"
REGULAR_DAYS = 3
CONTROL_M = 300.0


def assess_inference(setting: Setting, pois: pl.DataFrame | None) -> list[Finding | NotAssessed]:
    progress("Homes and workplaces")
    parts = [vars(anchors).values() for anchors in setting.release.map(find_anchors)]
    anchors = Anchors(*map(np.concatenate, zip(*parts, strict=True)))
    return [
        Finding(**asdict(Rate.of(anchors.has_home)), name="home"),
        Finding(**asdict(Rate.of(anchors.has_work)), name="workplace"),
        _home_work(anchors),
        *_sensitive(setting, pois),
    ]


def _home_work(anchors: Anchors) -> Finding | NotAssessed:
    both = anchors.has_home & anchors.has_work
    if both.sum() < 2:
        return NotAssessed("home-work", "fewer than two people have both a home and a workplace that could be found")
    rates = {}
    for name in CELLS:
        cell = Cell.parse(name)
        homes, works = (
            cell.keys(anchors.home_lat[both], anchors.home_lon[both]),
            cell.keys(anchors.work_lat[both], anchors.work_lon[both]),
        )
        pair, _ = number(*homes, *works)
        rates[name] = asdict(Rate.of(np.bincount(pair)[pair] == 1))
    by_cell = [PairsAt(**rate, cell=name) for name, rate in rates.items()]
    return HomeWork(**rates[HEADLINE], name="home-work", cell=HEADLINE, by_cell=by_cell)


def _sensitive(setting: Setting, pois: pl.DataFrame | None) -> list[Finding | NotAssessed]:
    if pois is None:
        return [NotAssessed("sensitive-places", "no --pois file was given")]
    if not (kinds := sensitive_places(pois)):
        return [NotAssessed("sensitive-places", "no category in the --pois file names a sensitive kind of place")]
    people, counts = setting.release.people, setting.release.sum(_count_near, kinds, setting.draws.about("control"))
    return [
        SensitiveVisits(
            **asdict(Rate.from_share(ever / people, people, control / people)),
            name=f"near {kind}",
            kind=kind,
            count=ever,
            regulars=regulars,
        )
        for kind, (ever, regulars, control) in zip(kinds, counts.tolist(), strict=True)
    ]


def _count_near(shard: Traces, kinds: dict[str, Array], draws: Draws) -> Array:
    """Per kind: people ever near, people near on several days, and people near once their trace is moved a little."""
    bearing = shard.spread(2 * np.pi * draws.uniform(shard.fingerprint))
    moved = to_space(*displace(shard.lat, shard.lon, np.array(CONTROL_M), bearing))
    owner, day, counts = shard.owner, np.floor(shard.local_s / DAY_S), []
    for places in kinds.values():
        close = near(shard.xyz, places)
        days = np.bincount(owner[close][number(owner[close], day[close])[1]])
        counts.append([np.sum(days > 0), np.sum(days >= REGULAR_DAYS), np.sum(shard.total(near(moved, places)) > 0)])
    return np.array(counts)
