"""What an attacker who knows the protection does about it. Each mechanism adds its part."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tracerisk.compute.kernels import Array
from tracerisk.data.traces import Traces

Step = Callable[[Traces], Traces]


@dataclass(frozen=True)
class ProtectionKnowledge:
    """The default is that of a raw release."""

    timezone: str | None = None
    coarsen_places: Step | None = None
    coarsen_times: Step | None = None
    """These two do to known records what was done to released ones."""
    cell_m: float = 0.0
    bin_s: float = 0.0
    noise_m: float = 0.0
    """The mean distance by which records were moved. Repeated visits are averaged against it."""
    delay_s: float = 0.0
    """The mean time by which they were moved."""
    drops_records: bool = False
    """A known record may be missing from the release, so its absence rules nobody out."""
    periods: Callable[[Traces], list[Array]] | None = None
    """Per record, its pseudonym's period. Pseudonyms are stitched together, and each period is asked about apart."""
    holes_m: tuple[float, ...] = ()
    """The radii of circles to look for where tracks break off."""

    @property
    def blur_m(self) -> float:
        """How far a released record usually is from the truth. A square's points lie 0.38 sides from its centre."""
        return float(np.hypot(self.noise_m, 0.38 * self.cell_m))

    def coarsened(self, known: Traces) -> Traces:
        for step in (self.coarsen_places, self.coarsen_times):
            known = step(known) if step else known
        return known
