"""Every linkage attack by name. An entry here reaches `link`, `audit` and the contract tests."""

from importlib import import_module
from typing import Any

from tracerisk.errors import Refusal
from tracerisk.linkage.attack import Attack

ATTACKS = {"multiscale": "tracerisk.linkage.multiscale.attack:Multiscale"}
"""Paths and not classes, so that an attack's libraries load only when it is used."""


def make_attack(name: str, seed: int = 0) -> Attack[Any]:
    if name not in ATTACKS:
        raise Refusal(f"There is no attack {name!r}. Pass --attack one of: {', '.join(ATTACKS)}.")
    module, _, kind = ATTACKS[name].partition(":")
    attack: Attack[Any] = getattr(import_module(module), kind)(seed)
    return attack
