"""Advice as a page, JSON and a few lines."""

import json
import textwrap
from dataclasses import asdict, dataclass, replace
from typing import Any

import polars as pl

from tracerisk.assessment.advice import LEAST_USEFUL, Advice
from tracerisk.protection.applying import ProtectedData
from tracerisk.protection.recipe import Recipe, RecipeSettings
from tracerisk.protection.unit import TRIPS_ONLY
from tracerisk.report.pages import framed, render
from tracerisk.report.wording import percent

FILES = {"report.html": b"<title>Which protection to choose</title>", "advice.json": b'"recommended"'}


def label(settings: RecipeSettings) -> str:
    return Recipe(**settings).label


@dataclass(frozen=True, repr=False)
class AdviceReport(Advice):
    """The result of `tracerisk.advise`."""

    _protected: ProtectedData | None = None

    @classmethod
    def of(cls, advice: Advice, protected: ProtectedData | None) -> "AdviceReport":
        return cls(**vars(advice), _protected=protected)

    @property
    def recipe(self) -> Recipe | None:
        """The recommended protection, if there is one."""
        return self._protected.recipe if self._protected else None

    @property
    def table(self) -> pl.DataFrame | None:
        """The release under it, with the very noise that was tested."""
        return self._protected.table if self._protected else None

    @property
    def id_map(self) -> pl.DataFrame | None:
        """`old_id, new_id` for that table. Never share it."""
        return self._protected.id_map if self._protected else None

    def to_dict(self) -> dict[str, Any]:
        """The content of `advice.json`."""
        return {name: value for name, value in asdict(replace(self, _protected=None)).items() if name != "_protected"}

    def to_html(self) -> str:
        """The content of `report.html`."""
        return render("advice.html", advice=self, label=label, least_useful=LEAST_USEFUL, trips_only=TRIPS_ONLY)

    def _repr_html_(self) -> str:
        return framed(self.to_html())

    @property
    def headline(self) -> str:
        if not self.recommended:
            return (
                f"No option that was tried keeps the risk under {percent(self.max_risk)} and the records useful. "
                + ("Share counts instead." if self.command else "There are too few people even for counts.")
            )
        own = self.recommended
        return (
            f"This protection lowers the measured risk to {percent(own.risk)}, under your {percent(self.max_risk)}, "
            f"and keeps {percent(own.utility)} of the utility."
        )

    def contents(self) -> tuple[bytes, bytes]:
        return self.to_html().encode(), json.dumps(self.to_dict(), indent=2).encode()

    def __repr__(self) -> str:
        lines = [textwrap.fill(self.headline, 100), f"  {self.command}", "", "  Risk  Utility  The frontier"]
        lines += [f"{percent(o.risk):>6}{o.utility:9.2f}  {label(o.settings)}" for o in self.options if o.on_frontier]
        return "\n".join([*lines, "", TRIPS_ONLY] if self.unit == "trips" else lines)
