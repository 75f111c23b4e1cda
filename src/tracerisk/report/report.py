"""An audit in the three forms that people read."""

import json
import shlex
import textwrap
from dataclasses import dataclass
from pathlib import Path

from tracerisk.assessment.audit import Audit, AuditSettings
from tracerisk.assessment.findings import Claimed, Finding, Linkage, NotAssessed
from tracerisk.io.options import Target
from tracerisk.io.output.drafts import write_files
from tracerisk.report import wording
from tracerisk.report.pages import framed, render
from tracerisk.report.wording import percent

FILES = {"report.html": b"<title>Re-identification risk report</title>", "report.json": b'"singling_out"'}
CAUTION = (
    "An attacker with this knowledge can do at least this well. A low figure does not show that the data is anonymous."
)


@dataclass(frozen=True, repr=False)
class Report(Audit):
    """The result of `tracerisk.audit`."""

    @classmethod
    def of(cls, audit: Audit) -> "Report":
        return cls(**vars(audit))

    @property
    def findings(self) -> dict[str, Finding | NotAssessed]:
        """Every finding by its name. `report["same-period"]` gives one."""
        return {finding.name: finding for finding in (*self.singling_out, *self.linkage, *self.inference)}

    def __getitem__(self, name: str) -> Finding | NotAssessed:
        if name not in self.findings:
            raise KeyError(f"There is no finding {name!r}. This report has: {', '.join(self.findings)}.")
        return self.findings[name]

    def __contains__(self, name: str) -> bool:
        return name in self.findings

    @property
    def command(self) -> str:
        """The command that repeats the run, with placeholders for files."""
        settings = self.run["settings"]
        usual = vars(AuditSettings())
        if settings["simulated"]:
            return f"tracerisk demo --seed {self.run['seed']}"
        words = ["tracerisk audit RELEASE"]
        for name, value in settings.items():
            if value != usual[name]:
                words.append(f"--{name.replace('_', '-')}" + ("" if value is True else f" {shlex.quote(str(value))}"))
        return " ".join([*words, f"--seed {self.run['seed']} --out DIR"])

    def to_json(self) -> str:
        """The text of `report.json`."""
        return json.dumps(self.to_dict(), indent=2, allow_nan=False) + "\n"

    def to_html(self) -> str:
        """The text of `report.html`. A notebook shows it."""
        return render("report.html" if self.form == "records" else "form.html", report=self, caution=CAUTION)

    def _repr_html_(self) -> str:
        return framed(self.to_html())

    def write(self, folder: Target) -> None:
        """Write both into a folder."""
        page, data = (Path(folder, name) for name in FILES)
        write_files({page: self.to_html().encode(), data: self.to_json().encode()})

    def __repr__(self) -> str:
        opening = wording.opening(self)
        if self.run["settings"]["simulated"]:
            opening = f"Simulated data. {opening}"
        lines = [textwrap.fill(opening, 100), ""]
        for title, findings in (
            ("Singling out", self.singling_out),
            ("Linkage", self.linkage),
            ("Inference", self.inference),
        ):
            lines += [title, *(f"  {finding.name:<20} {_brief(finding)}" for finding in findings)] if findings else []
        closing = [*self.input["flags"], CAUTION, *([wording.limit(self.limit, self.unit)] if self.limit else [])]
        return "\n".join([*lines, "", *(textwrap.fill(text, 100) for text in closing)])


def _brief(finding: Finding | NotAssessed) -> str:
    if isinstance(finding, Claimed):
        return wording.claim(finding)
    if isinstance(finding, NotAssessed):
        return f"not assessed: {finding.not_assessed}"
    text = f"{percent(finding.rate):>6} of {finding.people:,} ({percent(finding.low)} to {percent(finding.high)})"
    return f"{text} ranked first; chance {wording.one_in(finding.chance)}" if isinstance(finding, Linkage) else text
