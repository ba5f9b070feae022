"""A GRU over pieces that are packed end to end."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from nextpick.data.ragged import offsets_of
from nextpick.training.sequences import Sequences


class PackedGRU(nn.Module):
    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.gru = nn.GRU(inputs, hidden)

    def matrices(self) -> list[Tensor]:
        return [weight for weight in self.gru.parameters() if weight.ndim == 2]

    def forward(self, x: Tensor, batch: Sequences, first: Tensor | None = None) -> Tensor:
        """x: [positions, inputs], and `first`, the state before each piece: [pieces, hidden] -> [positions, hidden]."""
        # Step by step, longest pieces first, so that each step's rows are the first rows of the step before.
        by_length = np.argsort(-np.bincount(batch.pieces), kind="stable")
        sizes = np.bincount(batch.places)
        slots = offsets_of(sizes)[batch.places] + np.argsort(by_length)[batch.pieces]
        x = x.float().index_select(0, batch.tensor(np.argsort(slots)))
        h = x.new_zeros(len(by_length), self.gru.hidden_size) if first is None else first[batch.tensor(by_length)]
        with torch.autocast(batch.device, enabled=False):
            if x.is_cpu:
                w_input, w_hidden, b_input, b_hidden = self.gru.parameters()
                inputs = nn.functional.linear(x, w_input, b_input)
                states = Recurrence.apply(inputs, h, w_hidden, b_hidden, sizes.tolist())
            else:
                states = self.gru(PackedSequence(x, torch.from_numpy(sizes)), h[None])[0].data
        return states.index_select(0, batch.tensor(slots))


class Recurrence(torch.autograd.Function):
    """The GRU's loop with its gradient written out, so that only what must be sequential happens inside a loop."""

    @staticmethod
    def forward(ctx: Any, inputs: Tensor, h: Tensor, weight: Tensor, bias: Tensor, sizes: list[int]) -> Tensor:
        width, weight_t = h.shape[1], weight.T.contiguous()
        gates = inputs[:, : 2 * width] + bias[: 2 * width]
        new = inputs[:, 2 * width :].clone(memory_format=torch.contiguous_format)
        echo = bias[2 * width :].repeat(len(inputs), 1)  # the old state's part in the new one, before the reset gate
        states, before = torch.empty_like(new), []
        to_gates, to_echo = weight_t[:, : 2 * width], weight_t[:, 2 * width :]
        parts = (gates, gates[:, :width], gates[:, width:], new, echo, states)
        for both, r, z, n, e, out in zip(*(part.split_with_sizes(sizes) for part in parts), strict=True):
            before.append(h := h[: n.shape[0]])
            both.addmm_(h, to_gates).sigmoid_()
            n.addcmul_(r, e.addmm_(h, to_echo)).mul_(2).sigmoid_().mul_(2).sub_(1)  # tanh, which is itself slower
            h = torch.lerp(n, h, z, out=out)
        ctx.save_for_backward(gates, new, echo, torch.cat(before), weight)
        ctx.sizes = sizes
        return states

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor, None]:
        gates, new, echo, before, weight = ctx.saved_tensors
        r, z = gates.chunk(2, 1)
        # How much each pre-activation moves the state: known for all steps at once.
        by_new = torch.ops.aten.tanh_backward(1 - z, new)
        slope = torch.ops.aten.sigmoid_backward
        to_hidden = torch.stack([slope(by_new * echo, r), slope(before - new, z), by_new * r], 1)  # [.., 3, width]
        to_state, carried = grads[0].clone(), new[:0]
        steps = zip(*(part.split_with_sizes(ctx.sizes) for part in (to_state, to_hidden, z)), strict=True)
        for state, hidden, kept in reversed(list(steps)):
            state[: carried.shape[0]].add_(carried)
            carried = (state * kept).addmm_(hidden.mul_(state.unsqueeze(1)).flatten(1), weight)
        to_hidden = to_hidden.flatten(1)
        to_weight, to_bias = to_hidden.T @ before, to_hidden.sum(0)
        torch.mul(to_state, by_new, out=to_hidden[:, -new.shape[1] :])  # the inputs' gradient differs only here
        return to_hidden, carried, to_weight, to_bias, None
