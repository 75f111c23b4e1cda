"""DPLink (Feng et al.): encode two traces, let each select from the other, and compare."""

import tracerisk.linkage.neural  # noqa: F401  (names the extra if PyTorch is missing)
