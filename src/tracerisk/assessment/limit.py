"""Whether an audit's findings stay under the risk that the user accepts."""

from collections.abc import Sequence
from dataclasses import dataclass

from tracerisk.assessment.findings import Claimed, Finding, NotAssessed


@dataclass(frozen=True)
class Limit:
    max_risk: float
    met: bool
    worst: str | None
    """The linkage scenario that decides; None if none could be assessed."""
    risk_high: float
    """The upper end of its interval, or the share that it claims."""

    @classmethod
    def of(cls, linkage: Sequence[Finding | NotAssessed], max_risk: float) -> "Limit":
        """What could not be measured at all is not taken to be low."""
        highs = {one.name: one.high for one in linkage if isinstance(one, Finding)}
        for one in linkage:
            if isinstance(one, Claimed):
                shares = (claim.expected_right / (claim.present * one.background_people) for claim in one.claims)
                highs[one.name] = round(min(max(shares), 1.0), 6)
        worst = max(highs, key=highs.__getitem__) if highs else None
        high = highs[worst] if worst else 1.0
        return cls(max_risk, high <= max_risk, worst, high)
