"""DdosRec (Li Kunlun, Sun Ruigang and Wang Jun): transposed convolutions over all pairs of the last items."""

from __future__ import annotations

from typing import Any, Literal, Self

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from nextpick.data.histories import Histories
from nextpick.data.shape import Shape
from nextpick.models.blocks.dropout import Dropout
from nextpick.models.blocks.grid import PairGrid, in_parts
from nextpick.models.blocks.window_network import WindowConfig, WindowNetwork
from nextpick.training.network import Loss
from nextpick.training.pairwise import Binary
from nextpick.training.softmax import Softmax, SoftmaxOverOthers
from nextpick.training.windows import Windows

LEAK = 0.01
USER_START = 0.3  # the last ReLU passes no gradient to a user's negative numbers
SMALL_LOG = 300_000  # events
PAPER = {
    "loss": "binary", "negatives": 3, "muon": False, "learning_rate": 0.00025, "batch_size": 512,
    "dropout": 0.5, "stack_dropout": 0.5, "depth": 3, "activation": "leaky-relu", "convolution": "transposed",
    "epochs": 20, "weight_decay": 0.0,  # these two are ours
}  # fmt: skip
PRESETS = {
    "paper-ml-1m": {**PAPER, "width": 20, "window": 6, "horizon": 3, "alpha": 0.4875},
    "paper-gowalla": {**PAPER, "width": 100, "window": 1, "horizon": 1, "alpha": 0.7},
}


class DdosRecConfig(WindowConfig):
    EVENTS, MOST_EPOCHS = 5.6e6, 10

    preset: Literal["tuned", "paper-ml-1m", "paper-gowalla"] = "tuned"
    """Start from our settings, or from the paper's for one of its data sets. Other settings override it."""
    width: int = Field(100, ge=1, le=2048)
    """d, the width of an item's and of a user's embedding."""
    horizon: int = Field(6, ge=1, le=100)
    """T, how many of the next items each window predicts. 1 where people return to items."""
    channels1: int = Field(16, ge=1, le=1024)
    """The width of the first block."""
    channels2: int = Field(16, ge=1, le=1024)
    """The width of the second block."""
    convolution: Literal["transposed", "plain"] = "transposed"
    """Plain convolutions make DdosRec-base."""
    activation: Literal["leaky-relu", "relu"] = "leaky-relu"
    """After each convolution."""
    pooling: Literal["flatten", "mean"] = "flatten"
    """The dense layer reads the whole grid, or as in CosRec its mean."""
    depth: int = Field(3, ge=1, le=8)
    """The terms of the dropout stack."""
    modules: Literal["shared", "separate"] = "shared"
    """One module for all terms, as in the paper's formulas, or one for each, as in its figure."""
    dropout: float = Field(0.1, ge=0, lt=1)
    """Dropout on the last grid."""
    stack_dropout: float = Field(0.2, ge=0, lt=1)
    """Dropout from each term of the stack to the next."""
    loss: Literal["softmax", "binary"] = "softmax"
    """Sampled softmax, or the paper's weighted binary cross-entropy."""
    learning_rate: float = Field(0.006, gt=0)
    """The peak rate. It warms up, then falls in a straight line."""
    alpha: float = Field(0.5, gt=0, lt=1)
    """The weight of the targets in the binary loss. The negatives have beta = 1 - alpha."""
    negatives: int = Field(2048, ge=1, le=100_000)
    """Shared within a step by the softmax. The binary loss draws them for each window, and its default is 3."""

    @classmethod
    def suited(cls, shape: Shape, given: Self) -> dict[str, Any]:
        small = {"horizon": 4, "weight_decay": 0.8} if shape.events < SMALL_LOG else {"weight_decay": 0.25}
        defaults = small | super().suited(shape, given) | PRESETS.get(given.preset, {})
        if "loss" in given.model_fields_set:
            defaults["negatives"] = PAPER["negatives"] if given.loss == "binary" else given.negatives
        return defaults


class Dosrec(nn.Module):
    """The paper's module: the embedded window [positions, L, d] in, its summary V [positions, d] out."""

    def __init__(self, config: DdosRecConfig) -> None:
        super().__init__()
        channels, slope = (config.channels1, config.channels2), LEAK if config.activation == "leaky-relu" else 0.0
        self.grid = PairGrid(config.width, config.window, channels, config.convolution == "transposed", slope)
        self.flatten, self.drop = config.pooling == "flatten", Dropout(config.dropout)
        self.dense = nn.Linear(config.channels2 * (self.grid.side**2 if self.flatten else 1), config.width)

    def forward(self, window: Tensor) -> Tensor:
        grid = self.drop(self.grid(window))  # [positions, L + 4, L + 4, channels2]
        return self.dense(grid.flatten(1) if self.flatten else grid.mean((1, 2))).tanh()


class DdosRec(WindowNetwork):
    """Transposed convolutions over pairs of the last items, joined with the user, through a stack of dropouts."""

    Config = DdosRecConfig
    encoder: nn.ModuleList

    def __init__(self, config: DdosRecConfig, shape: Shape) -> None:
        super().__init__(config, shape, features=config.width)
        self.encoder = nn.ModuleList(Dosrec(config) for _ in range(1 if config.modules == "shared" else config.depth))
        self.drop = Dropout(config.stack_dropout)
        self.users.table.weight.data += USER_START
        self.users.stand_in.bias.data += USER_START

    def forward(self, batch: Windows) -> Tensor:
        window, user = batch.embedded(self.items), self.users(batch, self.items)
        terms = [torch.cat([in_parts(dosrec, window), user], 1) for dosrec in self.encoder]  # Q1: [positions, 2d]
        *shallower, q = terms * (self.config.depth // len(terms))
        for term in reversed(shallower):  # Q1 + drop(Q1) + drop(drop(Q1)) = Q1 + drop(Q1 + drop(Q1))
            q = term + self.drop(q)
        return q.relu()

    def loss(self, histories: Histories, rng: np.random.Generator) -> Loss:
        if self.config.loss == "binary":
            return Binary(self, histories, rng, self.config.alpha)
        return (Softmax if self.shape.repeats else SoftmaxOverOthers)(self, histories, rng)
