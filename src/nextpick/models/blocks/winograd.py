"""A 3x3 convolution of a 5x5 grid in 25 matrix products rather than 81 (Lavin and Gray, CVPR 2016)."""

from functools import cache

import numpy as np
import torch
from torch import Tensor

POINTS = (0, 1, -1, 2)  # and infinity


def convolved(grid: Tensor, kernel: Tensor) -> Tensor:
    """[groups, 5, 5, lanes, in] and [out, 3, 3, in] give [groups, 3, 3, lanes, out].

    For float32 only, since it magnifies rounding.
    """
    of_grid, of_kernel, of_product = (torch.from_numpy(matrix) for matrix in _transforms())
    groups, _, _, lanes, channels = grid.shape
    weights = (of_kernel @ kernel.flatten(1, 2)).permute(1, 2, 0).contiguous()  # [25, in, out]
    cells = of_grid @ grid.movedim(0, 2).reshape(25, -1)
    products = cells.view(25, -1, channels).bmm(weights)
    return (of_product @ products.flatten(1)).view(3, 3, groups, lanes, -1).movedim(2, 0)


@cache
def _transforms() -> list[np.ndarray]:
    """Multiplying two polynomials by their values at five points, transposed, and applied along both sides."""

    def values(terms: int) -> np.ndarray:
        return np.vstack([np.vander(POINTS, terms, increasing=True), np.eye(terms)[-1]])

    return [np.kron(side, side).astype(np.float32) for side in (np.linalg.inv(values(5)).T, values(3), values(3).T)]
