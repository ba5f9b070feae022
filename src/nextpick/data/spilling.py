"""Arrays with an entry for each event. A large log's lie in mapped temporary files, which the system can page out."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import numpy as np

from nextpick.data.ragged import chunks
from nextpick.errors import InputError

MAPPED_FROM = 20_000_000  # entries
ENTRIES_AT_ONCE = 1 << 20  # so that temporaries stay small


@contextmanager
def needing_room() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"A log of this size needs room in {tempfile.gettempdir()}: {error.strerror or error}. "
            "TMPDIR names another folder."
        ) from error


def allocated(count: int, dtype: Any) -> np.ndarray:
    if count < MAPPED_FROM:
        return np.empty(count, dtype)
    with needing_room(), tempfile.TemporaryFile() as file:
        if hasattr(os, "posix_fallocate"):  # on a full disk, writing to an unreserved page would kill the process
            os.posix_fallocate(file.fileno(), 0, count * np.dtype(dtype).itemsize)
        return np.asarray(np.memmap(file, dtype, "w+", shape=count))


def selected(column: np.ndarray, keep: np.ndarray) -> np.ndarray:
    """`column[keep]`, for a mask."""
    result, done = allocated(int(np.count_nonzero(keep)), column.dtype), 0
    for part in chunks(len(keep), ENTRIES_AT_ONCE):
        some = column[part][keep[part]]
        result[done : (done := done + len(some))] = some
    return result


def gathered(column: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """`column[indices]`"""
    if len(indices) <= ENTRIES_AT_ONCE:
        return column[indices]
    result = allocated(len(indices), column.dtype)
    with ThreadPoolExecutor(os.cpu_count()) as pool:  # each thread mostly waits for memory
        list(pool.map(lambda part: column.take(indices[part], out=result[part]), chunks(len(result), ENTRIES_AT_ONCE)))
    return result


def running_count(mask: np.ndarray) -> np.ndarray:
    """`mask.cumsum()`, as int32."""
    result = allocated(len(mask), np.int32)
    result[:] = mask
    return result.cumsum(out=result)
