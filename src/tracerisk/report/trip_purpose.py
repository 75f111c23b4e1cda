"""The evaluation of `tracerisk purpose`."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from tracerisk.assessment.trip_purpose import MEANS, PurposeFinding
from tracerisk.io.output.drafts import write_files
from tracerisk.report.pages import render

FILES = {"purpose.html": b"<title>Trip purpose</title>", "purpose.json": b'"on_given_trips"'}


@dataclass(frozen=True, repr=False)
class PurposeReport:
    """What `tracerisk.purpose` passes to `evaluated`."""

    finding: PurposeFinding
    on_given_trips: bool
    """Otherwise they had no labels, and held-out riders of the training trips were used."""

    def write(self, folder: Path) -> None:
        page, data = (folder / name for name in FILES)
        html = render("purpose_page.html", purpose=self.finding)
        write_files({page: html.encode(), data: json.dumps(asdict(self), indent=2).encode()})

    def __repr__(self) -> str:
        found = self.finding
        where = "" if self.on_given_trips else " of held-out training riders"
        lines = [
            f"Accuracy {found.rate:.3f} ({found.low:.3f} to {found.high:.3f}) and macro-F1 {found.macro_f1:.3f} on "
            f"{found.people:,} trips{where}; always naming the commonest gives {found.chance:.3f}.",
            f"{'':<16}Precision  Recall   Picked as, in this order",
        ]
        for own, picked in zip(found.by_purpose, found.confusion, strict=True):
            lines.append(
                f"{own.purpose[:15]:<16}{own.precision:9.3f}{own.recall:8.3f}  " + "".join(f"{n:7}" for n in picked)
            )
        for own in found.by_purpose:
            if binary := own.one_against_all:
                contexts = ", ".join(f"{name} {share:.0%}" for name, share in binary.weight_by_context.items())
                lines.append(
                    f"{own.purpose}: AUC {binary.auc}, threshold {binary.threshold:.2f}; largest weights: {contexts}"
                )
        for leak in found.price_leakage:
            gain = leak.overall
            prices = "Hourly mean prices" if leak.case == MEANS else "If the release holds prices, they"
            lines.append(f"{prices} add {gain.gain:+.3f} ({gain.low:+.3f} to {gain.high:+.3f}) against {leak.against}.")
        return "\n".join(lines)
