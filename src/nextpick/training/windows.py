"""The layout of window models: each position stands alone, with its last few items and its user."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from nextpick.data.histories import Prefixes
from nextpick.data.ragged import chunks
from nextpick.data.vocabulary import UNKNOWN
from nextpick.training.batches import Batch, Layout
from nextpick.training.network import Table

WINDOWS_AT_ONCE = 1024


@dataclass(eq=False)
class Windows(Batch):
    length: int

    @property
    def users(self) -> np.ndarray:
        users = self.histories.users
        return np.full(len(self), UNKNOWN) if users is None else users[self.prefixes.rows].astype(np.int64)

    def embedded(self, table: Table) -> Tensor:
        """The last items, oldest first, after zeros where a history is too short: [positions, length, width]."""
        events = self.prefixes.ends[:, None] + np.arange(-self.length, 0)
        present = events >= self.prefixes.starts[:, None]
        items = self.histories.items[events.clip(0)].astype(np.int64)
        return table(self.tensor(items)) * self.tensor(present[..., None].astype(np.float32))


@dataclass
class Sliding(Layout):
    length: int

    def batch(self, prefixes: Prefixes, places: np.ndarray, device: str) -> Windows:
        return Windows(prefixes, places, device, self.length)

    def queries(self, prefixes: Prefixes, device: str) -> Iterator[tuple[np.ndarray, Windows]]:
        for part in chunks(len(prefixes), WINDOWS_AT_ONCE):
            some = np.arange(*part.indices(len(prefixes)))
            yield some, self.batch(prefixes[some], np.zeros_like(some), device)
