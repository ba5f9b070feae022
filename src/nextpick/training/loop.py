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
from nextpick.training import workers
from nextpick.training.batches import Batch, Syllabus
from nextpick.training.best import Best
from nextpick.training.hardware import has_bfloat16, keep_freed_memory
from nextpick.training.network import Loss, Network
from nextpick.training.optimiser import Optimiser
from nextpick.training.run import Run

WARM_UP = 0.03  # of the budget
PATIENCE = 3  # checks in a row that fall short of the best
STEPS_PER_REPORT = 16  # reading the loss makes a GPU wait, so it is not read at every step
LEAST_SECONDS = 0.5  # even when the time is up, so that no network is left untrained
LARGEST_WEIGHT = 1e4


@dataclass(frozen=True)
class Plan:
    """A budget, in epochs and in seconds. The learning rate follows whichever is further spent."""

    stage: str
    epochs: float
    seconds: float
    first_rate: float
    last_rate: float = 0.0

    @property
    def checks(self) -> int:
        """About one validation in each epoch, so that they stay a small part of the time."""
        return min(10, max(2, round(self.epochs)))

    def rate(self, spent: float) -> float:
        return min(1, spent / WARM_UP) * (self.first_rate + (self.last_rate - self.first_rate) * spent)


def fit(network: Network, syllabus: Syllabus, plan: Plan, run: Run, check: Callable[[], float] | None = None) -> float:
    """Train, and return the epochs that the result had. With a `check`, the result is the best state that it saw."""
    if not syllabus.size or workers.highest(run.interrupted)[0]:
        return 0.0
    keep_freed_memory()
    began, seconds = time.monotonic(), max(plan.seconds, LEAST_SECONDS)
    order, sampling, dropout = np.random.default_rng([run.seed, run.targets]).spawn(3)
    torch.manual_seed(int(dropout.integers(2**62)) + workers.number())
    loss_of, optimiser, best = network.loss(syllabus.histories, sampling), Optimiser(network), Best(network)
    trained, checks, losses, mean_loss = 0, 0, [], math.nan
    for batch in _batches(syllabus, network.config.batch_size, run.device, order):
        step_began = time.monotonic()
        trained += len(batch) * workers.count()
        spent = min(1, max(trained / (plan.epochs * syllabus.size), (step_began - began) / seconds))
        spent, interrupted = workers.highest(spent, run.interrupted)
        losses.append(backward(network, loss_of, batch))
        optimiser.step(plan.rate(spent))

        ending = spent >= 1 or bool(interrupted)
        due = ending or int(spent * plan.checks) > checks
        if due or len(losses) == STEPS_PER_REPORT:
            mean_loss, losses = float(torch.stack(losses).mean()), []
            _refuse_divergence(network, mean_loss, look_at_weights=due)
            run.progress(plan.stage, spent, f"loss {mean_loss:.3f}")
        run.targets += len(batch) * workers.count()
        run.seconds += time.monotonic() - step_began
        if due and check:
            epoch, quality = trained / syllabus.size, workers.highest(check())[0]
            run.curve.append({"seconds": time.monotonic() - began, "epoch": epoch, "loss": mean_loss, "ndcg": quality})
            ending |= best.offer(quality, epoch, last=ending) >= PATIENCE
        if ending:
            break
        checks = int(spent * plan.checks)
    return best.restore() if check else trained / syllabus.size


def backward(network: Network, loss_of: Loss, batch: Batch) -> torch.Tensor:
    """Leave the gradient of the whole step's loss on the weights, and return this process's loss."""
    with torch.autocast(batch.device, torch.bfloat16, enabled=has_bfloat16(batch.device)):
        loss = loss_of(network(batch), batch)
    loss.backward()
    workers.average_gradients(network.parameters())
    return loss.detach()


def _batches(syllabus: Syllabus, size: int, device: str, rng: np.random.Generator) -> Iterator[Batch]:
    """This process's share of each step, without end."""
    width, own = syllabus.layout.width, slice(workers.number(), None, workers.count())
    rows = -(-max(2, min(size, syllabus.size)) // (width * workers.count())) * workers.count()
    while True:
        for events, places in syllabus.epoch(rows, rng):
            prefixes = Prefixes.before(syllabus.histories, events[own].ravel())
            yield syllabus.layout.batch(prefixes, places[own].ravel(), device)


def _refuse_divergence(network: Network, loss: float, look_at_weights: bool) -> None:
    extremes = (extreme for weight in network.parameters() for extreme in weight.detach().aminmax())
    if not math.isfinite(loss) or (look_at_weights and not all(abs(each) < LARGEST_WEIGHT for each in extremes)):
        raise DivergedError(
            f"Training diverged at learning_rate={network.config.learning_rate:g}. "
            "Try a lower one, as in --set learning_rate=0.003."
        )
