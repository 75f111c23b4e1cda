"""Limits on size and nesting. They lie well above real use, and are checked before memory is spent."""

from xml.parsers import expat

import numpy as np

from tracerisk.compute.kernels import Array, kernel
from tracerisk.errors import Refusal

MB = 1_000_000
UNPACKED_BYTES = 16_000 * MB
UNCHECKED_BYTES = 128 * MB
"""Up to this size, any compression ratio is accepted."""
COMPRESSION_RATIO = 100
DOCUMENT_BYTES = 2_000 * MB
LINE_BYTES = 1 * MB
ROWS = 500_000_000
COLUMNS = 2_000
SHEET_CELLS = 50_000_000
FILES = 1_000_000
NESTING = 64
ARCHIVE_DEPTH = 3
"""Publishers pack a year of monthly archives. Only bombs go much deeper."""


def check(amount: int, limit: int, what: str, remedy: str = "Split the data, or save it as Parquet.") -> None:
    if amount > limit:
        raise Refusal(f"it has more than {limit:,} {what}, which is past the limit. {remedy}")


def check_unpacked(unpacked: int, packed: int) -> None:
    check(unpacked, UNPACKED_BYTES, "bytes when unpacked")
    if unpacked > max(UNCHECKED_BYTES, COMPRESSION_RATIO * packed):
        raise Refusal(
            f"it unpacks to over {COMPRESSION_RATIO} times its size, which is past the limit and typical of a "
            "compression bomb. If you trust it, unpack it yourself first."
        )


def check_xml(text: bytes) -> None:
    """Before a tree is built of it."""
    depth = 0

    def step(change: int) -> None:
        nonlocal depth
        depth += change
        check(depth, NESTING, "levels of nesting", "Export it again.")

    def entity(*_: object) -> None:
        raise Refusal("it declares XML entities, which tracks never need and bombs are made of. Export it again.")

    parser = expat.ParserCreate(namespace_separator=" ")
    parser.StartElementHandler = lambda *_: step(1)
    parser.EndElementHandler = lambda _: step(-1)
    parser.EntityDeclHandler = entity
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        raise Refusal(f"it is not valid XML, or is incomplete ({error}). Export it again.") from error


def check_json_nesting(data: bytes) -> None:
    check(_json_depth(np.frombuffer(data, np.uint8)), NESTING, "levels of nesting", "Export it as a flat table.")


@kernel
def _json_depth(data: Array) -> int:
    depth = deepest = 0
    quoted = escaped = False
    for byte in data:
        if quoted:
            quoted = escaped or byte != ord('"')
            escaped = not escaped and byte == ord("\\")
        elif byte == ord('"'):
            quoted = True
        elif byte == ord("[") or byte == ord("{"):
            depth += 1
            deepest = max(deepest, depth)
        elif byte == ord("]") or byte == ord("}"):
            depth = max(depth - 1, 0)
    return deepest
