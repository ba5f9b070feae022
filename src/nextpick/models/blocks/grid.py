"""Convolutions over the grid of all pairs of a window's items.

A grid is nearly all border, where convolution kernels are slow. So positions lie side by side in lanes, and a kernel
runs along those: grids are [groups, side, side, lanes, channels].
"""

from __future__ import annotations

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nextpick.models.blocks import winograd

MOMENTUM, EPSILON = 0.1, 1e-5  # of batch normalisation, as in PyTorch
LANES = 64
POSITIONS_AT_ONCE = 512  # also the papers' batch
FEWEST_POSITIONS = 16  # a smaller batch, as in a tiny update, says too little to normalise by


def in_parts(encode: Callable[[Tensor], Tensor], window: Tensor) -> Tensor:
    """On a CPU, a few hundred positions at a time, whose grids stay in its cache. Each part is normalised alone."""
    return torch.cat([encode(part) for part in window.split(POSITIONS_AT_ONCE)]) if window.is_cpu else encode(window)


class Norm(nn.Module):
    """Batch normalisation of the last axis, then a ReLU that leaks by `slope`.

    The running statistics begin as plain means, so that they are right after a short run too.
    """

    mean: Tensor
    variance: Tensor

    def __init__(self, channels: int, slope: float) -> None:
        super().__init__()
        self.slope = slope
        self.weight, self.bias = nn.Parameter(torch.ones(channels)), nn.Parameter(torch.zeros(channels))
        self.mean, self.variance = nn.Buffer(torch.zeros(channels)), nn.Buffer(torch.ones(channels))
        self.batches = 0  # not a buffer, since reading one makes a GPU wait

    def forward(self, x: Tensor) -> Tensor:
        flat, momentum = x.reshape(-1, x.shape[-1]), self._momentum(len(x) * x.shape[3])
        flat = F.batch_norm(flat, self.mean, self.variance, self.weight, self.bias, momentum > 0, momentum, EPSILON)
        return F.leaky_relu_(flat, self.slope).view(x.shape)

    def of_sums(self, a: Tensor, b: Tensor) -> Tensor:
        """The grid of a[:, i] + b[:, j], normalised. Its statistics follow from those of its two sides."""
        groups, side, lanes, _ = a.shape
        dtype, a, b, count = a.dtype, a.float(), b.float(), groups * lanes * side**2
        if momentum := self._momentum(groups * lanes):
            mean_a, mean_b = a.mean((0, 1, 2)), b.mean((0, 1, 2))
            a, b = a - mean_a, b - mean_b
            variance = (a * a + b * b).mean((0, 1, 2)) + 2 * (a.mean(1) * b.mean(1)).mean((0, 1))
            self.mean.lerp_((mean_a + mean_b).detach(), momentum)
            self.variance.lerp_(variance.detach() * count / (count - 1), momentum)
        else:
            a, variance = a - self.mean, self.variance
        scale = self.weight * (variance.clamp(min=0) + EPSILON).rsqrt()
        grid = torch.addcmul(self.bias, a, scale).to(dtype)[:, :, None] + (b * scale).to(dtype)[:, None]
        return F.leaky_relu_(grid, self.slope)

    def get_extra_state(self) -> Tensor:
        return torch.tensor([self.batches])

    def set_extra_state(self, state: Tensor) -> None:
        self.batches = int(state)

    def _momentum(self, positions: int) -> float:
        """Count a batch, and give its share in the running statistics. With 0, they stand in for its own."""
        if not self.training or positions < FEWEST_POSITIONS:
            return 0.0
        self.batches += 1
        return max(MOMENTUM, 1 / self.batches)


class Convolution(nn.Module):
    """3x3. A transposed one widens the grid by 2. A plain one narrows it by 2, or is padded where that leaves none."""

    def __init__(self, channels: int, side: int, transposed: bool) -> None:
        super().__init__()
        self.transposed, self.padding = transposed, int(side < 3 and not transposed)
        self.side = side + 2 if transposed else side + 2 * self.padding - 2
        self.weight = nn.Linear(9 * channels, channels).weight  # a matrix, as Muon needs

    def kernel(self) -> Tensor:
        """In the shape that PyTorch's convolution takes."""
        kernel = self.weight.view(len(self.weight), 3, 3, -1)
        return kernel.permute(3, 0, 1, 2) if self.transposed else kernel.permute(0, 3, 1, 2)

    def forward(self, grid: Tensor) -> Tensor:
        if grid.shape[1] == 3 and not self.transposed:  # the kernel fits once
            return F.linear(grid.movedim(3, 1).flatten(2), self.weight)[:, None, None]
        if grid.shape[1] == 5 and not self.transposed and grid.is_cpu and grid.dtype == torch.float32:
            return winograd.convolved(grid, self.kernel().permute(0, 2, 3, 1))
        convolve, padding = F.conv_transpose3d if self.transposed else F.conv3d, (self.padding, self.padding, 0)
        return convolve(grid.movedim(4, 1), self.kernel()[..., None], padding=padding).movedim(1, 4)


class PairGrid(nn.Module):
    """Two blocks of a 1x1 and a 3x3 layer, each normalised. No layer has a bias, which that would remove."""

    def __init__(self, width: int, window: int, channels: tuple[int, int], transposed: bool, slope: float) -> None:
        super().__init__()
        first, second = channels
        self.pairs = nn.Linear(2 * width, first, bias=False)
        early = Convolution(first, window, transposed)
        late = Convolution(second, early.side, transposed)
        self.layers = nn.ModuleList([early, nn.Linear(first, second, bias=False), late])
        self.pairs_norm = Norm(first, slope)
        self.norms = nn.ModuleList(Norm(size, slope) for size in (first, second, second))
        self.side = late.side

    def forward(self, window: Tensor) -> Tensor:
        """[positions, L, d] in, [positions, side, side, channels] out."""
        window = window.unflatten(0, (-1, math.gcd(len(window), LANES))).transpose(1, 2).contiguous()
        # W [e_i; e_j] = W_1 e_i + W_2 e_j, so the grid of joined embeddings is never built.
        sides = (F.linear(window, half) for half in self.pairs.weight.chunk(2, dim=1))
        grid = self.pairs_norm.of_sums(*sides)
        for layer, norm in zip(self.layers, self.norms, strict=True):
            grid = norm(layer(grid))
        return grid.movedim(3, 1).flatten(0, 1)
