"""What a run will take, judged from the size of its files before they are read."""

from dataclasses import dataclass

from tracerisk.compute.kernels import THREADS
from tracerisk.compute.memory import OVERRIDE, free_bytes
from tracerisk.errors import Refusal
from tracerisk.io.columns.choosing import side_of
from tracerisk.io.columns.names import LAT, PLACE, words
from tracerisk.io.formats.table import Table
from tracerisk.io.options import ReadOptions
from tracerisk.messages import duration, progress

LONG_S = 20
"""A shorter run is not worth an estimate."""
TRAINING_GB = 0.7
FULL_TRAINING_RECORDS = 100_000
"""Training takes more memory with every record up to so many, and no more beyond."""
SPEED_UP = 0.7
"""The power of the cores by which a run is taken to speed up, since parts of it use one."""


@dataclass(frozen=True)
class Cost:
    """Per million records on two cores, as `benchmarks/scale.py` measures it."""

    seconds: float
    gigabytes: float
    on_cluster: bool = True
    """Whether the command takes `--scheduler`."""
    trains: bool = False
    fixed_seconds: float = 0.0
    """What even a small file takes."""


INSPECT = Cost(0.2, 0.043)
LOAD = Cost(0.4, 0.25, on_cluster=False)
"""Four columns of text, beside the traces."""
UNIQUE = Cost(0.48, 0.07)
LINK = Cost(0.85, 0.04, trains=True)
AUDIT = Cost(4.5, 0.04, trains=True)
PROTECT = Cost(2.5, 0.2)
ADVISE = Cost(60.0, 0.3, trains=True, fixed_seconds=15.0)
BACKGROUND = Cost(85.0, 0.6)


def expected_records(tables: list[Table], options: ReadOptions) -> int:
    """A trip gives two. Its columns are only glanced at here, since reading will look at them closely."""
    names = tables[0].names if tables else []
    places = [name for name in names if (LAT | PLACE) & set(words(name))]
    ends = 1 + bool(options.end_lat or options.end_place or any(side_of(name, {"stop"}) == "end" for name in places))
    return ends * sum(table.size for table in tables)


def check_capacity(cost: Cost, records: int, background_records: int = 0) -> None:
    """Refuse a run that cannot fit in memory, and announce a long one."""
    release_gb = cost.gigabytes * records / 1e6
    background_gb = BACKGROUND.gigabytes * background_records / 1e6
    training_gb = cost.trains * TRAINING_GB * min(records / FULL_TRAINING_RECORDS, 1)
    needed_gb = release_gb + background_gb + training_gb
    free_gb = free_bytes() / 1e9
    if needed_gb > free_gb:
        remedy = "Use a machine with more memory"
        if background_gb > free_gb:
            remedy = "Split the background by person and link each part"
        elif cost.on_cluster:
            remedy = "Pass --scheduler local to work from disk, or use a machine with more memory"
        raise Refusal(
            f"About {records + background_records:,} records need about {needed_gb:,.2f} GB of memory, and "
            f"{free_gb:,.2f} GB is free. {remedy}; a sample of the people would overstate the risk. "
            f"If more memory is there, say so in {OVERRIDE}."
        )
    on_two_cores = cost.fixed_seconds + (cost.seconds * records + BACKGROUND.seconds * background_records) / 1e6
    seconds = on_two_cores * (2 / THREADS) ** SPEED_UP
    if seconds > LONG_S:
        progress(f"This should take about {duration(seconds)} and {needed_gb + 1:.0f} GB")
