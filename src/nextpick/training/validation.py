"""Scoring a model on the validation slice, through the same ranking path as everything else."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from nextpick.data.histories import Histories, Prefixes
from nextpick.data.ragged import ItemLists
from nextpick.data.splits import Questions, Split
from nextpick.data.vocabulary import UNKNOWN, Vocabulary
from nextpick.metrics import gain
from nextpick.ranking import Queries, Ranker, strangers_scores, tie_order

FEWEST_QUESTIONS, CHECK_QUESTIONS = 400, 2500
EVENTS_PER_QUESTION = 200  # a question reads a whole window, so it costs as much as dozens of training positions
SCORES_PER_CHECK = 110_000_000  # questions x items


class Encoder(Protocol):
    def encode(self, prefixes: Prefixes) -> Queries: ...
    def rows(self, items: np.ndarray) -> np.ndarray: ...
    def bias(self) -> np.ndarray: ...


@dataclass(frozen=True, eq=False)
class Validation:
    questions: Questions
    drop_seen: bool
    known: np.ndarray  # bool [items]: the training part holds it
    strangers: np.ndarray
    order: np.ndarray
    device: str
    n_events: int

    @classmethod
    def of(cls, split: Split, older: Histories, items: Vocabulary, drop_seen: bool, device: str) -> Validation:
        """`older` is the split's training part. Items that it lacks are unknown, as new ones will be in use."""
        known = np.bincount(older.items, minlength=len(items)) > 0
        questions = split.questions.compact().translated(
            np.where(known, np.arange(len(items), dtype=np.int32), UNKNOWN)
        )
        strangers = strangers_scores(older, len(items))
        return cls(questions, drop_seen, known, strangers, tie_order(items), device, older.n_events)

    def ranker(self, model: Encoder) -> Ranker:
        return Ranker(model.rows, model.bias(), self.strangers, self.order, self.device)

    def excluded(self, questions: Questions) -> ItemLists | None:
        return questions.prefixes.seen() if self.drop_seen else None

    def ranks(self, model: Encoder, questions: Questions) -> np.ndarray:
        queries = model.encode(questions.prefixes)
        return self.ranker(model).ranks(queries, questions.targets, self.excluded(questions), self.known)

    def sample(self, effort: float) -> Questions:
        """An effort of 1 is a check during training. A small log or a large catalogue gets fewer questions."""
        count = min(CHECK_QUESTIONS, self.n_events // EVENTS_PER_QUESTION, SCORES_PER_CHECK // len(self.known))
        return self.questions.at_most(int(effort * max(FEWEST_QUESTIONS, count)))

    def quality(self, model: Encoder) -> float:
        """NDCG over the whole ranking."""
        questions = self.sample(1)
        return float(gain(self.ranks(model, questions)).mean()) if len(questions) else 0.0
