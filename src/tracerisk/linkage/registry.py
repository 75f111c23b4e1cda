"""Every linkage attack by name. An entry here reaches `link`, `audit`, `benchmark` and the contract tests."""

from importlib import import_module
from typing import Any

from tracerisk.errors import Refusal
from tracerisk.grids import Cell, TimeBin
from tracerisk.linkage.attack import Attack, Resolution

ATTACKS = {
    "multiscale": "multiscale.attack:Multiscale",
    "nflx": "classic.nflx:Nflx",
    "msq": "classic.msq:Msq",
    "hist": "classic.hist:Hist",
    "lrcf": "classic.lrcf:Lrcf",
    "wyci": "classic.wyci:Wyci",
    "pois": "classic.pois:Pois",
    "gkr-kde": "classic.gkr_kde:GkrKde",
    "gm": "classic.gm:Gm",
    "markov": "murakami.markov:Markov",
    "tensor-markov": "murakami.tensor_markov:TensorMarkov",
    "nmf-js": "murakami.nmf_js:NmfJs",
    "dual": "dual.attack:Dual",
    "tuler": "neural.tuler:Tuler",
    "t2vec": "neural.t2vec:T2vec",
    "dplink": "dplink.attack:Dplink",
}
"""Paths and not classes, so that an attack's libraries load only when it is used."""
IN_AN_EXTRA = ("tuler", "t2vec", "dplink")


def make_attack(
    name: str, seed: int = 0, resolution: Resolution | None = None, *, strict: bool = True
) -> Attack[Any, Any]:
    """Unless `strict`, a setting that the attack does not have is dropped and not refused."""
    if name not in ATTACKS:
        raise Refusal(f"There is no attack {name!r}. Use one of: {', '.join(ATTACKS)}.")
    module, _, class_name = ATTACKS[name].partition(":")
    kind: type[Attack[Any, Any]] = getattr(import_module(f"tracerisk.linkage.{module}"), class_name)
    asked = resolution or Resolution()
    Cell.parse(asked.cell or "exact"), TimeBin.parse(asked.time_bin or "none")
    taken = Resolution(asked.cell if kind.cells else None, asked.time_bin if kind.time_bins else None)
    if strict and taken != asked:
        raise Refusal(f"{name} has no {'--cell' if taken.cell != asked.cell else '--time-bin'} setting. Leave it out.")
    return kind(seed, taken)
