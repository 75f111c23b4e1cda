"""Findings in plain words. The page and the terminal say the same sentences."""

import re
from math import ceil
from typing import Any

from tracerisk.assessment.audit import Audit
from tracerisk.assessment.findings import (
    Band,
    Claimed,
    Finding,
    Linkage,
    Membership,
    NotAssessed,
    TripUniqueness,
    Unicity,
)
from tracerisk.assessment.verdict import Limit
from tracerisk.compute.stats import Rate

TITLES = {
    "exact": "Exact visits",
    "sightings": "Rough sightings",
    "same-period": "Another app, same period",
    "other-period": "An earlier period",
    "earlier-release": "An earlier release",
    "background": "Your background file",
    "unicity": "Singled out",
    "worst-case": "Singled out in the worst case",
    "trips": "Unique trips",
    "home": "Home found",
    "workplace": "Workplace found",
    "home-work": "Unique home-work pairs",
    "purpose": "Trip purpose",
    "sensitive-places": "Visits to sensitive places",
    "membership": "Membership",
    "copied-traces": "Copied traces",
    "trip-ends": "Ends of trips",
    "dominated-rows": "Rows that one person dominates",
    "recovered-cells": "Small groups by subtraction",
    "blurred-rows": "Blurred rows",
}
DISCLOSURES = {
    "copied-traces": "People with a synthetic trace near four fifths of their visits, beyond how many others have one.",
    "trip-ends": "Trips whose start gives away their end, beyond how often it does for people who are not in the data.",
    "dominated-rows": "Rows in which one person has over half of the records.",
    "recovered-cells": "Hidden cells that totals give away, or areas where visits less flows are fewer than a crowd.",
}
FORMS = {
    "records": "Records",
    "exact": "Exact counts",
    "private": "Private counts",
    "synthetic": "Synthetic data",
    "counts": "Counts",
}
EXAMPLES = {
    "exact": "with exact times and places, as from receipts",
    "sightings": "as a colleague or neighbour might know them",
    "same-period": "as a second app would have them",
    "other-period": "as from old posts or receipts",
    "earlier-release": "as a leak or last year's release gives it",
    "background": "scored against your key",
}


EVIDENCE = {
    "place and time": ("Same place and time", "round times, and drop thin crowds", "--time, --min-crowd"),
    "home": ("Home", "remove the records near homes", "--hide-anchors"),
    "workplace": ("Workplace", "remove the records near workplaces", "--hide-anchors"),
    "place": ("Another shared place", "blur places, and drop the rarely visited", "--grid, --min-crowd"),
    "area": ("Only the same area", "release less about each person", "--rotate, --max-records"),
    "none": ("Nothing nearby", "release less about each person", "--rotate, --max-records"),
}  # fmt: skip
"""Per kind: its title, what lowers it, and the options of `protect` that do so."""


def percent(share: float) -> str:
    """Never rounds to none or all unless it is."""
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    return f"{share:.1%}" if 0 < share < 0.01 or 0.99 < share < 1 else f"{share:.0%}"


def in_100(share: float) -> str:
    if 0 < share < 0.01:
        return "fewer than 1 in 100"
    return "more than 99 in 100" if 0.99 < share < 1 else f"{round(share * 100)} in 100"


def one_in(chance: float) -> str:
    return f"1 in {round(1 / chance):,}"


def knowledge(finding: Linkage, unit: str) -> str:
    """What the attacker has, to follow "someone who"."""
    count = finding.known
    ends = {1: "one end of a trip", 2: "both ends of a trip"}
    visits = (
        f"up to {count} of a person's visits"
        if unit == "people"
        else ends.get(count or 0, f"{count} records of a trip")
    )
    return {
        "exact": f"knows {visits}",
        "sightings": f"knows {visits} to about 500 m and 2 hours",
        "same-period": f"knows up to {count} other visit{'s' * (count != 1)} from the same period, not in this data,",
        "other-period": f"knows {visits} from an earlier period",
        "earlier-release": "holds everyone's whole trace from an earlier period",
        "background": "holds your background file",
    }[finding.name]


def sentence(finding: Linkage, unit: str) -> str:
    return (
        f"Someone who {knowledge(finding, unit)} picks the right record for {in_100(finding.rate)} {unit}; "
        f"guessing gives 1 in {finding.candidates:,}."
    )


