"""Caser (Tang and Wang, WSDM 2018)."""

from __future__ import annotations

import torch
from pydantic import Field
from torch import Tensor, nn

from nextpick.data.shape import Shape
from nextpick.models.blocks.dropout import Dropout
from nextpick.models.blocks.window_network import WindowConfig, WindowNetwork
from nextpick.training.windows import Windows


class CaserConfig(WindowConfig):
    horizontal: int = Field(16, ge=1, le=1024)
    """Horizontal filters of each height from 1 to L."""
    vertical: int = Field(4, ge=1, le=1024)
    """Vertical filters."""


class Filters(nn.Module):
    """The embedded window [positions, L, d] in, its summary [positions, d] out."""

    def __init__(self, config: CaserConfig) -> None:
        super().__init__()
        L, d = config.window, config.width
        self.horizontal = nn.ModuleList(nn.Linear(height * d, config.horizontal) for height in range(1, L + 1))
        self.vertical = nn.Linear(L, config.vertical)
        self.drop, self.dense = Dropout(config.dropout), nn.Linear(L * config.horizontal + d * config.vertical, d)

    def forward(self, window: Tensor) -> Tensor:
        flat, d = window.flatten(1), window.shape[2]
        # A filter as wide as the embedding is a linear map of each run of neighbouring items.
        runs = [filters(flat.unfold(1, height * d, d)) for height, filters in enumerate(self.horizontal, 1)]
        features = [self.vertical(window.mT).flatten(1), *(run.amax(1).relu() for run in runs)]
        return self.dense(self.drop(torch.cat(features, 1))).relu()


class Caser(WindowNetwork):
    """Horizontal and vertical filters over the last items, joined with the user."""

    Config = CaserConfig

    def __init__(self, config: CaserConfig, shape: Shape) -> None:
        super().__init__(config, shape, features=config.width)
        self.encoder = Filters(config)

    def forward(self, batch: Windows) -> Tensor:
        return torch.cat([self.encoder(batch.embedded(self.items)), self.users(batch, self.items)], 1)
