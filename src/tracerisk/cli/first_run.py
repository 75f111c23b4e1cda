"""On a first run, a second process compiles the default attack while this one compiles the rest.

Numba compiles one kernel at a time in a process. The two meet only in its cache on disk, and the second sees no data.
"""

import gc
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

lazy import numpy as np

from tracerisk.compute.memory import free_bytes
lazy from tracerisk.assembly import build_traces
lazy from tracerisk.compute.draws import Draws
lazy from tracerisk.compute.kernels import THREADS, is_yet_to_be_cached
lazy from tracerisk.data.grids import Cell, TimeBin
lazy from tracerisk.data.shards import Shards
lazy from tracerisk.data.traces import WEEK_S
lazy from tracerisk.linkage.attack import Hints, Resolution
lazy from tracerisk.linkage.classic.wyci import Wyci
lazy from tracerisk.linkage.multiscale.attack import Multiscale
lazy from tracerisk.linkage.multiscale.compare import compare_pairs
lazy from tracerisk.linkage.multiscale.evidence import gather_evidence
lazy from tracerisk.linkage.multiscale.profiles import Profiles
lazy from tracerisk.linkage.shortlist import Shortlists, Wanted
lazy from tracerisk.linkage.training.regimes import Regime, Source
lazy from tracerisk.uniqueness.unicity import KnownPoints, matching_people

LEAST_FREE_BYTES = 3e9
"""The second process takes about 0.5 GB, which must not be missed by the first."""
PEOPLE, RECORDS_EACH = 30, 12
"""Of a made-up crowd: enough for the attack to take every step."""


@contextmanager
def compiling_ahead() -> Iterator[None]:
    if not _is_worthwhile():
        yield
        return
    nowhere = subprocess.DEVNULL
    with subprocess.Popen([sys.executable, "-P", "-m", __name__], stdin=nowhere, stdout=nowhere, stderr=nowhere) as own:
        try:
            yield
        finally:
            own.kill()


def _is_worthwhile() -> bool:
    return THREADS > 1 and is_yet_to_be_cached(compare_pairs) and free_bytes() > LEAST_FREE_BYTES


def _compile_default_attack() -> None:
    owner = np.repeat(np.arange(PEOPLE), RECORDS_EACH)
    time_s, lat, lon = np.random.default_rng(0).random((3, len(owner)))
    crowd, _ = build_traces(owner, time_s=time_s * WEEK_S, lat=lat, lon=lon)
    release = Shards.of(crowd)
    # Out of turn, because the first process starts on the search, and would compile the same.
    found = Shortlists.in_shard(crowd, np.zeros((PEOPLE, 1), np.int64), np.ones((PEOPLE, 1)))
    gather_evidence(release, crowd, found, np.zeros((crowd.records, 1), np.float32))
    Multiscale(0).fit(release, crowd, Hints(Regime(Source.OTHER_VISITS)))
    # What an audit needs next, in its order.
    Wyci(0, Resolution("200m")).score(release, crowd, Wanted(1))
    Profiles.of(crowd).in_crowd(release).compared(release, found.person)
    matching_people(release, KnownPoints.of(crowd, 2, Draws(0)), [Cell()], [TimeBin()])


if __name__ == "__main__":
    gc.disable()  # compiling makes many objects, and this process is short
    _compile_default_attack()
