"""Every linkage attack by name. An entry here reaches `link`, `audit`, `benchmark` and the contract tests."""

from importlib import import_module
from pathlib import Path
from runpy import run_path
from typing import Any

from tracerisk.data.grids import Cell, TimeBin
from tracerisk.errors import Refusal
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
    kind = _class_of(name)
    asked = resolution or Resolution()
    Cell.parse(asked.cell or "exact"), TimeBin.parse(asked.time_bin or "none")
    taken = Resolution(asked.cell if kind.cells else None, asked.time_bin if kind.time_bins else None)
    if strict and taken != asked:
        raise Refusal(f"{name} has no {'--cell' if taken.cell != asked.cell else '--time-bin'} setting. Leave it out.")
    return kind(seed, taken)


def _class_of(name: str) -> type[Attack[Any, Any]]:
    place, _, class_name = ATTACKS.get(name, name).rpartition(":")
    if name in ATTACKS:
        found = getattr(import_module(f"tracerisk.linkage.{place}"), class_name)
    elif not place.endswith(".py"):
        raise Refusal(f"There is no attack {name!r}. Use one of: {', '.join(ATTACKS)}; or FILE.py:CLASS for your own.")
    elif not Path(place).is_file():
        raise Refusal(f"{place}: there is no such file. Check the path in --attack.")
    else:
        found = run_path(place).get(class_name)
    if not (isinstance(found, type) and issubclass(found, Attack) and hasattr(found, "name")):
        raise Refusal(f"{place} has no class {class_name!r} that is an Attack with a name. Check the class.")
    if lacking := sorted(found.__abstractmethods__):
        raise Refusal(f"{class_name} lacks the methods {', '.join(lacking)}. Add them.")
    return found


def refuse_without_model(attack: Attack[Any, Any]) -> None:
    if not attack.trained:
        raise Refusal(
            f"{attack.name} has no model to keep. Use --model and --save-model with {', '.join(IN_AN_EXTRA)}."
        )


def without_path(name: str) -> str:
    """For a report, which holds no paths."""
    return name if name in ATTACKS else f"FILE.py:{name.rpartition(':')[2]}"
