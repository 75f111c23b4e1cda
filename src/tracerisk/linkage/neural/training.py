"""The one training loop."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy

import torch
from torch import Tensor, nn

from tracerisk.draws import Draws
from tracerisk.messages import progress

CHECKS = 12
PATIENCE = 4


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@contextmanager
def seeded(draws: Draws) -> Iterator[None]:
    """Seed PyTorch without disturbing the caller's own random numbers."""
    with torch.random.fork_rng():
        torch.manual_seed(draws.seed % 2**63)
        yield


def train(
    name: str,
    model: nn.Module,
    loss: Callable[[], Tensor],
    steps: int,
    rate: float,
    quality: Callable[[], float] | None = None,
) -> None:
    """Adam with a falling rate. With `quality`, stop once it no longer rises, and keep the best weights."""
    optimiser = torch.optim.AdamW(model.parameters(), rate, weight_decay=0.01, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0.1, steps)
    best, best_weights, stale = -float("inf"), None, 0
    for step in range(steps + 1):
        if step % max(steps // CHECKS, 10) == 0 or step == steps:
            progress(f"{name}: step {step:,} of at most {steps:,}")
            if quality:
                model.eval()
                with torch.no_grad():
                    now = quality()
                if now > best:
                    best, best_weights, stale = now, deepcopy(model.state_dict()), 0
                elif (stale := stale + 1) >= PATIENCE:
                    break
        if step < steps:
            model.train()
            optimiser.zero_grad()
            torch.autograd.backward(loss())
            nn.utils.clip_grad_norm_(model.parameters(), 5)
            optimiser.step()
            schedule.step()
    if best_weights:
        model.load_state_dict(best_weights)
    model.eval()
