"""The settings of a protection. A recipe holds no secret, and the attacker is taken to know it."""

import json
import shlex
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict, Unpack, cast

from tracerisk.data.grids import Cell, TimeBin
from tracerisk.errors import Refusal
from tracerisk.io.formats.sources import blamed_on
from tracerisk.io.options import Readable, Reading, Target
from tracerisk.io.output.drafts import write_files
from tracerisk.io.output.targets import check_writable
from tracerisk.io.saved_layout import read_options

if TYPE_CHECKING:
    from tracerisk.protection.applying import ProtectedData

FORMAT = 1
RANGES = {"min_crowd": (1, 10**9), "max_records": (1, 10**9), "price_step": (1e-9, 1e9), "epsilon": (1e-9, 1e9)}


class RecipeSettings(TypedDict, total=False):
    """The fields of a `Recipe` that are set, as JSON has them."""

    grid: str
    time: str
    noise: str
    rotate: str
    min_crowd: int
    hide_anchors: str
    max_records: int
    price_step: float
    keep: str
    aggregate: bool
    epsilon: float
    unit: str


@dataclass(frozen=True)
class Recipe:
    """The settings of a protection, under the names of the arguments of `protect`."""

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
    unit: str | None = None
    """`trip` or `person`, where the user had to say what an id is."""

    def __post_init__(self) -> None:
        if not isinstance(self.keep, str | None):
            raise TypeError("keep is a text of names, with commas")
        # Each of these refuses a text that it cannot read.
        Cell.parse(self.grid or "exact")
        TimeBin.parse(self.rotate or "none")
        _metres(self.noise, "--noise")
        _metres(self.hide_anchors, "--hide-anchors")
        if self.time and TimeBin.parse(self.time) == TimeBin() and not self.aggregate:
            raise Refusal("Records need a time. Pass --time a length such as 1h, 1d or 1mo.")
        for name, (least, most) in RANGES.items():
            value = getattr(self, name)
            option = f"--{name.replace('_', '-')}"
            if value is not None and not least <= value <= most:
                raise Refusal(f"{option} must be between {least:g} and {most:g}, not {value}.")
            if value is not None and isinstance(least, int) and value != int(value):
                raise Refusal(f"{option} must be a whole number, not {value}.")
        if self.unit not in (None, "person", "trip"):
            raise Refusal(f"--unit must be person or trip, not {self.unit!r}.")
        allowed = {"grid", "time", "max_records", "aggregate", "epsilon", "unit"}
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
    def settings(self) -> RecipeSettings:
        return cast(RecipeSettings, {name: value for name, value in asdict(self).items() if value})

    @property
    def protects(self) -> bool:
        """Whether it changes or removes anything but the ids and the further columns."""
        rotates = TimeBin.parse(self.rotate or "none").length_s
        others = self.settings.keys() - {"grid", "rotate", "keep", "price_step", "unit"}
        return bool(self.cell.side_m or rotates or others)

    @property
    def moves_places(self) -> bool:
        return bool(self.cell.side_m or self.noise)

    @property
    def kept_columns(self) -> list[str]:
        return self.keep.split(",") if self.keep else []

    @property
    def options(self) -> str:
        return as_options(self.settings if self.protects else {**self.settings, "new_ids_only": True})

    @property
    def label(self) -> str:
        return as_options(self.settings) or "new ids alone"

    @classmethod
    def load(cls, file: Target) -> "Recipe":
        """Read a file that `save`, `protect` or `advise` wrote."""
        with blamed_on(file):
            return cls.from_json(Path(file).read_bytes())

    def save(self, file: Target) -> None:
        """Write it as JSON. A file that holds anything else is not overwritten."""
        from tracerisk.protection.recipe_files import recipe_target  # which imports this file

        targets = recipe_target(self, file, None)
        check_writable(targets, ())
        write_files(dict.fromkeys(targets, self.to_json()), private=True)

    def apply(
        self,
        data: Readable,
        *,
        new_ids_only: bool = False,
        secret_file: Target | None = None,
        **reading: Unpack[Reading],
    ) -> "ProtectedData":
        """Protect a file or a frame as `protect` does, and write nothing."""
        from tracerisk.protection.applying import checked, protect_source  # which imports this file

        return protect_source(data, checked(self, new_ids_only), read_options(**reading), secret_file)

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
        except (TypeError, ValueError, AttributeError, RecursionError) as error:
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
