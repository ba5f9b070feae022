"""The only training loop."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch

from nextpick.data.histories import Prefixes
from nextpick.errors import DivergedError
from nextpick.training.batches import Batch, Syllabus
from nextpick.training.hardware import has_bfloat16, keep_freed_memory
from nextpick.training.network import Network
from nextpick.training.optimiser import Optimiser
from nextpick.training.run import Run

WARM_UP = 0.03  # of the budget
CHECKS = 10  # validations in a whole run
PATIENCE = 4  # checks in a row without a new best
STEPS_PER_REPORT = 16  # reading the loss makes a GPU wait, so it is not read at every step
LARGEST_WEIGHT = 1e4


@dataclass(frozen=True)
class Plan:
    """A budget, in epochs and in seconds. The learning rate follows whichever is further spent."""

    stage: str
    epochs: float
    seconds: float
    first_rate: float
    last_rate: float = 0.0

    def rate(self, spent: float) -> float:
        return min(1, spent / WARM_UP) * (self.first_rate + (self.last_rate - self.first_rate) * spent)


def fit(network: Network, syllabus: Syllabus, plan: Plan, run: Run, check: Callable[[], float] | None = None) -> float:
    """Train, and return the epochs that the result had. With a `check`, that is the state which it scored highest."""
    if not syllabus.size or plan.seconds <= 0:
        return 0.0
    keep_freed_memory()
    rng = np.random.default_rng([run.seed, run.targets])
    loss_of, optimiser = network.loss(syllabus.histories, rng), Optimiser(network)
    best = _Best(network)
    began, trained, checks, losses, mean_loss = time.monotonic(), 0, 0, [], math.nan
    for batch in _batches(syllabus, network.config.batch_size, run.device, rng):
        step_began = time.monotonic()
        trained += len(batch)
        spent = min(1, max(trained / (plan.epochs * syllabus.size), (step_began - began) / plan.seconds))
        with torch.autocast(run.device, torch.bfloat16, enabled=has_bfloat16(run.device) and not network.config.x.get("f32")):
            loss = loss_of(network(batch), batch)
        loss.backward()
        optimiser.step(plan.rate(spent))
        losses.append(loss.detach())

        ending = spent >= 1 or run.interrupted
        due = ending or spent * network.config.x.get("checks", CHECKS) >= checks + 1
        if due or len(losses) == STEPS_PER_REPORT:
            mean_loss, losses = float(torch.stack(losses).mean()), []
            _refuse_divergence(network, mean_loss, look_at_weights=due)
            run.progress(plan.stage, spent, f"loss {mean_loss:.3f}")
        run.targets += len(batch)
        run.seconds += time.monotonic() - step_began
        if due and check:
            epoch, quality = trained / syllabus.size, check()
            run.curve.append({"seconds": time.monotonic() - began, "epoch": epoch, "loss": mean_loss, "ndcg": quality})
            ending |= best.offer(quality, epoch) >= PATIENCE
        checks = int(spent * network.config.x.get("checks", CHECKS)) if due else checks
        if ending:
            break
    return best.restore() if check else trained / syllabus.size


def _batches(syllabus: Syllabus, size: int, device: str, rng: np.random.Generator) -> Iterator[Batch]:
    while True:
        for events, places in syllabus.epoch(size, rng):
            yield syllabus.layout.batch(Prefixes.before(syllabus.histories, events.ravel()), places.ravel(), device)


class _Best:
    def __init__(self, network: Network) -> None:
        self.network, self.quality, self.epoch, self.misses = network, -math.inf, 0.0, 0
        self.state: dict[str, torch.Tensor] = {}

    def offer(self, quality: float, epoch: float) -> int:
        """Keep the network's state if it is the best so far. Returns how many offers in a row were not."""
        self.misses += 1
        if quality >= self.quality:
            self.state.clear()  # first, so that two copies of a large table never coexist
            self.state.update((name, value.clone()) for name, value in self.network.state_dict().items())
            self.quality, self.epoch, self.misses = quality, epoch, 0
        return self.misses

    def restore(self) -> float:
        self.network.load_state_dict(self.state)
        return self.epoch


def _refuse_divergence(network: Network, loss: float, look_at_weights: bool) -> None:
    weights = network.parameters() if look_at_weights else ()
    if not math.isfinite(loss) or not all(weight.detach().norm(math.inf) < LARGEST_WEIGHT for weight in weights):
        rate = network.config.learning_rate
        raise DivergedError(f"Training diverged at learning_rate={rate:g}. Try a lower one, as in --set learning_rate=0.003.")
