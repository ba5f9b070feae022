"""Targets per second of CosRec and DdosRec, against the same networks in plain float32 PyTorch.

    python benchmarks/windows.py DATA    # reads DATA/ml-1m/ratings.dat.gz

Ours is timed in the real training loop. The plain version has the same sizes, batch and number of negatives, and its
batches are made before its clock starts. The two take turns, and each one's best round counts.
"""

from __future__ import annotations

import argparse
import math
import time
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

import nextpick
from nextpick import models
from nextpick.data.histories import Histories
from nextpick.data.shape import Shape
from nextpick.settings import parse_model
from nextpick.training.batches import Syllabus
from nextpick.training.hardware import has_bfloat16
from nextpick.training.loop import Plan, fit
from nextpick.training.network import Network
from nextpick.training.run import Run


class Plain(nn.Module):
    """The papers' networks, layer by layer."""

    def __init__(self, ours: Network) -> None:
        super().__init__()
        config, shape, self.ddosrec = ours.config, ours.shape, hasattr(ours.config, "depth")
        d, first, second, self.config = config.width, config.channels1, config.channels2, config
        convolution, activation = (nn.ConvTranspose2d, nn.LeakyReLU) if self.ddosrec else (nn.Conv2d, nn.ReLU)
        layers: list[nn.Module] = []
        for before, after, kernel in (2 * d, first, 1), (first, first, 3), (first, second, 1), (second, second, 3):
            layers += [convolution(before, after, kernel), nn.BatchNorm2d(after), activation()]
        drop, features = nn.Dropout(config.dropout), d if self.ddosrec else config.hidden
        if self.ddosrec:
            layers += [drop, nn.Flatten(), nn.Linear(second * (config.window + 4) ** 2, d), nn.Tanh()]
        else:
            layers += [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(second, features), nn.Tanh(), drop]
        self.layers = nn.Sequential(*layers)
        self.items, self.users = nn.Embedding(shape.items, d), nn.Embedding(shape.users, d)
        self.output, self.bias = nn.Embedding(shape.items, features + d), nn.Embedding(shape.items, 1)
        for table in self.items, self.users, self.output, self.bias:
            nn.init.normal_(table.weight, std=0.02)

    def forward(self, windows: Tensor, users: Tensor, targets: Tensor, negatives: Tensor) -> Tensor:
        e = self.items(windows)
        grid = torch.cat(torch.broadcast_tensors(e[:, :, None], e[:, None]), 3).permute(0, 3, 1, 2).contiguous()
        q = term = torch.cat([self.layers(grid), self.users(users)], 1)
        if self.ddosrec:
            for _ in range(self.config.depth - 1):
                term = F.dropout(term, self.config.stack_dropout)
                q = q + term
            q = q.relu()
        if negatives.ndim == 2:
            return -F.logsigmoid(self.scores(q, targets)).mean() - F.logsigmoid(-self.scores(q, negatives)).mean()
        rest = F.linear(q, self.output(negatives), self.bias(negatives)[:, 0]).logsumexp(1, keepdim=True)
        return F.softplus(rest - self.scores(q, targets)).mean()

    def scores(self, q: Tensor, items: Tensor) -> Tensor:
        return torch.baddbmm(self.bias(items), self.output(items), q[:, :, None])[..., 0]


def plain_speed(plain: Plain, histories: Histories, steps: int) -> float:
    config, rng, batches = plain.config, np.random.default_rng(0), []
    shared = getattr(config, "loss", "binary") == "softmax"
    for events in rng.integers(config.window, histories.n_events - config.horizon, size=(steps, config.batch_size)):
        windows = histories.items[events[:, None] + np.arange(-config.window, 0)]
        targets = histories.items[events[:, None] + np.arange(min(config.horizon, 4))]  # ours samples 4 of more
        size = (config.negatives,) if shared else (config.batch_size, config.negatives)
        arrays = windows, histories.rows[events], targets, rng.integers(plain.items.num_embeddings, size=size)
        batches.append([torch.from_numpy(array).long() for array in arrays])
    optimiser, began = torch.optim.Adam(plain.parameters()), time.perf_counter()
    for batch in batches:
        optimiser.zero_grad()
        plain(*batch).backward()
        optimiser.step()
    return steps * config.batch_size / (time.perf_counter() - began)


def our_speed(network: Network, histories: Histories, steps: int) -> float:
    syllabus, run = Syllabus(histories, network.layout), Run()
    epochs = steps * network.config.batch_size / syllabus.size
    fit(network.train(), syllabus, Plan("Timing", epochs, math.inf, network.config.learning_rate), run)
    return run.targets / run.seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--models", nargs="+", default=["cosrec", "ddosrec", "ddosrec:preset=paper-ml-1m"])
    parser.add_argument("--targets", type=int, default=20_000, help="in each round")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()

    log = nextpick.read_events(options.data / "ml-1m/ratings.dat.gz")
    histories = log.histories
    print(f"{torch.get_num_threads()} threads; ours in {'bfloat16' if has_bfloat16('cpu') else 'float32'}")
    for name in options.models:
        network = models.build(*parse_model(name), Shape.of(histories, len(log.items))).network
        plain, steps = Plain(network), math.ceil(options.targets / network.config.batch_size)
        rounds = [
            (our_speed(network, histories, steps), plain_speed(plain, histories, steps)) for _ in range(options.rounds)
        ]
        ours, theirs = np.max(rounds, axis=0)
        print(f"{name}: {ours:,.0f} targets a second, plain {theirs:,.0f}: {ours / theirs:.1f} times")


if __name__ == "__main__":
    main()
