"""Rows of unequal length, held as one flat array and offsets."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np


def offsets_of(lengths: np.ndarray) -> np.ndarray:
    """
    >>> offsets_of(np.array([2, 0, 3])).tolist()
    [0, 2, 2, 5]
    """
    offsets = np.zeros(len(lengths) + 1, dtype=np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def kept_before(keep: np.ndarray, places: np.ndarray) -> np.ndarray:
    """How many entries before each place are under the mask. Only the rarer kind is listed, to spare memory."""
    if 2 * np.count_nonzero(keep) < len(keep):
        return keep.nonzero()[0].searchsorted(places)
    return places - (~keep).nonzero()[0].searchsorted(places)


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
    """A mask of the `count` heaviest entries of each row. Rows are sorted, and weights are not negative.

    >>> best_per_row(np.array([0, 0, 0, 0, 2]), np.array([1.0, 1.0, 3.0, 1.0, 0.0]), 2).tolist()
    [True, False, True, False, True]
    """
    sizes = np.bincount(rows)
    best = sizes[rows] <= count
    crowded, sizes = (~best).nonzero()[0], sizes[sizes > count]
    # A positive float's bits sort as the float does, so one integer sort finds every row's cut-off.
    keys = pair_keys(rows[crowded], -weights[crowded].astype(np.float32).view(np.int32))
    in_order, starts = np.sort(keys), offsets_of(sizes)[:-1]
    cutoffs = in_order[starts + count - 1]
    room = (count + starts - in_order.searchsorted(cutoffs)).repeat(sizes)  # for the first entries at the cut-off
    tied = (keys == (cutoffs := cutoffs.repeat(sizes))).nonzero()[0]
    best[crowded] = keys < cutoffs
    best[crowded[tied]] = places(keys[tied]) < room[tied]
    return best


def union(*arrays: np.ndarray) -> np.ndarray:
    """The distinct values, sorted. `np.union1d` hashes them first, which takes several times as long."""
    values = np.sort(np.concatenate(arrays))
    return values[run_starts(values)]


@dataclass(frozen=True, eq=False)
class ItemLists:
    """A list of distinct items for each query, with or without weights."""

    offsets: np.ndarray
    items: np.ndarray
    weights: np.ndarray | None = None

    @classmethod
    def from_rows(cls, count: int, rows: np.ndarray, items: np.ndarray, weights: np.ndarray | None = None) -> ItemLists:
        """From entries that are sorted by row."""
        return cls(rows.searchsorted(np.arange(count + 1)), items, weights)

    @classmethod
    def joined(cls, parts: Sequence[ItemLists]) -> ItemLists:
        weights = [part.weights for part in parts if part.weights is not None]
        return cls(
            offsets_of(np.concatenate([part.lengths for part in parts])),
            np.concatenate([part.items for part in parts]),
            np.concatenate(weights) if weights else None,
        )

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, which: slice | np.ndarray) -> ItemLists:
        starts, ends = self.offsets[:-1][which], self.offsets[1:][which]
        _, entries = spans(starts, ends)
        weights = None if self.weights is None else self.weights[entries]
        return ItemLists(offsets_of(ends - starts), self.items[entries], weights)

    @property
    def lengths(self) -> np.ndarray:
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def rows(self) -> np.ndarray:
        return np.arange(len(self)).repeat(self.lengths)


def pair_keys(rows: np.ndarray, items: np.ndarray) -> np.ndarray:
    """One integer for each (row, item), which sorts by row and then by item."""
    return (rows.astype(np.int64) << 32) + items


def chunks(count: int, size: int) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, count, size))
