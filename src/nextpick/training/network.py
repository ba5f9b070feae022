"""What a network must provide. It never loops or ranks."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nextpick.data.histories import Histories
from nextpick.data.shape import Shape
from nextpick.training.batches import Batch, Layout
from nextpick.training.config import NetworkConfig

Loss = Callable[[Tensor, Batch], Tensor]  # a vector for each position of a batch -> the mean loss


class Table(nn.Module):
    """One row for each item or user. Its gradients are sparse, and an update may add rows."""

    def __init__(self, of: Literal["items", "users"], shape: Shape, width: int, std: float = 0.02) -> None:
        super().__init__()
        self.of = of
        self.weight = nn.Parameter(torch.randn(max(1, getattr(shape, of)), width).mul_(std))

    def forward(self, indices: Tensor) -> Tensor:
        return F.embedding(indices, self.weight, sparse=True)


class Network(nn.Module, ABC):
    """A batch in, one vector per position out. An item's score is that vector . its row + its bias."""

    Config: ClassVar[type[NetworkConfig]]
    needs_sessions: ClassVar[bool] = False  # then a timed log without sessions is cut at a default gap
    reads_times: ClassVar[bool] = False
    layout: Layout

    def __init__(self, config: Any, shape: Shape) -> None:
        super().__init__()
        self.config, self.shape = config, shape

    @abstractmethod
    def forward(self, batch: Any) -> Tensor: ...

    @abstractmethod
    def rows(self, items: Tensor) -> Tensor:
        """The rows that vectors are scored against: [*items.shape, width]."""

    def bias(self, items: Tensor) -> Tensor | None:
        return None

    @abstractmethod
    def loss(self, histories: Histories, rng: np.random.Generator) -> Loss:
        """The loss for training on these histories."""

    def matrices(self) -> list[Tensor]:
        """The weights that Muon trains, rather than Adam."""
        return []
