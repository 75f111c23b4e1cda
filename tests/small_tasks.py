"""Linkage tasks that are small enough for a slow, literal formula."""

import numpy as np
import pytest
from helpers import few_records, traces_of

from tracerisk.data.geo import METRES_PER_DEGREE
from tracerisk.data.shards import Shards
from tracerisk.linkage.attack import Hints, Resolution
from tracerisk.linkage.registry import make_attack
from tracerisk.linkage.shortlist import Wanted

SIZE_M = 200


def on_a_meridian(rows):
    """Places become the centres of cells in neighbouring rows at the equator."""
    step = SIZE_M / METRES_PER_DEGREE
    first = (90 // step + 0.5) * step - 90
    return [(who, time_s, first + round((lat - 50) * 50) * step, 0.0005) for who, time_s, lat, _ in rows]


def visits(rows):
    """Per person: `(hour, latitude)` in time order."""
    people = {}
    for who, time_s, lat, _ in sorted(rows):
        people.setdefault(who, []).append((int(time_s // 3600), lat))
    return people


TASKS = (few_records(people=4, hours=8, most=25).map(on_a_meridian), few_records(2, 6, 8, 8).map(on_a_meridian))


def all_scores(name, release_rows, query_rows, shards=2):
    """The fitted attack, and `{(query, candidate): score}`."""
    release, queries = traces_of(release_rows), traces_of(query_rows)
    attack, sharded = make_attack(name, 0, Resolution(f"{SIZE_M}m", "1h"), strict=False), Shards.of(release, shards)
    attack.fit(sharded, queries, Hints())
    found = attack.score(sharded, queries, Wanted(release.people, np.tile(release.person, (queries.people, 1))))
    best = attack.score(sharded, queries, Wanted(2)).cut(2)
    assert best.score[best.listed] == pytest.approx(found.cut(2).score[best.listed[:, : release.people]])
    return attack, {
        (queries.person[q], found.person[q, k]): found.score[q, k] for q, k in np.ndindex(found.score.shape)
    }
