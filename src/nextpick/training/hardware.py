"""Choices that depend on the machine."""

import ctypes
import platform
from functools import cache

import numpy as np
import torch

from nextpick.errors import InputError

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


def choose_device(name: str) -> str:
    if name not in ("auto", "cpu", "cuda"):
        raise InputError(f"Unknown device {name!r}. Choose auto, cpu or cuda.")
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError("PyTorch finds no CUDA device here. Use --device cpu, or install a CUDA build of PyTorch.")
    return "cuda" if name != "cpu" and torch.cuda.is_available() else "cpu"


@cache
def has_bfloat16(device: str) -> bool:
    """Whether bfloat16 runs in hardware. Emulated, it is many times slower than float32."""
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    capabilities = torch.cpu.get_capabilities()
    native = any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16", "bf16"))
    return native and torch.ops.mkldnn._is_mkldnn_bf16_supported()


def to_device(array: np.ndarray, device: str) -> torch.Tensor:
    """A copy to a GPU goes through pinned memory, so that the host does not wait for it."""
    tensor = torch.from_numpy(array)
    return tensor if device == "cpu" else tensor.pin_memory().to(device, non_blocking=True)


@cache
def keep_freed_memory() -> None:
    """Stop glibc from handing each step's temporaries back to the kernel, only to fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(M_TRIM_THRESHOLD, 256 << 20)
