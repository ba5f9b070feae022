"""Counts of what follows what, kept for each item's strongest neighbours only."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional as F

from nextpick.data.histories import Histories, Prefixes, fading
from nextpick.data.ragged import best_per_row, offsets_of, pair_keys, places, run_starts, spans

REACH = 10  # the greatest distance between two events that is counted
FALL = 0.7  # the weight of a pair falls by this factor with each step between them
COUNTED_PAIRS = 12_000_000  # a larger log is counted at shorter distances, and then from its newest events only
KEPT_PAIRS = 6_000_000
AFTER, BEFORE, NEXT, LATELY = range(4)  # the kinds of count


@dataclass(frozen=True, eq=False)
class Neighbours:
    offsets: np.ndarray  # [items + 1]
    items: np.ndarray  # [pairs]
    counts: np.ndarray  # [pairs, kinds]

    @classmethod
    def counted(
        cls, histories: Histories, n_items: int, most: int, pairs: int = COUNTED_PAIRS, reach: int = REACH
    ) -> Neighbours:
        from scipy.sparse import csr_array  # only training pays for this import

        histories = histories.newest(pairs // 2)
        reach = min(reach, pairs // max(1, histories.n_events))
        items, rows, lately = histories.items, histories.rows, fading(histories.newness(), 0.1)

        def at(distance: int) -> csr_array:
            """Pairs at one distance. The imaginary part counts the same pairs, fading with age."""
            first = (rows[distance:] == rows[:-distance]).nonzero()[0]
            weights = (FALL ** (distance - 1) * (1 + 1j * lately[first + distance])).astype(np.complex64)
            return csr_array((weights, (items[first], items[first + distance])), shape=(n_items, n_items))

        adjacent = at(1)
        after = sum((at(distance) for distance in range(2, reach + 1)), adjacent)
        before = after.real.T.tocsr()
        strength = (after.real + before / 2).tocoo()
        kept = best_per_row(strength.row, strength.data, min(most, max(8, KEPT_PAIRS // n_items)))
        i, j = strength.row[kept], strength.col[kept]
        kinds = [after[i, j].real, before[i, j], adjacent[i, j].real, after[i, j].imag] if len(i) else [i] * 4
        return cls(offsets_of(np.bincount(i, minlength=n_items)), j.astype(np.int32), np.stack(kinds, 1).astype("f4"))

    @property
    def owners(self) -> np.ndarray:
        return np.arange(len(self.offsets) - 1).repeat(np.diff(self.offsets))

    def as_table(self, width: int) -> np.ndarray:
        """Each item followed by its neighbours, and by itself again where it has too few: [items, 1 + width]."""
        table = np.arange(len(self.offsets) - 1, dtype=np.int32)[:, None].repeat(1 + width, 1)
        table[self.owners, 1 + places(self.owners)] = self.items
        return table

    def reached(self, prefixes: Prefixes, window: int) -> Reached:
        """The neighbours of each prefix's newest events."""
        rows, events = prefixes.last(window)
        sources = prefixes.histories.items[events]
        which, pairs = spans(self.offsets[sources], self.offsets[sources + 1])
        # The entry's own number in the key's low bits makes a plain sort stable, and saves the slower argsort.
        bits, n_items = len(pairs).bit_length(), len(self.offsets) - 1
        keys = np.sort((((rows * n_items)[which] + self.items[pairs]) << bits) + np.arange(len(pairs)))
        order, keys = keys & ((1 << bits) - 1), keys >> bits
        starts = run_starts(keys).nonzero()[0]
        ages = (prefixes.ends[rows] - 1 - events)[which[order]]
        rows, items = np.divmod(keys[starts], n_items)
        return Reached(rows, items, starts, pairs[order], ages)


@dataclass(frozen=True, eq=False)
class Reached:
    """Distinct (prefix, item) candidates, sorted, each with the run of pairs that leads to it."""

    rows: np.ndarray
    items: np.ndarray
    starts: np.ndarray
    pairs: np.ndarray
    ages: np.ndarray  # of the event that each pair starts from; 0 is the newest

    @property
    def keys(self) -> np.ndarray:
        return pair_keys(self.rows, self.items)

    def only(self, keep: np.ndarray) -> Reached:
        starts, ends = self.starts[keep], np.append(self.starts[1:], len(self.pairs))[keep]
        entries = spans(starts, ends)[1]
        return Reached(
            self.rows[keep], self.items[keep], offsets_of(ends - starts)[:-1], self.pairs[entries], self.ages[entries]
        )

    def sums(self, values: np.ndarray, by_age: np.ndarray) -> np.ndarray:
        """For each candidate, the sum of its pairs' rows of `values`, weighted by age."""
        pairs, table, starts, weights = map(torch.from_numpy, (self.pairs, values, self.starts, by_age[self.ages]))
        return F.embedding_bag(pairs, table, starts, mode="sum", per_sample_weights=weights).numpy()
