"""What BPR, FMC and FPMC share: a score is a product of embeddings, trained to rank a target above a negative."""

from __future__ import annotations

import numpy as np
from pydantic import Field
from torch import Tensor

from nextpick.data.histories import Histories
from nextpick.data.shape import Shape
from nextpick.training.config import NetworkConfig
from nextpick.training.network import Loss, Network, Table
from nextpick.training.pairwise import Ranking
from nextpick.training.windows import Sliding


class FactorisationConfig(NetworkConfig):
    width: int = Field(64, ge=1, le=2048)
    """The number of factors."""
    negatives: int = Field(3, ge=1, le=1000)
    """Unseen items drawn for each target."""
    batch_size: int = Field(4096, ge=2, le=1_000_000)
    """Positions in each step."""
    weight_decay: float = Field(0.1, ge=0)
    """Decoupled weight decay, in place of the paper's L2 penalty."""


class Factorisation(Network):
    layout = Sliding(1)

    def __init__(self, config: FactorisationConfig, shape: Shape, parts: int = 1) -> None:
        super().__init__(config, shape)
        self.output = Table("items", shape, parts * config.width)

    def rows(self, items: Tensor) -> Tensor:
        return self.output(items)

    def loss(self, histories: Histories, rng: np.random.Generator) -> Loss:
        return Ranking(self, histories, rng)
