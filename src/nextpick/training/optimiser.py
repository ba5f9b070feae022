"""AdamW for most weights, RMSprop row by row for large tables, and Muon for the matrices that a network names.

These use PyTorch's functional kernel: its optimiser classes import its compiler, which takes seconds,
and its Muon always works in bfloat16, which is slow on processors without it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim.adamw import adamw

from nextpick.training.hardware import has_bfloat16
from nextpick.training.network import Network, Table

ROW_WISE_ABOVE = 100_000  # rows; below this, one fused pass over the table is as quick
BETAS = (0.9, 0.999)  # a long memory, since most rows of a table get a gradient only now and then
EPSILON = 1e-8
MUON_MOMENTUM = 0.9


class Adam:
    def __init__(self, weights: Iterable[Tensor], decay: float) -> None:
        self.decay = decay
        self._moments = {w: (torch.zeros_like(w), torch.zeros_like(w), w.new_zeros(())) for w in weights}
        self._dense_grads: dict[Tensor, Tensor] = {}

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Apply the gradients, and clear them."""
        entries = []
        for weight, moments in self._moments.items():
            grad, weight.grad = weight.grad, None
            if grad is not None:
                entries.append((weight, self._densified(weight, grad), *moments))
        if entries:
            weights, grads, means, squares, steps = map(list, zip(*entries, strict=True))
            adamw(
                weights, grads, means, squares, [], steps, fused=True, amsgrad=False, maximize=False,
                beta1=BETAS[0], beta2=BETAS[1], lr=rate, weight_decay=self.decay, eps=EPSILON,
            )  # fmt: skip

    def _densified(self, weight: Tensor, grad: Tensor) -> Tensor:
        if not grad.is_sparse:
            return grad.contiguous()
        if weight not in self._dense_grads:
            self._dense_grads[weight] = torch.empty_like(weight)
        return self._dense_grads[weight].zero_().index_add_(0, grad._indices()[0], grad._values())


class RowWise:
    """RMSprop with one number for each row of a table. A step reads and writes only the rows that have a gradient.

    That number fades during the steps that skip its row, so a rare row moves as far as Adam's momentum would carry it.
    """

    def __init__(self, table: Tensor, decay: float) -> None:
        self.table, self.decay, self.steps = table, decay, 0
        self._squares = table.new_zeros(len(table))
        self._touched_at = torch.zeros(len(table), dtype=torch.int64)

    @torch.no_grad()
    def step(self, rate: float) -> None:
        grad, self.table.grad = self.table.grad, None
        if grad is None:
            return
        self.steps += 1
        rows, slots = grad._indices()[0].unique(return_inverse=True)
        summed = self.table.new_zeros(len(rows), self.table.shape[1]).index_add_(0, slots, grad._values())
        squares = self._squares[rows] * BETAS[1] ** (self.steps - self._touched_at[rows])
        squares.add_(summed.norm(dim=1).square_(), alpha=(1 - BETAS[1]) / summed.shape[1])
        self._squares[rows], self._touched_at[rows] = squares, self.steps
        sizes = (squares / (1 - BETAS[1] ** self.steps)).sqrt_().add_(EPSILON)
        moved = (
            self.table.index_select(0, rows).mul_(1 - rate * self.decay).addcdiv_(summed, sizes[:, None], value=-rate)
        )
        self.table.index_copy_(0, rows, moved)


class Muon:
    def __init__(self, matrices: Iterable[Tensor], decay: float) -> None:
        self.decay = decay
        by_shape = defaultdict(list)  # equal shapes are orthogonalised together
        for matrix in matrices:
            by_shape[matrix.shape].append(matrix)
        self._groups = [(group, torch.stack(group).detach().zero_()) for group in by_shape.values()]

    @torch.no_grad()
    def step(self, rate: float) -> None:
        for group, momentum in self._groups:
            grads = torch.stack([weight.grad for weight in group if weight.grad is not None])
            updates = orthogonalised(grads.lerp(momentum.lerp_(grads, 1 - MUON_MOMENTUM), MUON_MOMENTUM))
            rows, columns = group[0].shape
            torch._foreach_mul_(group, 1 - rate * self.decay)
            torch._foreach_sub_(group, updates.unbind(), alpha=rate * max(1, rows / columns) ** 0.5)
            for weight in group:
                weight.grad = None


class Optimiser:
    def __init__(self, network: Network) -> None:
        matrices, decay = network.matrices(), network.config.weight_decay
        tables = [
            module.weight
            for module in network.modules()
            if isinstance(module, Table) and module.weight.is_cpu and len(module.weight) > ROW_WISE_ABOVE
        ]  # a GPU passes over a whole table sooner than it can tell the host which rows differ
        others = set(matrices + tables)
        adam = Adam((weight for weight in network.parameters() if weight not in others), decay)
        self._parts: list[Adam | Muon | RowWise] = [Muon(matrices, decay), adam, *(RowWise(t, decay) for t in tables)]

    def step(self, rate: float) -> None:
        for part in self._parts:
            part.step(rate)


def orthogonalised(matrices: Tensor) -> Tensor:
    """Push every singular value towards 1, by the Newton-Schulz iteration of Muon (Jordan et al., 2024)."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT).mT
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    x = x.bfloat16() if has_bfloat16(x.device.type) else x
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.float()
