"""How histories become batches.

A position is the moment before an event: the network reads what came earlier, and that event is the target.
Positions come in stretches, which are shuffled, laid end to end and cut into rows, so nothing is padded.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from torch import Tensor

from nextpick.data.histories import Histories, Prefixes
from nextpick.data.ragged import offsets_of
from nextpick.training.hardware import to_device


@dataclass(eq=False)
class Batch:
    """Positions, as prefixes. Subclasses derive the tensors that networks read, each when it is first asked for."""

    prefixes: Prefixes
    places: np.ndarray  # how many positions just before this one belong to the same piece of a history
    device: str

    def __len__(self) -> int:
        return len(self.places)

    @property
    def histories(self) -> Histories:
        return self.prefixes.histories

    def tensor(self, array: np.ndarray) -> Tensor:
        return to_device(array, self.device)

    @cached_property
    def pieces(self) -> np.ndarray:
        """The piece that each position belongs to."""
        return (self.places == 0).cumsum() - 1


class Layout(ABC):
    """The form in which a network takes its input."""

    width = 1  # positions in a row

    def stretches(self, histories: Histories) -> tuple[np.ndarray, np.ndarray]:
        """The ranges of events that serve as targets."""
        return histories.starts + 1, histories.ends

    def blank(self, prefixes: Prefixes) -> np.ndarray:
        """The prefixes that give the network nothing to read."""
        return prefixes.lengths == 0

    @abstractmethod
    def batch(self, prefixes: Prefixes, places: np.ndarray, device: str) -> Batch:
        """A batch to train on. The network answers it with one vector for each position."""

    @abstractmethod
    def queries(self, prefixes: Prefixes, device: str) -> Iterator[tuple[np.ndarray, Batch]]:
        """Batches that the network answers with one vector for each prefix, after those prefixes' numbers."""


class Syllabus:
    """The stretches to train on in each epoch: all of them, or the fresh ones mixed with as many older ones."""

    def __init__(self, histories: Histories, layout: Layout, fresh: np.ndarray | None = None) -> None:
        self.histories, self.layout = histories, layout
        starts, ends = layout.stretches(histories)
        self._starts, self._ends = starts[starts < ends], ends[starts < ends]
        self._fresh = (starts[:0], ends[:0])
        self.size = self._older = int((self._ends - self._starts).sum())
        if fresh is not None:
            events = np.append(fresh.nonzero()[0], histories.n_events)
            first = events[events.searchsorted(self._starts)]
            touched = first < self._ends
            self._fresh = np.maximum(self._starts, first - layout.width + 1)[touched], self._ends[touched]
            count = int((self._fresh[1] - self._fresh[0]).sum())
            self._older = min(count, self.size - count)
            self.size = count + self._older

    def epoch(self, rows_per_step: int, rng: np.random.Generator) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each step's target events and their places, as [rows, width]."""
        starts, ends = self._shuffled(rng)
        offsets, width = offsets_of(ends - starts), self.layout.width
        steps = -(-offsets[-1] // (width * rows_per_step))
        for rows in rng.permutation(steps * rows_per_step).reshape(steps, -1, 1):
            stream = (rows * width + np.arange(width)) % offsets[-1]  # the last rows wrap round
            stretch = offsets.searchsorted(stream, side="right") - 1
            into = stream - offsets[stretch]
            yield starts[stretch] + into, np.minimum(into, np.arange(width))

    def _shuffled(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        older = rng.permutation(len(self._starts))
        taken = offsets_of((self._ends - self._starts)[older])
        older = older[: taken.searchsorted(self._older)]
        starts = np.concatenate([self._fresh[0], self._starts[older]])
        ends = np.concatenate([self._fresh[1], self._ends[older]])
        order = rng.permutation(len(starts))
        return starts[order], ends[order]
