"""Scaling to unit length, with half the passes over memory that `F.normalize` takes to go backward."""

from typing import Any

import torch
from torch import Tensor


class _Unit(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        inverse = x.norm(dim=-1, keepdim=True).clamp_(min=1e-12).reciprocal_()
        y = x * inverse
        ctx.save_for_backward(y, inverse)
        return y

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> Tensor:
        y, inverse = ctx.saved_tensors
        along = grads[0] * y
        return torch.addcmul(grads[0], y, along.sum(-1, keepdim=True), value=-1, out=along).mul_(inverse)


def unit(x: Tensor) -> Tensor:
    return _Unit.apply(x)
