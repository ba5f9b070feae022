"""CosRec (Yan et al., CIKM 2019)."""

from __future__ import annotations

import torch
from pydantic import Field
from torch import Tensor, nn

from nextpick.data.shape import Shape
from nextpick.models.blocks.dropout import Dropout
from nextpick.models.blocks.grid import PairGrid, in_parts
from nextpick.models.blocks.window_network import WindowConfig, WindowNetwork
from nextpick.training.windows import Windows


class CosRecConfig(WindowConfig):
    channels1: int = Field(128, ge=1, le=1024)
    """The width of the first block."""
    channels2: int = Field(256, ge=1, le=1024)
    """The width of the second block."""
    hidden: int = Field(150, ge=1, le=2048)
    """The width of the dense layer."""


class CosRec(WindowNetwork):
    """2D convolutions over all pairs of the last items, joined with the user."""

    Config = CosRecConfig
    encoder: nn.ModuleList

    def __init__(self, config: CosRecConfig, shape: Shape) -> None:
        super().__init__(config, shape, features=config.hidden)
        grid = PairGrid(config.width, config.window, (config.channels1, config.channels2), transposed=False, slope=0.0)
        self.encoder = nn.ModuleList([grid, nn.Linear(config.channels2, config.hidden)])
        self.drop = Dropout(config.dropout)

    def forward(self, batch: Windows) -> Tensor:
        grid, dense = self.encoder
        pooled = in_parts(lambda window: grid(window).mean((1, 2)), batch.embedded(self.items))
        return torch.cat([self.drop(dense(pooled).tanh()), self.users(batch, self.items)], 1)
