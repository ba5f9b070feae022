"""Ids are text everywhere outside, and indices everywhere inside."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np

UNKNOWN = -1


class Vocabulary:
    """Text to index and back. It only grows, so new ids only add rows to a model's tables."""

    def __init__(self, ids: Iterable[str] = ()) -> None:
        self.ids = list(ids)

    @cached_property
    def _indices(self) -> dict[str, int]:
        return {id_: index for index, id_ in enumerate(self.ids)}

    def index(self, id_: str) -> int:
        return self._indices.get(id_, UNKNOWN)

    def indices(self, ids: Iterable[str]) -> np.ndarray:
        if isinstance(ids, Vocabulary) and self.ids[: len(ids)] == ids.ids:  # what this one grew from needs no look-up
            return np.arange(len(ids), dtype=np.int32)
        known = self._indices
        return np.array([known.get(id_, UNKNOWN) for id_ in ids], dtype=np.int32)

    def extended(self, ids: Iterable[str]) -> Vocabulary:
        new = [id_ for id_ in dict.fromkeys(ids) if id_ not in self]
        return Vocabulary(self.ids + new) if new else self

    def take(self, indices: np.ndarray) -> Vocabulary:
        return Vocabulary(self.ids[index] for index in indices.tolist())

    def __getitem__(self, index: int) -> str:
        return self.ids[index]

    def __contains__(self, id_: object) -> bool:
        return id_ in self._indices

    def __iter__(self) -> Iterator[str]:
        return iter(self.ids)

    def __len__(self) -> int:
        return len(self.ids)
