"""Whether an update did harm: the old model and the new one answer for events that neither has learned."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from nextpick import metrics
from nextpick.data.histories import Histories
from nextpick.data.splits import Questions, Split, each_event
from nextpick.data.vocabulary import UNKNOWN
from nextpick.evaluation.intervals import Bootstrap
from nextpick.learning import QUALITY_KS
from nextpick.recommender import Recommender

HELD_ONE_IN = 5  # of the new events
MOST_HELD = 2000
SCORES = 200_000_000  # held events x items, at most; so fewer are held where the catalogue is large
METRIC = "ndcg@20"
TOLERANCE = 0.05  # the share of it that an update may lose
FEWEST_QUESTIONS = 50  # with fewer, no difference is clear


@dataclass(frozen=True)
class Verdict:
    quality: dict[str, dict[str, float]]  # before and after; empty where too few events were new
    questions: int
    clearly_worse: bool


def newest_slice(histories: Histories, fresh: np.ndarray, n_items: int) -> Split:
    """Hold out the newest of the fresh events. A late arrival stays in, because the old model knows what followed."""
    events = fresh.nonzero()[0]
    ends = histories.offsets[histories.offsets.searchsorted(events, side="right")]
    events = events[events.searchsorted(ends) - np.arange(len(events)) == ends - events]
    count = min(len(events) // HELD_ONE_IN, MOST_HELD, max(500, SCORES // n_items))
    held = np.zeros_like(fresh)
    held[events[np.argsort(histories.newness()[events], kind="stable")[len(events) - count :]]] = True
    return each_event(histories, held)


def answers(model: Recommender, questions: Questions, known: np.ndarray, users: np.ndarray) -> dict[str, np.ndarray]:
    """Each metric for each question. `known` masks the items that the model can list, and `users` has its numbers."""
    questions = questions.translated(np.where(known, np.arange(len(known), dtype=np.int32), UNKNOWN))
    prefixes, histories = questions.prefixes, questions.prefixes.histories
    if histories.users is not None:
        prefixes = replace(prefixes, histories=replace(histories, users=np.append(users, UNKNOWN)[histories.users]))
    queries, allowed = model.scorer.encode(prefixes), known[: len(model.log.items)]
    ranks = model.ranker.ranks(queries, questions.targets, model.excluded(prefixes), allowed)
    return metrics.per_question(ranks, questions.targets, QUALITY_KS)


def compare(before: dict[str, np.ndarray], after: dict[str, np.ndarray], questions: Questions) -> Verdict:
    """Clearly worse: by more than the tolerance, and with the paired 95% interval below zero."""
    bootstrap = Bootstrap(questions.prefixes.rows)
    old, new = bootstrap.estimate(before), bootstrap.estimate(after)
    quality, change = {"before": old.scores().metrics, "after": new.scores().metrics}, (new - old).scores()
    is_large = change.metrics[METRIC] < -TOLERANCE * quality["before"][METRIC]
    is_clear = len(questions) >= FEWEST_QUESTIONS and METRIC in change.intervals and change.intervals[METRIC][1] < 0
    return Verdict(quality, len(questions), is_large and is_clear)
