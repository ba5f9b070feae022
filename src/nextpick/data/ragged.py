"""Rows of unequal length, held as one flat array and offsets."""

import numpy as np


def offsets_of(lengths: np.ndarray) -> np.ndarray:
    """
    >>> offsets_of(np.array([2, 0, 3])).tolist()
    [0, 2, 2, 5]
    """
    offsets = np.zeros(len(lengths) + 1, dtype=np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def spans(starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every index of every range, after the number of the range that it belongs to.

    >>> [part.tolist() for part in spans(np.array([5, 0]), np.array([7, 3]))]
    [[0, 0, 1, 1, 1], [5, 6, 0, 1, 2]]
    """
    lengths = ends - starts
    rows = np.arange(len(lengths)).repeat(lengths)
    return rows, np.arange(len(rows)) + (ends - lengths.cumsum()).repeat(lengths)


def run_starts(values: np.ndarray) -> np.ndarray:
    """True where a value differs from the one before."""
    starts = np.ones(len(values), dtype=bool)
    np.not_equal(values[1:], values[:-1], out=starts[1:])
    return starts


def places(rows: np.ndarray) -> np.ndarray:
    """Each entry's place within its run of equal row numbers.

    >>> places(np.array([4, 4, 4, 9, 9])).tolist()
    [0, 1, 2, 0, 1]
    """
    indices = np.arange(len(rows))
    return indices - np.maximum.accumulate(indices * run_starts(rows))


def best_per_row(rows: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """A mask of the `count` heaviest entries of each row. Rows are sorted, and weights are not negative."""
    # A positive float's bits sort as the float does, so one integer sort orders by row, then by weight.
    order = np.argsort((rows.astype(np.int64) << 32) - weights.astype(np.float32).view(np.int32), kind="stable")
    best = np.empty(len(rows), dtype=bool)
    best[order] = places(rows) < count
    return best
