"""A vector for each user, and a stand-in for someone whom training never met."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from nextpick.data.shape import Shape
from nextpick.training.config import NetworkConfig
from nextpick.training.network import Table
from nextpick.training.windows import Windows

RECENT = 20  # the events that a stand-in is made from
FADING = 0.85  # an event's weight, against the next one's
HIDDEN_EVENTS = 2000


class PersonalConfig(NetworkConfig):
    width: int = Field(50, ge=1, le=2048)
    """d, the width of an item's and of a user's embedding."""
    newcomers: float = Field(0.05, gt=0, lt=1)
    """The share of training positions whose user is hidden, to teach the model to answer for a new one."""

    @classmethod
    def budget(cls, shape: Shape, given: Self, events: float, most_epochs: float) -> dict[str, Any]:
        """A tiny log hides more of its users, or the stand-in would have too little to learn from."""
        newcomers = round(float(np.clip(HIDDEN_EVENTS / shape.events, given.newcomers, 0.25)), 2)
        return {**super().budget(shape, given, events, most_epochs), "newcomers": newcomers}


class Users(nn.Module):
    """A newcomer's vector is a learned linear map of the mean embedding of their recent items."""

    def __init__(self, config: PersonalConfig, shape: Shape) -> None:
        super().__init__()
        self.hidden_share = config.newcomers
        self.table = Table("users", shape, config.width)
        self.stand_in = nn.Linear(config.width, config.width)
        nn.init.eye_(self.stand_in.weight)
        nn.init.zeros_(self.stand_in.bias)

    def forward(self, batch: Windows, items: Table) -> Tensor:
        users = batch.users
        new = users < 0
        if self.training:
            new |= torch.rand(len(batch)).numpy() < self.hidden_share
        prefixes = batch.prefixes[new]
        owners, events = prefixes.last(RECENT)
        weights = FADING ** (prefixes.ends[owners] - events)
        weights = (weights / np.bincount(owners, weights)[owners]).astype(np.float32)
        recent = items(batch.tensor(batch.histories.items[events].astype(np.int64))) * batch.tensor(weights[:, None])
        means = recent.new_zeros(len(prefixes), recent.shape[1]).index_add_(0, batch.tensor(owners), recent)
        known = self.table(batch.tensor(users.clip(0)))
        return known.index_copy(0, batch.tensor(new.nonzero()[0]), self.stand_in(means).float())
