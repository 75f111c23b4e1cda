"""The device, seeding, and gradient descent."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy

import torch
from torch import Tensor, nn

from tracerisk.compute.draws import Draws
from tracerisk.messages import progress

STEPS_PER_CHECK = 100
"""A check takes about a tenth as long as so many steps."""
PATIENCE = 2
"""Checks without a gain, after which the learning rate is halved."""
HALVINGS = 3
"""Training has converged when this many halvings in a row bring no gain."""
WEIGHT_DECAY = 0.01
"""AdamW's default. DPLink's paper gives no value."""
LARGEST_GRADIENT = 5.0
"""The usual guard against a recurrent network's exploding gradients."""
RATE_FALL = 0.9
"""The share by which a fixed schedule lowers the rate, so that the last steps settle."""


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@contextmanager
def seeded(draws: Draws) -> Iterator[None]:
    """Seed PyTorch without disturbing the caller's own random numbers."""
    with torch.random.fork_rng():
        torch.manual_seed(draws.seed % 2**63)
        yield


class Adam:
    """Embedding tables are updated only in the rows that a batch used, which is several times faster."""

    def __init__(self, model: nn.Module, rate: float) -> None:
        tables = [part.weight for part in model.modules() if isinstance(part, nn.Embedding) and part.sparse]
        self.dense = [weight for weight in model.parameters() if not any(weight is table for table in tables)]
        self.model, self.rate = model, rate
        self.optimisers = [
            torch.optim.AdamW(self.dense, rate, weight_decay=WEIGHT_DECAY, fused=True),
            torch.optim.SparseAdam(tables, rate),
        ]

    def step(self, loss: Callable[[], Tensor]) -> None:
        self.model.train()
        self.model.zero_grad()
        torch.autograd.backward(loss())
        nn.utils.clip_grad_norm_(self.dense, LARGEST_GRADIENT)
        # PyTorch warns unless its checks of sparse tensors are switched on or off.
        with torch.sparse.check_sparse_tensor_invariants(enable=False):  # type: ignore[no-untyped-call]
            for optimiser in self.optimisers:
                optimiser.param_groups[0]["lr"] = self.rate
                optimiser.step()


def train(name: str, model: nn.Module, loss: Callable[[], Tensor], steps: int, rate: float) -> None:
    """A fixed number of steps, in which the learning rate falls to a tenth."""
    adam = Adam(model, rate)
    for step in range(steps):
        if step % STEPS_PER_CHECK == 0:
            progress(f"{name}: step {step:,} of {steps:,}")
        adam.rate = rate * (1 - RATE_FALL * step / steps)
        adam.step(loss)
    model.eval()


def train_to_convergence(
    name: str, model: nn.Module, loss: Callable[[], Tensor], quality: Callable[[], float], most_steps: int, rate: float
) -> int:
    """Stop once `quality` no longer rises, and keep the best weights. The result is the number of steps taken."""
    adam = Adam(model, rate)
    best = -float("inf")
    best_weights = model.state_dict()
    stale = 0
    steps = 0
    while True:
        model.eval()
        with torch.no_grad():
            now = quality()
        if now > best:
            best = now
            best_weights = deepcopy(model.state_dict())
            stale = 0
        else:
            stale += 1
        if steps >= most_steps or stale >= PATIENCE * (HALVINGS + 1):
            break
        if stale and stale % PATIENCE == 0:
            adam.rate /= 2
        progress(f"{name}: step {steps:,}")
        for _ in range(min(STEPS_PER_CHECK, most_steps - steps)):
            adam.step(loss)
            steps += 1
    model.load_state_dict(best_weights)
    return steps
