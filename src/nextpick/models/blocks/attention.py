"""Causal attention over rows of packed pieces, with a learned bias for each distance."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from nextpick.training.sequences import Sequences

BIAS_GAIN = 4  # the biases must travel further than other weights, at the same learning rate


@dataclass(frozen=True)
class Sight:
    """What each position may see: itself and the earlier positions of its own piece."""

    distances: Tensor  # [positions, positions]
    mask: Tensor  # [rows, 1, positions, positions], 0 or -inf

    @classmethod
    def of(cls, batch: Sequences) -> Sight:
        places = batch.tensor(batch.places).view(-1, 1, batch.width, 1)
        steps = torch.arange(batch.width, device=places.device)
        distances = steps[:, None] - steps
        return cls(distances.clamp(min=0), torch.where((distances >= 0) & (distances <= places), 0.0, -torch.inf))

    def of_last(self) -> Sight:
        """The sight of each row's last position alone, which is all that a query needs of the top layer."""
        return Sight(self.distances[-1:], self.mask[:, :, -1:])

    def asking(self, x: Tensor) -> Tensor:
        """The positions of x, [..., positions, width], whose sight this is."""
        return x if len(self.distances) == x.shape[-2] else x[..., -len(self.distances) :, :]


class Attention(nn.Module):
    def __init__(self, heads: int, window: int) -> None:
        super().__init__()
        slopes = torch.linspace(1.0, 0.3, heads)[:, None]  # each head starts out favouring the recent, some more so
        self.by_distance = nn.Parameter(-slopes * torch.arange(1.0, window + 1).log() / BIAS_GAIN)

    def forward(self, q: Tensor, k: Tensor, v: Tensor, sight: Sight) -> Tensor:
        """[rows, heads, positions, width]. At these lengths, plain products beat the fused kernel on a CPU."""
        bias = self.by_distance.index_select(1, sight.distances.flatten()).view(-1, *sight.distances.shape)
        logits = torch.add(sight.mask, q @ k.mT, alpha=q.shape[-1] ** -0.5)
        return logits.add_(bias, alpha=BIAS_GAIN).softmax(-1) @ v
