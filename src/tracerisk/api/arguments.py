"""Checks and conversions of plain arguments."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from tracerisk.compute.stats import Rate
from tracerisk.errors import Refusal
from tracerisk.io.options import Target
from tracerisk.io.output.targets import content_of, refuse_to_replace


def files_in(out: Target | None, signs: Mapping[str, bytes]) -> list[Path]:
    """The user named only the folder, so a file in it is replaced only if it holds its sign of this command."""
    targets = {Path(out, name): sign for name, sign in signs.items()} if out else {}
    for target, sign in targets.items():
        if (content := content_of(target)) is not None and sign not in content:
            refuse_to_replace(target)
    return list(targets)


def names_in(listed: str | Sequence[str]) -> list[str]:
    return [name.strip() for name in listed.split(",") if name.strip()] if isinstance(listed, str) else list(listed)


def whole_number(option: str, value: int | str) -> int:
    try:
        return int(value)
    except ValueError:
        raise Refusal(f"{option} must be a whole number or all, not {value!r}.") from None


def check_range(option: str, value: float, least: int, most: int) -> None:
    if not least <= value <= most:
        raise Refusal(f"{option} must be between {least:,} and {most:,}, not {value}.")


def check_share(option: str, share: float | None) -> None:
    if share is not None and not 0 < share <= 1:
        example = share if 1 < share <= 100 else 5
        raise Refusal(
            f"{option} is a share above 0 and at most 1, not {share}. For {example:g}%, pass {example / 100:g}."
        )


def check_max_risk(max_risk: float | None, sample: int) -> None:
    check_share("--max-risk", max_risk)
    if max_risk is not None and Rate.from_share(0, sample).high > max_risk:
        raise Refusal(f"A sample of {sample:,} cannot show a risk under {max_risk:g}. Pass a larger --sample.")
