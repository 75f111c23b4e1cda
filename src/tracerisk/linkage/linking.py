"""One attack on one background, from raw traces to ranked lists."""

from dataclasses import replace
from typing import Any

import numpy as np

from tracerisk.errors import Refusal
from tracerisk.kernels import Array
from tracerisk.linkage.attack import Assumptions, Attack, Hints
from tracerisk.linkage.shortlist import Shortlists
from tracerisk.messages import notice, progress
from tracerisk.shards import Shards
from tracerisk.stays import WAYPOINT_FOR_LINKING_S, to_visits
from tracerisk.tasks import NOBODY, Task
from tracerisk.traces import Traces


def link_people(
    attack: Attack[Any, Any], people: Traces, background: Traces, known: Array | None, assumptions: Assumptions
) -> tuple[Array, Shortlists]:
    """The background's person numbers, and each one's best candidates.

    `known` gives a release person, or `NOBODY`, per background person. Those pairs train the attack and are
    left out of the result.
    """
    people, background = (to_visits(traces, WAYPOINT_FOR_LINKING_S) for traces in (people, background))
    release = candidates = Shards.of(people)
    hints, queries = Hints(present=assumptions.share_present(background.people, people.people)), background
    if known is not None:
        paired = background.select(np.flatnonzero(known != NOBODY))
        hints = replace(hints, known_pairs=Task.of(release, [replace(paired, person=known[known != NOBODY])]))
        queries = background.select(np.flatnonzero(known == NOBODY))
        candidates = release.without(known) if assumptions.joint else release
        if not queries.people or not candidates.people:
            raise Refusal("The known pairs leave nobody to link. Leave some people out of --known-pairs.")
    attack.fit(release, background, hints)
    if chosen := [value for value in vars(attack.resolution).values() if value]:
        progress(f"Resolution: {', '.join(chosen)}")
    progress(f"Ranking candidates for {queries.people:,} people")
    found = attack.link(candidates, queries, assumptions).cut(assumptions.top)
    if unmatched := int(np.sum(~found.listed[:, 0])):
        notice(f"{unmatched:,} background people share no evidence with anyone in the release, and get no rows.")
    return queries.person, found
