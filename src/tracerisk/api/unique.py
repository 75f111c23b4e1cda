"""`tracerisk unique`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

import polars as pl

from tracerisk import defaults
from tracerisk.api.arguments import Target, check_range
from tracerisk.api.inputs import read_release
from tracerisk.errors import Refusal
from tracerisk.grids import Cell, TimeBin
from tracerisk.io.options import Reading, ReadOptions, Source
from tracerisk.io.output import check_writable, write_table
from tracerisk.uniqueness.attacks import ATTACKS as SINGLING_OUT
from tracerisk.uniqueness.attacks import TIMED, Knowledge


def unique(
    data: Source,
    attack: str = "location",
    points: int = defaults.POINTS,
    cell: str = defaults.CELL,
    *,
    time_bin: str = defaults.TIME_BIN,
    tolerance: float = 0.0,
    also_known: str | Sequence[str] = (),
    seed: int = 0,
    out: Target | None = None,
    **reading: Unpack[Reading],
) -> pl.DataFrame:
    """Each person's exact worst-case risk of being singled out by `points` facts, as `id, risk`.

    A risk of 1 means that some choice of facts fits nobody else. Nothing is random, so `seed` has no effect.
    """
    options, known = ReadOptions(**reading), Knowledge(points, Cell.parse(cell), TimeBin.parse(time_bin), tolerance)
    if attack not in SINGLING_OUT:
        raise Refusal(f"There is no attack {attack!r}. Pass --attack one of: {', '.join(SINGLING_OUT)}.")
    check_range("--points", points, 1, 1_000_000)
    check_range("--tolerance", tolerance, 0, 1)
    check_writable([Path(out)] if out else [], (data, options.places))
    people = read_release(data, options, also_known)
    matches = SINGLING_OUT[attack](people.local if attack in TIMED and known.time_bin.local else people.traces, known)
    risks = pl.DataFrame({"id": people.ids, "risk": 1 / matches}).sort("id")
    if out:
        write_table(risks, out)
    return risks
