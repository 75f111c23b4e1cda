"""`tracerisk inspect`."""

from typing import Unpack

from tracerisk.io.options import Reading, ReadOptions, Source
from tracerisk.io.reader import read
from tracerisk.io.summary import Inspection


def inspect(data: Source, **reading: Unpack[Reading]) -> Inspection:
    """What tracerisk reads in a file: the columns it chose, the time span, the extent, and what it excluded."""
    return read(data, ReadOptions(**reading)).inspection
