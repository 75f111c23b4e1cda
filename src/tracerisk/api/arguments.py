"""Checks and conversions of plain arguments."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from tracerisk.errors import Refusal

Target = str | PathLike[str]


def files_in(out: Target | None, names: Sequence[str]) -> list[Path]:
    return [Path(out, name) for name in names] if out else []


def names_in(listed: str | Sequence[str]) -> list[str]:
    return [name.strip() for name in listed.split(",") if name.strip()] if isinstance(listed, str) else list(listed)


def check_range(option: str, value: float, least: int, most: int) -> None:
    if not least <= value <= most:
        raise Refusal(f"{option} must be between {least:,} and {most:,}, not {value}.")


def check_share(present: float | None) -> None:
    if present is not None and not 0 < present <= 1:
        raise Refusal(f"--present is a share above 0 and at most 1, not {present}. For 31%, pass 0.31.")
