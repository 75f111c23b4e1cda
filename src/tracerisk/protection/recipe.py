"""The settings of a protection. A recipe holds no secret, and the attacker is taken to know it."""

import json
import shlex
from collections.abc import Mapping
from dataclasses import asdict, dataclass

from tracerisk.errors import Refusal
from tracerisk.grids import Cell, TimeBin

FORMAT = 1


@dataclass(frozen=True)
class Recipe:
    grid: str | None = None
    time: str | None = None
    noise: str | None = None
    rotate: str | None = None
    min_crowd: int | None = None
    hide_anchors: str | None = None
    max_records: int | None = None
    price_step: float | None = None
    keep: str | None = None
    aggregate: bool = False
    epsilon: float | None = None

    def __post_init__(self) -> None:
        Cell.parse(self.grid or "exact"), TimeBin.parse(self.rotate or "none"), self.noise_m, self.hidden_m
        if self.time and TimeBin.parse(self.time) == TimeBin() and not self.aggregate:
            raise Refusal("Records need a time. Pass --time a length such as 1h, 1d or 1mo.")
        for name in ("min_crowd", "max_records", "price_step", "epsilon"):
            if (value := getattr(self, name)) is not None and not 0 < value < 1e9:
                raise Refusal(f"--{name.replace('_', '-')} must be above 0, not {value}.")
        allowed = {"grid", "time", "max_records", "aggregate", "epsilon"}
        if self.aggregate and (others := self.settings.keys() - allowed):
            raise Refusal(
                f"--{min(others).replace('_', '-')} is for records, and --aggregate gives none. Leave one out."
            )
        if self.epsilon and not self.aggregate:
            raise Refusal("--epsilon is the budget of --aggregate. Add that, or use --noise for records.")

    @property
    def cell(self) -> Cell:
        return Cell.parse(self.grid or "exact")

    @property
    def time_bin(self) -> TimeBin:
        return TimeBin.parse(self.time or "none")

    @property
    def noise_m(self) -> float:
        return _metres(self.noise, "--noise")

    @property
    def hidden_m(self) -> float:
        return _metres(self.hide_anchors, "--hide-anchors")

    @property
    def settings(self) -> dict[str, object]:
        return {name: value for name, value in asdict(self).items() if value}

    @property
    def options(self) -> str:
        return as_options(self.settings)

    @property
    def label(self) -> str:
        return self.options or "new ids alone"

    def to_json(self) -> bytes:
        return json.dumps({"format": FORMAT, **self.settings}, indent=2).encode() + b"\n"

    @classmethod
    def from_json(cls, content: bytes) -> "Recipe":
        try:
            settings = dict(json.loads(content))
            if settings.pop("format", FORMAT) > FORMAT:
                raise Refusal("it was written by a later tracerisk. Upgrade.")
            return cls(**settings)
        except Refusal:
            raise
        except (TypeError, ValueError, RecursionError) as error:
            raise Refusal("it is no recipe. Pass the file that tracerisk protect wrote beside its output.") from error


def as_options(settings: Mapping[str, object]) -> str:
    """As written on the command line."""
    flags = {f"--{name.replace('_', '-')}": value for name, value in settings.items() if value}
    return " ".join(flag if value is True else f"{flag} {shlex.quote(str(value))}" for flag, value in flags.items())


def _metres(text: str | None, option: str) -> float:
    try:
        if text is None or Cell.parse(text).metres:
            return Cell.parse(text or "exact").metres or 0.0
    except Refusal:
        pass
    raise Refusal(f"{text!r} is no distance. Pass {option} a length such as 200m or 1km.")
