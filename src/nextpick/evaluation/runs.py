"""One run: train a model on the training part, and rank every target of the test part."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from nextpick.api import train_on
from nextpick.data.ragged import ItemLists, chunks, places
from nextpick.data.splits import Questions
from nextpick.evaluation.entries import Entry
from nextpick.evaluation.protocols import Protocol, continuing
from nextpick.folder import Card
from nextpick.recommender import LISTS_AT_ONCE, ROWS_AT_ONCE, Recommender
from nextpick.training.run import Run

SAMPLES, SAMPLE_LENGTH = 3, 5
TRIAL_QUESTIONS = 2048  # enough to see whether a model reads times at all


@dataclass(frozen=True, eq=False)
class Outcome:
    """All that is kept of a run. It holds numbers only, and no id."""

    card: Card
    ranks: np.ndarray  # float32 [targets]
    best_places: np.ndarray  # float32 [items]: each item's best place in any list; infinity if it was in none
    samples: np.ndarray  # [samples, SAMPLE_LENGTH]: the lists for `sample_rows`, filled up with -1
    untimed_ranks: np.ndarray | None = None  # where the lists change when the queries come without times


def run_entry(protocol: Protocol, entry: Entry, run: Run, seen: str, depth: int) -> Outcome:
    """`depth` is the length of the lists that coverage is measured on."""
    model = train_on(protocol.training, entry.model, entry.settings, run, protocol.hold_out)
    if run.interrupted:  # `train` keeps the best model so far, but here half a run would pass for a whole one
        raise KeyboardInterrupt
    questions = protocol.questions(model.log.session_rule)
    ranks, best_places = [], np.full(len(model.log.items), np.inf, dtype=np.float32)
    for part in chunks(len(questions), min(LISTS_AT_ONCE, max(1, ROWS_AT_ONCE // depth))):
        run.progress("Testing", part.start / len(questions), "")
        asked = _Asked(model, questions[part], seen)
        ranks.append(asked.ranks())
        lists = asked.lists(depth)
        np.minimum.at(best_places, lists.items, (places(lists.rows) + 1).astype(np.float32))

    lists = _Asked(model, questions[sample_rows(protocol)], seen).lists(SAMPLE_LENGTH)
    samples = np.full((len(lists), SAMPLE_LENGTH), -1)
    samples[lists.rows, places(lists.rows)] = lists.items
    return Outcome(model.card, np.concatenate(ranks), best_places, samples, _untimed_ranks(model, questions, seen, run))


def sample_rows(protocol: Protocol) -> np.ndarray:
    """The questions whose lists are shown: evenly spread, whatever the models made of them."""
    return np.unique((np.arange(SAMPLES) * 2 + 1) * len(protocol.asked) // (2 * SAMPLES))


def _untimed_ranks(model: Recommender, questions: Questions, seen: str, run: Run) -> np.ndarray | None:
    if questions.prefixes.histories.times is None:
        return None
    untimed = questions.without_times()
    if model.log.session_rule is not None:  # the rule needs times too
        histories = replace(untimed.prefixes.histories, sessions=None)
        untimed = continuing(replace(untimed, prefixes=replace(untimed.prefixes, histories=histories)))
    one, other = (_Asked(model, asked.at_most(TRIAL_QUESTIONS), seen).lists(20) for asked in (questions, untimed))
    if np.array_equal(one.items, other.items):
        return None
    ranks = []
    for part in chunks(len(untimed), LISTS_AT_ONCE):
        run.progress("Testing without times", part.start / len(untimed), "")
        ranks.append(_Asked(model, untimed[part], seen).ranks())
    return np.concatenate(ranks)


class _Asked:
    """Some questions put to a model, by the steps that `recommend` takes."""

    def __init__(self, model: Recommender, questions: Questions, seen: str) -> None:
        self.ranker, self.targets = model.ranker, questions.targets
        self.queries = model.scorer.encode(questions.prefixes)
        self.filters = model.excluded(questions.prefixes, seen), model.allowed()

    def ranks(self) -> np.ndarray:
        return self.ranker.ranks(self.queries, self.targets, *self.filters).astype(np.float32)

    def lists(self, k: int) -> ItemLists:
        return self.ranker.top(self.queries, k, *self.filters)
