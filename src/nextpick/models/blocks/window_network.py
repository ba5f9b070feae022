"""What Caser, CosRec and DdosRec share: a window and a user go in, and an output layer scores the items."""

from __future__ import annotations

from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field
from torch import Tensor, nn

from nextpick.data.histories import Histories
from nextpick.data.shape import Shape
from nextpick.models.blocks.grid import LANES
from nextpick.models.blocks.users import PersonalConfig, Users
from nextpick.training.network import Loss, Network, Table
from nextpick.training.pairwise import Binary
from nextpick.training.windows import Sliding


class WindowConfig(PersonalConfig):
    EVENTS: ClassVar[float] = 10e6  # the default budget
    MOST_EPOCHS: ClassVar[float] = 12

    window: int = Field(5, ge=1, le=32)
    """L, how many of the last items are read."""
    horizon: int = Field(3, ge=1, le=100)
    """T, how many of the next items each window predicts. 1 where people return to items."""
    negatives: int = Field(9, ge=1, le=1000)
    """Unseen items drawn for each window."""
    dropout: float = Field(0.5, ge=0, lt=1)
    """Dropout on what the convolutions make of the window."""
    batch_size: int = Field(2048, ge=2, le=1_000_000)
    """Positions in each step."""
    weight_decay: float = Field(0.15, ge=0)
    """Decoupled weight decay, in place of the paper's L2 penalty."""
    muon: bool = True
    """Train the convolutions and dense layers with Muon, which needs fewer epochs than the paper's Adam."""

    @classmethod
    def suited(cls, shape: Shape, given: Self) -> dict[str, Any]:
        defaults = cls.budget(shape, given, cls.EVENTS, cls.MOST_EPOCHS)
        defaults["batch_size"] = max(LANES, defaults["batch_size"] // LANES * LANES)
        return defaults | ({"horizon": 1} if shape.repeats else {})


class WindowNetwork(Network):
    encoder: nn.Module  # all that lies between the embeddings and the vector

    def __init__(self, config: WindowConfig, shape: Shape, features: int) -> None:
        """The vector is `features` numbers from the window, and then the user's."""
        super().__init__(config, shape)
        self.layout = Sliding(config.window)
        self.items, self.users = Table("items", shape, config.width), Users(config, shape)
        self.output, self.output_bias = Table("items", shape, features + config.width), Table("items", shape, 1, std=0)

    def rows(self, items: Tensor) -> Tensor:
        return self.output(items)

    def bias(self, items: Tensor) -> Tensor:
        return self.output_bias(items)[..., 0]

    def loss(self, histories: Histories, rng: np.random.Generator) -> Loss:
        return Binary(self, histories, rng)

    def matrices(self) -> list[Tensor]:
        return [weight for weight in self.encoder.parameters() if weight.ndim == 2 and self.config.muon]
