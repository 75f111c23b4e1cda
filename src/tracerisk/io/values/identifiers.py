"""Ids as text, and ids that name a person outright."""

import polars as pl

from tracerisk.errors import Refusal

DIRECT = {
    "e-mail addresses": r"^[^@\s]+@[^@\s]+\.[^@\s]+$",
    "phone numbers": r"^(\+|00)[1-9][\d ()./-]{7,18}$|^\(?\d{2,5}\)?[ ./-]\d{3,4}[ ./-]?\d{3,5}$|^0[1-9]\d{8,10}$",
    "advertising or device ids": r"(?i)^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$|^([0-9a-f]{2}[:-]){5}[0-9a-f]{2}$",
    "plain hashes": r"(?i)^([0-9a-f]{32}|[0-9a-f]{40}|[0-9a-f]{56}|[0-9a-f]{64}|[0-9a-f]{128})$|^[a-z0-9+/]{43}=$",
}
LEAST_ZEROS = 5
"""True ids end in so many zeros, all told, once in 100,000 files."""


def identity(ids: pl.Series) -> pl.Series:
    """What makes two ids the same: an accent is one accent however it is encoded."""
    return ids.str.strip_chars().str.normalize("NFC")


def direct_identifiers(ids: pl.Series) -> dict[str, int]:
    """How many ids look like each kind of direct identifier."""
    counts = {kind: int(ids.str.contains(pattern).sum()) for kind, pattern in DIRECT.items()}
    return {kind: count for kind, count in counts.items() if count}


def refuse_rounded(ids: pl.Series) -> None:
    """Long numbers that went through a spreadsheet or a float have lost the digits that told people apart."""
    rounded = ids.filter(ids.str.contains(r"^\d[.,]\d{1,17}([eE]\+|e)(1[1-9]|2\d)$"))
    # A spreadsheet keeps 15 digits, and may write zeros for the rest.
    if ids.str.contains(r"^[1-9]\d{14}0+$").all() and (ids.str.len_chars() - 15).sum() >= LEAST_ZEROS:
        rounded = ids
    if len(rounded):
        raise Refusal(
            f"ids such as {rounded[0]} were rounded and have lost digits, which merges people. "
            "Export the id column as text."
        )