def known_visits(known: int | None) -> str:
    return "a person's whole trace" if known is None else f"up to {known} of a person's visits"


def opening(report: Audit) -> str:
    """The finding that matters most."""
    if report.form == "records":
        linkage = worst(report.linkage)
        return sentence(linkage, report.unit) if linkage else "Linkage could not be assessed on this data."
    found = report.inference[0]
    if not isinstance(found, Membership):
        return "Membership could not be assessed. That does not show that the data is anonymous."
    bound = "" if found.bound is None else f" The guarantee keeps it under {percent(found.bound)} for anyone."
    return (
        f"Someone who knows {known_visits(found.known)} can tell whether they are in this data with an advantage of "
        f"{percent(found.rate)} over guessing, and at most {percent(found.high)}.{bound}"
    )


def claim(finding: Claimed) -> str:
    first = finding.claims[0]
    return (
        f"If {percent(first.present)} of the {finding.background_people:,} people in your background file are in "
        f"this data, about {first.expected_right:,.0f} of the attack's first picks should be right. "
        "That is claimed, not measured."
    )


def limit(limit: Limit, unit: str) -> str:
    most = f"The limit of {limit.max_risk * 100:g}%"
    if limit.worst is None:
        return f"{most} is {'met' if limit.met else 'not shown to be met'}: no linkage scenario could be assessed."
    if limit.blocked_by:
        return f"{most} is not shown to be met: “{TITLES[limit.worst]}” could not be assessed, as {limit.blocked_by}."
    of_whom = "" if limit.worst == "membership" else f" of the {unit}"
    highest = f"the highest risk is up to {percent(limit.risk_high)}{of_whom}, for “{TITLES[limit.worst]}”"
    return f"{most} is {'met' if limit.met else 'not met'}: {highest}."


def main_evidence(findings: list[Linkage]) -> dict[str, list[str]]:
    """The kinds that carry a fifth or more of some scenario, with those scenarios' titles."""
    carried: dict[str, list[str]] = {}
    for finding in findings:
        for share in finding.evidence if finding.low > finding.chance else ():
            if share.rate >= 0.2:
                carried.setdefault(share.kind, []).append(TITLES[finding.name])
    return carried


def length(setting: str) -> str:
    """A cell size or time bin as people write it."""
    if not (found := re.fullmatch(r"(\d+)(\D+)", setting)):
        return {"none": "no time"}.get(setting, setting)
    unit = {"h": "hour", "d": "day", "w": "week"}.get(found[2], found[2])
    return f"{found[1]} {unit}"


def singled_out(finding: Unicity, unit: str) -> str:
    visits = f"{finding.points} random visit{'s' * (finding.points > 1)}"
    coarseness = f"{'the place' if finding.cell == 'exact' else length(finding.cell)} and {length(finding.time_bin)}"
    return f"{visits}, known to {coarseness}, fit nobody else for {in_100(finding.rate)} {unit}."


def unique_trips(finding: TripUniqueness) -> str:
    ends = "places" if finding.cell == "exact" else f"{length(finding.cell)} cells"
    return (
        f"{in_100(finding.rate).capitalize()} trips are the only one between their two {ends} "
        f"that starts within the same {length(finding.time_bin).removeprefix('1 ')}."
    )


def widest(rates: list[Rate]) -> int:
    """The most percentage points between a rate and an end of its interval."""
    return ceil(100 * max(max(rate.high - rate.rate, rate.rate - rate.low) for rate in rates))


def named(findings: list[Finding | NotAssessed]) -> dict[str, Any]:
    """The findings that were assessed."""
    return {finding.name: finding for finding in findings if isinstance(finding, Finding)}


def band_label(band: Band) -> str:
    if band.most is None:
        return f"{band.least:,}+"
    return f"{band.least:,}" if band.least == band.most else f"{band.least:,}\u2013{band.most:,}"


def measured(findings: list[Finding | NotAssessed]) -> list[Linkage]:
    return [finding for finding in findings if isinstance(finding, Linkage)]


def worst(findings: list[Finding | NotAssessed]) -> Linkage | None:
    return max(measured(findings), key=lambda finding: finding.rate, default=None)
