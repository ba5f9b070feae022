"""Training in several processes under `torchrun`. In a single process, each of these does nothing.

Every process holds the whole model and sees the same batches, of which it takes an equal share of the rows.
"""

import atexit
import os
from collections.abc import Iterable

import torch
from torch import Tensor, distributed, nn


def join(device: str) -> None:
    """Join the group that `torchrun` has described in the environment: gloo on CPUs, NCCL on GPUs."""
    if int(os.environ.get("WORLD_SIZE", 1)) > 1 and "MASTER_ADDR" in os.environ and not distributed.is_initialized():
        if device == "cuda":
            torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
        distributed.init_process_group("cpu:gloo,cuda:nccl" if device == "cuda" else "gloo")
        atexit.register(distributed.destroy_process_group)


def count() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def number() -> int:
    """From 0. Process 0 alone writes."""
    return distributed.get_rank() if distributed.is_initialized() else 0


def highest(*values: float) -> list[float]:
    """The maximum of each value over all processes, so that all take the same decisions by clock or by quality."""
    if count() == 1:
        return list(values)
    shared = torch.tensor(values, dtype=torch.float64)
    distributed.all_reduce(shared, distributed.ReduceOp.MAX)
    return shared.tolist()


def average_gradients(weights: Iterable[nn.Parameter]) -> None:
    if count() == 1:
        return
    dense = []
    for weight in weights:
        if weight.grad is not None and weight.grad.is_sparse:
            weight.grad = _gathered(weight.grad) / count()
        elif weight.grad is not None:
            dense.append(weight.grad)
    if dense:
        flat = torch.cat([grad.flatten() for grad in dense]) / count()
        distributed.all_reduce(flat)
        for grad, mean in zip(dense, flat.split([grad.numel() for grad in dense]), strict=True):
            grad.copy_(mean.view(grad.shape))


def _gathered(grad: Tensor) -> Tensor:
    """The rows that any process touched. Only those travel, and not the table."""
    rows, values = grad._indices()[0], grad._values()
    missing = int(highest(len(rows))[0]) - len(rows)  # all must send equally many, so some add zeros to row 0
    gathered = []
    for own in (nn.functional.pad(rows, (0, missing)), nn.functional.pad(values, (0, 0, 0, missing))):
        gathered.append(own.new_empty(count() * len(own), *own.shape[1:]))
        distributed.all_gather(list(gathered[-1].chunk(count())), own)
    return torch.sparse_coo_tensor(gathered[0][None], gathered[1], grad.shape, check_invariants=False)
