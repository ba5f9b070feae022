"""GRU4Rec (Hidasi et al., ICLR 2016), with the shared embedding and sampled softmax of its 2018 revision."""

from __future__ import annotations

import numpy as np
from pydantic import Field
from torch import Tensor

from nextpick.data.histories import Histories
from nextpick.data.shape import Shape
from nextpick.models.blocks.dropout import Dropout
from nextpick.models.blocks.gru import PackedGRU
from nextpick.training.config import SequenceConfig
from nextpick.training.network import Loss, Network, Table
from nextpick.training.sequences import Packed, Sequences
from nextpick.training.softmax import Softmax


class GRU4RecConfig(SequenceConfig):
    width: int = Field(100, ge=1, le=2048)
    """The width of the embeddings and of the GRU."""
    window: int = Field(50, ge=1, le=2048)
    """The most events that are read."""
    dropout: float = Field(0.25, ge=0, lt=1)
    """Dropout on the GRU's input and output."""


class GRU4Rec(Network):
    """A GRU whose state is the query."""

    Config = GRU4RecConfig

    def __init__(self, config: GRU4RecConfig, shape: Shape) -> None:
        super().__init__(config, shape)
        self.layout = Packed(config.window)
        self.embedding = Table("items", shape, config.width, std=0.1)
        self.item_bias = Table("items", shape, 1, std=0)
        self.gru = PackedGRU(config.width, config.width)
        self.drop = Dropout(config.dropout)

    def forward(self, batch: Sequences) -> Tensor:
        return self.drop(batch.wanted(self.gru(self.drop(self.embedding(batch.items)), batch)))

    def rows(self, items: Tensor) -> Tensor:
        return self.embedding(items)

    def bias(self, items: Tensor) -> Tensor:
        return self.item_bias(items)[..., 0]

    def loss(self, histories: Histories, rng: np.random.Generator) -> Loss:
        return Softmax(self, histories, rng, rivals=self.config.rivals)

    def matrices(self) -> list[Tensor]:
        return self.gru.matrices()
