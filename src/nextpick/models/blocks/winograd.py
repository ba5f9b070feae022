"""A 3x3 convolution of a 5x5 grid in 25 matrix products rather than 81 (Lavin and Gray, CVPR 2016)."""

from functools import cache

import numpy as np
import torch
from torch import Tensor

POINTS = (0, 1, -1, 2)  # and infinity
POSITIONS_AT_ONCE = 256  # so that the temporaries stay in the processor's cache


def convolved(grid: Tensor, kernel: Tensor) -> Tensor:
    """[positions, 5, 5, in] and [out, 3, 3, in] give [positions, 3, 3, out]. For float32: it magnifies rounding."""
    of_grid, of_kernel, of_product = (torch.from_numpy(matrix) for matrix in _transforms())
    weights = (of_kernel @ kernel.flatten(1, 2)).permute(1, 2, 0).contiguous()  # [25, in, out]
    results = []
    for part in grid.flatten(1, 2).split(POSITIONS_AT_ONCE):
        cells = of_grid.expand(len(part), -1, -1).bmm(part)  # [positions, 25, in]
        products = cells.transpose(0, 1).bmm(weights).transpose(0, 1)
        results.append(of_product.expand(len(part), -1, -1).bmm(products))
    return torch.cat(results).unflatten(1, (3, 3))


@cache
def _transforms() -> list[np.ndarray]:
    """Multiplying two polynomials by their values at five points, transposed, and applied along both sides."""

    def values(terms: int) -> np.ndarray:
        return np.vstack([np.vander(POINTS, terms, increasing=True), np.eye(terms)[-1]])

    return [np.kron(side, side).astype(np.float32) for side in (np.linalg.inv(values(5)).T, values(3), values(3).T)]
