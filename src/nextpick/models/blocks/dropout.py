"""Dropout without the cost of random numbers, which on a CPU is nearly all of its cost."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

OFFSETS = 1 << 18


class Dropout(nn.Module):
    """Takes each mask from a pool that was drawn beforehand, at a random offset."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate, self._pool = rate, torch.empty(0)

    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and self.rate):
            return x
        if not x.is_cpu:
            return F.dropout(x, self.rate)
        if len(self._pool) < x.numel() + OFFSETS or self._pool.dtype != x.dtype:
            self._pool = ((torch.rand(x.numel() + 2 * OFFSETS) >= self.rate) / (1 - self.rate)).to(x.dtype)
        start = int(torch.randint(OFFSETS, ()))
        return x * self._pool[start : start + x.numel()].view(x.shape)
