"""Advice as a page, JSON and a few lines."""

import json
import textwrap
from dataclasses import dataclass

from tracerisk.assessment.advice import LEAST_USEFUL, Advice
from tracerisk.protection.recipe import Recipe
from tracerisk.protection.unit import TRIPS_ONLY
from tracerisk.report.pages import render
from tracerisk.report.wording import percent

FILES = {"report.html": b"<title>Which protection to choose</title>", "advice.json": b'"recommended"'}


def label(settings: dict[str, object]) -> str:
    return Recipe(**settings).label  # type: ignore[arg-type]


@dataclass(frozen=True, repr=False)
class AdviceReport(Advice):
    """The result of `tracerisk.advise`."""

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
        page = render("advice.html", advice=self, label=label, least_useful=LEAST_USEFUL, trips_only=TRIPS_ONLY)
        return page.encode(), json.dumps(self.to_dict(), indent=2).encode()

    def __repr__(self) -> str:
        lines = [textwrap.fill(self.headline, 100), f"  {self.command}", "", "  Risk  Utility  The frontier"]
        lines += [f"{percent(o.risk):>6}{o.utility:9.2f}  {label(o.settings)}" for o in self.options if o.on_frontier]
        return "\n".join([*lines, "", TRIPS_ONLY] if self.unit == "trips" else lines)
