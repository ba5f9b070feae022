"""The four ways to test: what is trained on, what is asked, and how validation is cut to match."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nextpick.data import queries, splits
from nextpick.data.histories import Histories
from nextpick.data.log import Log
from nextpick.data.ragged import spans
from nextpick.data.sessions import SessionRule
from nextpick.data.splits import MOST_VALIDATION_QUESTIONS, Questions, Split
from nextpick.errors import InputError

MOST_VALIDATION_TARGETS = 50_000
CUTS = {"time": splits.by_time, "last": splits.last, "ratio": splits.ratio}
WHY_EMPTY = {
    "time": "none of the newest 10% of events has an earlier one in its history. Try --split last",
    "last": "no history has two events. Use a longer log",
    "ratio": "no history has the 5 events that --split ratio needs. Try --split last",
    "test": "no history in the test log has two events. Check its user and session columns",
}


@dataclass(frozen=True, eq=False)
class Protocol:
    name: str  # time, last, ratio or test
    training: Log  # all that a model may learn from
    tested: Log  # where the questions come from: the whole log, or the test log
    asked: Questions  # with the item numbers of `tested`, and the user and type numbers of `training`

    @classmethod
    def of(cls, log: Log, split: str | None = None, test: Log | None = None) -> Protocol:
        log.check_learnable()
        if test is None:
            name = _checked_split(split, log)
            cut = CUTS[name](log.histories)
            _refuse_empty(name, cut.questions)
            training = log.subset(cut.training)
            try:
                training.check_learnable()
            except InputError as error:
                raise InputError(f"--split {name} leaves too little to train on. {error}") from None
            prefixes = replace(cut.questions.prefixes, histories=_as_queries(training, log))
            return cls(name, training, log, replace(cut.questions, prefixes=prefixes))
        if split is not None:
            raise InputError("--split and --test each name the test part. Give one of them.")
        asked = splits.each_event(_as_queries(log, test), np.ones(test.histories.n_events, dtype=bool)).questions
        _refuse_empty("test", asked)
        if (log.item_indices(test.items) < 0).all():
            raise InputError(
                f"The test log has none of the training log's items: its ids are like {test.items[0]!r}, and the "
                f"training log's like {log.items[0]!r}. Check that the two belong together, and --item-col."
            )
        return cls("test", log, test, asked)

    @cached_property
    def item_numbers(self) -> np.ndarray:
        """The training part's number for each item of `tested`. It is negative where training never saw it."""
        return self.training.item_indices(self.tested.items)

    @cached_property
    def targets(self) -> np.ndarray:
        return self.item_numbers[self.asked.targets.items]

    def questions(self, rule: SessionRule | None) -> Questions:
        """The questions in the terms of a model that saved this session rule.

        A rule that only the model added cuts the histories, but never says that a new visit begins: that would tell
        the model something about the time of its target.
        """
        prefixes = self.asked.prefixes
        if rule is not None and self.training.session_rule is None:
            prefixes = replace(prefixes, histories=rule.cut(prefixes.histories))
        return replace(self.asked, prefixes=prefixes).translated(self.item_numbers)

    def hold_out(self, histories: Histories) -> Split:
        """The validation slice: cut from the training part as the test part was, and the same for every model."""
        if self.name == "test":  # the slice of `train`, so that what is scored is the model that `train` makes
            return splits.validation_slice(histories)
        cut = CUTS[self.name](histories)
        training, questions = cut.training, cut.questions.at_most(MOST_VALIDATION_QUESTIONS)
        if self.name != "time" and len(questions):  # ends that are not asked about can stay in training
            questions = questions.at_most(int(MOST_VALIDATION_TARGETS / questions.targets.lengths.mean()) + 1)
            training = np.ones(histories.n_events, dtype=bool)
            training[spans(questions.prefixes.ends, histories.ends[questions.prefixes.rows])[1]] = False
        return Split(training, continuing(questions) if self.training.histories.sessions is None else questions)


def continuing(questions: Questions) -> Questions:
    """The questions without any word that the owner has just come back."""
    return replace(questions, prefixes=replace(questions.prefixes, new_visit=np.zeros(len(questions), dtype=bool)))


def _as_queries(training: Log, tested: Log) -> Histories:
    own, theirs = tested.histories, queries.from_log(training, tested)
    sessions = theirs.sessions if own.sessions is None else own.sessions  # each source of a mix may have its own rule
    return replace(theirs, items=own.items, sessions=sessions, thinned=None)


def _checked_split(split: str | None, log: Log) -> str:
    timed = log.histories.times is not None
    if split is None:
        return "time" if timed else "last"
    if split not in CUTS:
        raise InputError(f"The split is time, last or ratio, not {split!r}.")
    if split == "time" and not timed:
        raise InputError(
            "--split time needs times, and the log has none. Name them with --time-col, or use --split last."
        )
    return split


def _refuse_empty(name: str, questions: Questions) -> None:
    if not len(questions):
        raise InputError(f"Nothing to test: {WHY_EMPTY[name]}.")
