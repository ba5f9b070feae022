"""Ways to hold events out. Each gives a mask of what stays for training, and the questions to ask."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from nextpick.data.histories import NO_TIME, Histories, Prefixes
from nextpick.data.ragged import ItemLists, pair_keys, spans

MOST_VALIDATION_QUESTIONS = 20_000


@dataclass(frozen=True, eq=False)
class Questions:
    """Prefixes, and the items that came next. A negative target is an item that the model does not know."""

    prefixes: Prefixes
    targets: ItemLists

    @classmethod
    def about(cls, histories: Histories, starts: np.ndarray, ends: np.ndarray) -> Questions:
        """One question for each range of events, given all that preceded the range."""
        rows, events = spans(starts, ends)
        _, distinct = np.unique(pair_keys(rows, histories.items[events]), return_index=True)
        targets = ItemLists.from_rows(len(starts), rows[distinct], histories.items[events[distinct]])
        return cls(Prefixes.before(histories, starts), targets)

    def __len__(self) -> int:
        return len(self.prefixes)

    def __getitem__(self, which: slice | np.ndarray) -> Questions:
        return Questions(self.prefixes[which], self.targets[which])

    def at_most(self, count: int) -> Questions:
        """An evenly spread sample."""
        return self if len(self) <= count else self[np.linspace(0, len(self) - 1, count).astype(np.int64)]

    def compact(self) -> Questions:
        """The same questions without the rest of the log, which is large."""
        return replace(self, prefixes=self.prefixes.compact())

    def translated(self, indices: np.ndarray) -> Questions:
        """Item `i` becomes `indices[i]`. Where that is negative it leaves the prefixes, and is a miss as a target."""
        histories = replace(self.prefixes.histories, items=indices[self.prefixes.histories.items])
        prefixes = replace(self.prefixes, histories=histories).where(histories.items >= 0)
        return Questions(prefixes, replace(self.targets, items=indices[self.targets.items]))

    def without_times(self) -> Questions:
        histories = replace(self.prefixes.histories, times=None)
        return replace(self, prefixes=replace(self.prefixes, histories=histories))


@dataclass(frozen=True, eq=False)
class Split:
    training: np.ndarray  # bool [events]
    questions: Questions


def each_event(histories: Histories, held: np.ndarray, horizon: int = 1) -> Split:
    """Ask for every held event that has something before it, along with those that follow within the horizon."""
    asked = held.copy()
    asked[histories.starts[histories.lengths > 0]] = False
    events = asked.nonzero()[0]
    ends = np.minimum(events + horizon, histories.ends[histories.rows[events]])
    return Split(~held, Questions.about(histories, events, ends))


def by_time(histories: Histories, share: float = 0.1) -> Split:
    """Hold out everything after one moment, which is each source's own. A source without times is cut as by `last`."""
    assert histories.times is not None
    held, ends = _newest(histories, histories.times, share), histories.ends[histories.lengths > 1]
    held[ends[histories.times[ends - 1] == NO_TIME] - 1] = True
    return each_event(histories, held)


def last(histories: Histories) -> Split:
    """Hold out each history's last event."""
    return _tails(histories, np.minimum(1, histories.lengths - 1))


def ratio(histories: Histories) -> Split:
    """Hold out the last fifth of each history, rounded down, and ask for all of it with one list."""
    return _tails(histories, histories.lengths // 5)


def validation_slice(histories: Histories, horizon: int = 1) -> Split:
    """A slice of bounded size: the newest sessions of a session log, or else the ends of users' histories."""
    size = min(MOST_VALIDATION_QUESTIONS, max(histories.n_events // 20, min(histories.n_events // 10, 2_000), 1))
    anonymous = histories.users is None or (histories.users < 0).mean() > 0.5
    if anonymous and histories.lengths.max() <= size:
        times = histories.times
        moments = histories.rows if times is None else times[histories.ends - 1][histories.rows]
        split = each_event(histories, _newest(histories, moments, size / histories.n_events), horizon)
        if len(split.questions) and histories.where(split.training).lengths.max() > 1:
            return split
    return _ends_of_histories(histories, size, horizon)


def _ends_of_histories(histories: Histories, size: int, horizon: int) -> Split:
    """With many histories, the last `horizon` events of some. With few, several such steps back in each."""
    lengths = histories.lengths
    steps = np.clip(lengths // (5 * horizon), 1, max(1, size // (horizon * len(histories)))) * (lengths > 1)
    rows, back = spans(np.zeros_like(steps), steps)
    chosen = np.linspace(0, len(rows) - 1, min(size, len(rows))).astype(np.int64)
    rows, back = rows[chosen], back[chosen]
    ends = histories.ends[rows] - back * horizon
    return _ranges(histories, ends - np.minimum(horizon, lengths[rows] // 2), ends)


def _newest(histories: Histories, moments: np.ndarray, share: float) -> np.ndarray:
    sources = np.zeros(len(histories), dtype=np.int16) if histories.sources is None else histories.sources
    held = np.zeros(histories.n_events, dtype=bool)
    for source in np.unique(sources):
        own = (sources == source).repeat(histories.lengths)
        if own.any():
            held |= own & (moments > np.quantile(moments[own], 1 - share, method="lower"))
    return held


def _tails(histories: Histories, counts: np.ndarray) -> Split:
    ends = histories.ends[counts > 0]
    return _ranges(histories, ends - counts[counts > 0], ends)


def _ranges(histories: Histories, starts: np.ndarray, ends: np.ndarray) -> Split:
    training = np.ones(histories.n_events, dtype=bool)
    training[spans(starts, ends)[1]] = False
    return Split(training, Questions.about(histories, starts, ends))
