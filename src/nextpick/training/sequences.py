"""The layout of sequence encoders: pieces of histories packed end to end, every position trained in one pass."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from torch import Tensor

from nextpick.data.histories import Histories, Prefixes
from nextpick.data.ragged import spans
from nextpick.training.batches import Batch, Layout

POSITIONS_AT_ONCE = 4096


@dataclass(eq=False)
class Sequences(Batch):
    """Each position reads the event before it. Tensors are flat: [positions]."""

    layout: Packed
    width: int  # positions can be viewed as rows of this length, and no piece crosses a row
    outputs: np.ndarray | None = None  # the positions whose vectors are wanted, if not all

    @cached_property
    def events(self) -> np.ndarray:
        return np.maximum(self.prefixes.ends - 1, 0)

    @cached_property
    def items(self) -> Tensor:
        return self.tensor(self.histories.items[self.events].astype(np.int64))

    @property
    def new_visit(self) -> Tensor:
        """Where the event to predict opens a session."""
        return self.tensor(self.prefixes.new_visit)

    def wanted(self, values: Tensor) -> Tensor:
        return values if self.outputs is None else values.index_select(0, self.tensor(self.outputs))

    def pairs(self) -> tuple[Tensor, Tensor]:
        """Each wanted position t, by its number among them, with each position j <= t of its piece."""
        positions = np.arange(len(self)) if self.outputs is None else self.outputs
        t, j = spans(positions - self.places[positions], positions + 1)
        return self.tensor(t), self.tensor(j)

    def previous_sessions(self) -> tuple[Sequences, Tensor]:
        """For each piece, the session before its own; and which pieces have one."""
        first = self.prefixes[self.places == 0]
        opening = self.layout.session_start(first)
        earlier = Prefixes(self.histories, first.rows, opening, np.zeros(len(first), dtype=bool))
        exists = earlier.lengths > 0
        return self.layout.endings(earlier[exists], self.device), self.tensor(exists.nonzero()[0])


@dataclass
class Packed(Layout):
    width: int
    by_session: bool = False  # read the current session only, rather than across sessions
    start_step: bool = False  # a session opens with a position that reads no event, and predicts the first
    reach: int = sys.maxsize  # the most positions of a query, if fewer than a row

    def stretches(self, histories: Histories) -> tuple[np.ndarray, np.ndarray]:
        if not self.by_session:
            return super().stretches(histories)
        starts = histories.session_starts
        return starts + (not self.start_step), np.append(starts[1:], histories.n_events)

    def blank(self, prefixes: Prefixes) -> np.ndarray:
        return super().blank(prefixes) | (prefixes.new_visit & (self.by_session and not self.start_step))

    def batch(self, prefixes: Prefixes, places: np.ndarray, device: str) -> Sequences:
        return Sequences(prefixes, places, device, self, self.width)

    def queries(self, prefixes: Prefixes, device: str) -> Iterator[tuple[np.ndarray, Sequences]]:
        lengths = self._lengths(prefixes)
        left = np.argsort(-lengths, kind="stable")  # similar lengths together, for rows with little filling
        while len(left):
            width = int(lengths[left[0]])
            count = max(1, POSITIONS_AT_ONCE // width)
            some, left = left[:count], left[count:]
            yield some, self.endings(prefixes[some], device, None if self.by_session else width)

    def endings(self, prefixes: Prefixes, device: str, width: int | None = None) -> Sequences:
        """The newest positions of each prefix. With a width, one-position pieces fill each row from the left."""
        lengths = self._lengths(prefixes)
        sizes = lengths if width is None else np.full(len(lengths), width)
        which, places = spans(lengths - sizes, lengths)
        places, outputs = places.clip(0), sizes.cumsum() - 1
        ends = (prefixes.ends - lengths + 1)[which] + places
        new_visit = prefixes.histories.opens_session(ends)
        new_visit[outputs] = prefixes.new_visit
        positions = Prefixes(prefixes.histories, prefixes.rows[which], ends, new_visit)
        return Sequences(positions, places, device, self, width or 1, outputs)

    def session_start(self, prefixes: Prefixes) -> np.ndarray:
        """Where the session that each prefix goes on with began."""
        starts = prefixes.histories.session_starts
        return np.where(prefixes.new_visit, prefixes.ends, starts[starts.searchsorted(prefixes.ends) - 1])

    def _lengths(self, prefixes: Prefixes) -> np.ndarray:
        starts = self.session_start(prefixes) if self.by_session else prefixes.starts
        return np.minimum(prefixes.ends - starts + self.start_step, min(self.width, self.reach))
