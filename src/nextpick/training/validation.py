"""Scoring a model on the validation slice, through the same ranking path as everything else."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from nextpick.data.histories import Prefixes
from nextpick.data.ragged import ItemLists
from nextpick.data.splits import Questions
from nextpick.metrics import gain
from nextpick.ranking import Queries, Ranker

SCORES_PER_CHECK = 200_000_000  # questions x items; keeps a check during training to about half a second


class Encoder(Protocol):
    def encode(self, prefixes: Prefixes) -> Queries: ...
    def table(self) -> np.ndarray: ...
    def bias(self) -> np.ndarray: ...


@dataclass(frozen=True, eq=False)
class Validation:
    questions: Questions
    drop_seen: bool
    known: np.ndarray  # bool [items]: the training part holds it
    strangers: np.ndarray
    order: np.ndarray
    device: str

    def ranker(self, model: Encoder) -> Ranker:
        return Ranker(model.table(), model.bias(), self.strangers, self.order, self.device)

    def excluded(self, questions: Questions) -> ItemLists | None:
        return questions.prefixes.seen() if self.drop_seen else None

    def ranks(self, model: Encoder, questions: Questions) -> np.ndarray:
        queries = model.encode(questions.prefixes)
        return self.ranker(model).ranks(queries, questions.targets, self.excluded(questions), self.known)

    def sample(self, most: int) -> Questions:
        """At most this many questions, and fewer where the catalogue is large."""
        return self.questions.at_most(min(most, max(500, SCORES_PER_CHECK * most // 5000 // len(self.known))))

    def quality(self, model: Encoder, most: int = 3000) -> float:
        """NDCG over the whole ranking."""
        questions = self.sample(most)
        return float(gain(self.ranks(model, questions)).mean()) if len(questions) else 0.0
