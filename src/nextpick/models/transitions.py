"""Counts of what follows what, with no network."""

from __future__ import annotations

import numpy as np
from pydantic import Field

from nextpick.data.histories import Histories, Prefixes
from nextpick.data.ragged import ItemLists, chunks
from nextpick.models.scorer import Scorer, State
from nextpick.ranking import Queries
from nextpick.training.config import Config
from nextpick.training.neighbours import AFTER, BEFORE, Neighbours
from nextpick.training.run import Run
from nextpick.training.validation import Validation


class TransitionsConfig(Config):
    window: int = Field(20, ge=1, le=200)
    """The most events that are read."""
    decay: float = Field(0.7, gt=0, le=1)
    """An event counts this much of the one after it."""
    neighbours: int = Field(200, ge=1, le=2000)
    """The most followers that are kept for each item."""
    damping: float = Field(0.1, ge=0, le=1)
    """Scores are divided by popularity to this power."""


class Transitions(Scorer):
    """Distance-weighted counts of what follows the newest events of the history."""

    Config = TransitionsConfig

    def fit(self, histories: Histories, validation: Validation, run: Run) -> None:
        self._count(histories)

    def extend(self, histories: Histories, fresh: np.ndarray, run: Run) -> None:
        self._count(histories)

    def _count(self, histories: Histories) -> None:
        neighbours = Neighbours.counted(histories.trainable(), self.shape.items, self.config.neighbours)
        self.restore({**vars(neighbours), "popularity": np.bincount(histories.items, minlength=self.shape.items)})

    def encode(self, prefixes: Prefixes) -> Queries:
        by_age = self.config.decay ** np.arange(self.config.window, dtype=np.float32)
        parts = []
        for some in chunks(max(1, len(prefixes)), 256):
            reached = self.neighbours.reached(prefixes[some], self.config.window)
            scores = reached.sums(self._strength, by_age)[:, 0]
            parts.append(ItemLists.from_rows(len(prefixes[some]), reached.rows, reached.items, scores))
        return Queries(np.zeros((len(prefixes), 0), dtype=np.float32), prefixes.lengths == 0, ItemLists.joined(parts))

    def bias(self) -> np.ndarray:
        """Popularity orders what the counts leave open."""
        return 1e-3 * np.log1p(self.popularity, dtype=np.float32)

    def state(self) -> State:
        return {**vars(self.neighbours), "popularity": self.popularity}

    def restore(self, state: State) -> None:
        self.neighbours = Neighbours(state["offsets"], state["items"], state["counts"])
        self.popularity = state["popularity"]
        counts = self.neighbours.counts[:, AFTER] + self.neighbours.counts[:, BEFORE] / 3
        damped = np.log1p(2 * counts) / self.popularity[self.neighbours.items] ** self.config.damping
        self._strength = damped.astype(np.float32)[:, None]
