"""What every model provides."""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from nextpick.data.histories import Histories, Prefixes
from nextpick.data.shape import Shape
from nextpick.ranking import Queries
from nextpick.training import config as configs
from nextpick.training.run import Run
from nextpick.training.validation import Validation

State = dict[str, np.ndarray]


class Scorer(ABC):
    """Turns prefixes into queries, which the ranker scores against `rows` and `bias`."""

    Config: ClassVar[type[configs.Config]] = configs.Config
    reads_times = False  # whether the times of a history can change its list

    def __init__(self, config: Any, shape: Shape) -> None:
        self.config, self.shape = config, shape

    @abstractmethod
    def fit(self, histories: Histories, validation: Validation, run: Run) -> None:
        """Learn from scratch."""

    @abstractmethod
    def extend(self, histories: Histories, fresh: np.ndarray, run: Run) -> None:
        """Go on to learn the events under the mask `fresh`: the validation slice, or an update."""

    @abstractmethod
    def encode(self, prefixes: Prefixes) -> Queries: ...

    def rows(self, items: np.ndarray) -> np.ndarray:
        """These items' rows of the item table: [len(items), width]. A large table is asked for in parts."""
        return np.zeros((len(items), 0), dtype=np.float32)

    def bias(self) -> np.ndarray:
        return np.zeros(self.shape.items, dtype=np.float32)

    def likeness(self, items: np.ndarray) -> np.ndarray:
        """Vectors whose cosine tells how alike two items are. Models without any have width 0."""
        return self.rows(items)

    @cached_property
    def width(self) -> int:
        return self.rows(np.arange(1)).shape[1]

    @abstractmethod
    def state(self) -> State: ...

    @abstractmethod
    def restore(self, state: State) -> None:
        """Take over a state, which may come from a model with fewer items and users, and then `extend` follows."""


def nested(prefix: str, state: State) -> State:
    return {f"{prefix}.{name}": value for name, value in state.items()}


def part(prefix: str, state: State) -> State:
    return {name.removeprefix(f"{prefix}."): value for name, value in state.items() if name.startswith(f"{prefix}.")}
