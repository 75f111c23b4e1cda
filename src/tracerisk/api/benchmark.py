"""`tracerisk benchmark`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from tracerisk.api.arguments import check_range, check_share, files_in, names_in
from tracerisk.api.inputs import PostReading, linking_task, on_one_clock, read_both
from tracerisk.assessment.comparison import compare_attacks
from tracerisk.compute.cluster import Scheduler, cluster_at
from tracerisk.io.capacity import LINK
from tracerisk.io.options import Readable, Reading, Target
from tracerisk.io.output.targets import check_writable
from tracerisk.io.pairs import read_pairs
from tracerisk.io.saved_layout import read_options
from tracerisk.linkage.attack import Assumptions, Resolution
from tracerisk.linkage.registry import ATTACKS as LINKAGE
from tracerisk.linkage.registry import IN_AN_EXTRA, make_attack
from tracerisk.report.benchmark import FILES as BENCHMARK_FILES
from tracerisk.report.benchmark import Benchmark


def benchmark(
    release: Readable,
    background: Readable,
    key: Readable,
    *,
    attacks: str | Sequence[str] = (),
    candidates: int | None = None,
    known_pairs: Readable | None = None,
    pois: Readable | None = None,
    gazetteer: Readable | None = None,
    ner_model: str | None = None,
    cell: str | None = None,
    time_bin: str | None = None,
    tuned: bool = False,
    present: float | None = None,
    several_ids: bool = False,
    seed: int = 0,
    scheduler: Scheduler | None = None,
    out: Target | None = None,
    **reading: Unpack[Reading],
) -> Benchmark:
    """Compare attacks on a task with a key. With `out`, also write `benchmark.html` and `benchmark.json` there.

    Candidates are the whole release or, with `candidates=32`, the true match and 31 who share a place with the query.
    `tuned` adds each attack at its best resolution, marked as tuned with the key.
    """
    options = read_options(**reading)
    resolution = Resolution(cell, time_bin)
    names = names_in(attacks) or [name for name in LINKAGE if name not in IN_AN_EXTRA]
    attackers = [make_attack(name, seed, resolution, strict=False) for name in names]
    check_range("--candidates", 2 if candidates is None else candidates, 2, 1_000)
    check_share("--present", present)
    check_writable(
        files_in(out, BENCHMARK_FILES), (release, background, key, known_pairs, pois, gazetteer, *options.inputs)
    )
    with cluster_at(scheduler) as cluster:
        both = read_both(release, background, options, PostReading(gazetteer, ner_model), LINK, cluster)
        people, queries = on_one_clock(both)
        truth = read_pairs(key, queries, people, options.encoding)
        assumptions = Assumptions(present=present or 1.0, joint=not several_ids)
        task = linking_task(people, queries, assumptions, known_pairs, pois, options)
        comparison = compare_attacks(attackers, task, truth, assumptions, candidates, seed, tuned)
    result = Benchmark.of(comparison)
    if out:
        result.write(Path(out))
    return result
