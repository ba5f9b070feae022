"""Why an item was recommended: leave each event out in turn, and see how far the item's score falls."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from nextpick.data.histories import Histories, Prefixes
from nextpick.models.scorer import Scorer
from nextpick.ranking import Ranker

EVENTS_TRIED = 20  # the newest
EVENTS_KEPT = 2000  # more than any model reads; bounds the copies of a long history


def contributions(scorer: Scorer, ranker: Ranker, prefix: Prefixes, items: np.ndarray) -> np.ndarray:
    """For one prefix, what each of its newest events adds to each item's score: [events tried, items]."""
    _, events = prefix.last(EVENTS_KEPT)
    kept = np.zeros(prefix.histories.n_events, dtype=bool)
    kept[events] = True
    tried = min(EVENTS_TRIED, len(events))
    copies: Histories = prefix.histories.where(kept).take(prefix.rows.repeat(tried + 1))
    keep = np.ones(copies.n_events, dtype=bool)
    keep[copies.ends[1:] - tried + np.arange(tried)] = False  # the first copy stays whole
    queries = scorer.encode(Prefixes.whole(copies.where(keep), bool(prefix.new_visit[0])))
    # With its only event gone, a history is scored by what the model makes of nothing, not by the strangers' list.
    scores = ranker.scores(replace(queries, blank=np.zeros(len(queries), dtype=bool)), items)
    return scores[0] - scores[1:]
