"""Events as flat arrays with offsets, and prefixes as views of them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nextpick.data.ragged import ItemLists, chunks, kept_before, offsets_of, pair_keys, places, run_starts, spans
from nextpick.data.spilling import ENTRIES_AT_ONCE, allocated, gathered, selected

SECOND = 1_000_000  # times are microseconds since 1970, UTC
NO_TIME = np.iinfo(np.int64).min  # an event without a time, among events that have one

EVENT_COLUMNS = ("items", "times", "sessions", "types", "thinned")
HISTORY_COLUMNS = ("users", "sources")


@dataclass(frozen=True, eq=False)
class Histories:
    """History `h` holds the events `offsets[h]:offsets[h + 1]`, oldest first. An absent column is None."""

    offsets: np.ndarray  # int64 [histories + 1]
    items: np.ndarray  # int32 [events]
    times: np.ndarray | None = None  # int64 [events]
    sessions: np.ndarray | None = None  # int32 [events]; a session opens wherever the value changes
    types: np.ndarray | None = None  # int16 [events]; -1 for an event without a type
    thinned: np.ndarray | None = None  # bool [events]; seen and counted, but not trained on
    users: np.ndarray | None = None  # int32 [histories]; -1 for an anonymous or unknown owner
    sources: np.ndarray | None = None  # int16 [histories]

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def n_events(self) -> int:
        return len(self.items)

    @property
    def starts(self) -> np.ndarray:
        return self.offsets[:-1]

    @property
    def ends(self) -> np.ndarray:
        return self.offsets[1:]

    @property
    def lengths(self) -> np.ndarray:
        return self.ends - self.starts

    @cached_property
    def rows(self) -> np.ndarray:
        """The history that each event belongs to."""
        return np.arange(len(self), dtype=np.int32).repeat(self.lengths)

    @cached_property
    def session_starts(self) -> np.ndarray:
        """The first event of every session. Without sessions, a history is one."""
        opens = np.zeros(self.n_events, dtype=bool) if self.sessions is None else run_starts(self.sessions)
        opens[self.starts[self.lengths > 0]] = True
        return opens.nonzero()[0]

    def opens_session(self, events: np.ndarray) -> np.ndarray:
        return self.session_starts[self.session_starts.searchsorted(events, side="right") - 1] == events

    @cached_property
    def first_visits(self) -> np.ndarray:
        """The events, in order, at which a history first holds an item."""
        found = [np.empty(0, dtype=np.int64)]
        for part in chunks(len(self), 50_000):  # the sort's temporaries stay small on a large log
            start, end = self.starts[part][0], self.ends[part][-1]
            keys = pair_keys(self.rows[start:end], self.items[start:end])
            found.append(start + np.sort(np.unique(keys, return_index=True)[1]))
        return np.concatenate(found)

    def newness(self) -> np.ndarray:
        """Each event's place in time, from 0 (the oldest) to 1, as well as the log can tell."""
        if self.times is not None:
            moments, newness = np.sort(self.times[:: 1 + self.n_events // 4096]), allocated(self.n_events, np.float32)
            for part in chunks(self.n_events, ENTRIES_AT_ONCE):
                newness[part] = moments.searchsorted(self.times[part], side="right") / len(moments)
            return newness
        if self.users is None:  # sessions stand in the order of the file
            return np.linspace(0, 1, self.n_events, dtype=np.float32)
        return ((places(self.rows) + 1) / self.lengths[self.rows]).astype(np.float32)

    def newest(self, count: int) -> Histories:
        """About so many of the newest events."""
        if self.n_events <= count:
            return self
        age = self.newness() if self.times is None else self.times
        return self.where(age >= np.quantile(age[:: 1 + len(age) // 100_000], 1 - count / len(age), method="lower"))

    def trainable(self) -> Histories:
        return self if self.thinned is None else self.where(~self.thinned)

    def where(self, keep: np.ndarray) -> Histories:
        """The events under a mask. Every history keeps its row, even if that leaves it empty."""
        columns = self._columns(EVENT_COLUMNS, lambda column: selected(column, keep))
        return replace(self, offsets=kept_before(keep, self.offsets), **columns)

    def reordered(self, events: np.ndarray) -> Histories:
        """The same offsets over these events."""
        return replace(self, **self._columns(EVENT_COLUMNS, lambda column: gathered(column, events)))

    def take(self, rows: np.ndarray) -> Histories:
        """Some whole histories, in the order given."""
        return Prefixes.whole(self)[rows].copied()

    def _columns(self, names: tuple[str, ...], pick: Callable[[np.ndarray], np.ndarray]) -> dict[str, np.ndarray]:
        return {name: pick(column) for name in names if (column := getattr(self, name)) is not None}


@dataclass(frozen=True, eq=False)
class Prefixes:
    """What models are asked about: prefix `p` is history `rows[p]`, up to but not including event `ends[p]`."""

    histories: Histories
    rows: np.ndarray
    ends: np.ndarray
    new_visit: np.ndarray  # bool: the owner has just come back, rather than going on with the last session

    @classmethod
    def whole(cls, histories: Histories, new_visit: bool | np.ndarray = False) -> Prefixes:
        return cls(histories, np.arange(len(histories)), histories.ends, np.full(len(histories), new_visit))

    @classmethod
    def before(cls, histories: Histories, events: np.ndarray) -> Prefixes:
        """What preceded each of these events."""
        rows = histories.offsets.searchsorted(events, side="right") - 1
        return cls(histories, rows, events, histories.opens_session(events))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: slice | np.ndarray) -> Prefixes:
        return Prefixes(self.histories, self.rows[which], self.ends[which], self.new_visit[which])

    @property
    def starts(self) -> np.ndarray:
        return self.histories.offsets[self.rows]

    @property
    def lengths(self) -> np.ndarray:
        return self.ends - self.starts

    def last(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The newest `count` events of each prefix, as (prefix, event) pairs."""
        return spans(np.maximum(self.starts, self.ends - count), self.ends)

    def seen(self) -> ItemLists:
        """The distinct items of each prefix, however long it is."""
        visits = self.histories.first_visits
        starts, ends = visits.searchsorted(self.starts), visits.searchsorted(self.ends)
        return ItemLists(offsets_of(ends - starts), self.histories.items[visits[spans(starts, ends)[1]]])

    def where(self, keep: np.ndarray) -> Prefixes:
        """The same prefixes over `histories.where(keep)`."""
        return replace(self, histories=self.histories.where(keep), ends=kept_before(keep, self.ends))

    def compact(self) -> Prefixes:
        """The same prefixes, over only the histories that they touch."""
        used, rows = np.unique(self.rows, return_inverse=True)
        histories = self.histories.take(used)
        return Prefixes(histories, rows, histories.offsets[rows] + self.lengths, self.new_visit)

    def copied(self) -> Histories:
        """Each prefix as a history of its own."""
        source, (_, events) = self.histories, spans(self.starts, self.ends)
        return Histories(
            offsets_of(self.lengths),
            **source._columns(EVENT_COLUMNS, lambda column: column[events]),
            **source._columns(HISTORY_COLUMNS, lambda column: column[self.rows]),
        )


def time_order(times: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The order of time within each run of equal rows. An event without a time follows the one before it."""
    anchors = (times != NO_TIME) | run_starts(rows)
    return np.lexsort((times[np.maximum.accumulate(np.arange(len(times)) * anchors)], rows))


def fading(newness: np.ndarray, half_life: float) -> np.ndarray:
    """A weight for each event that halves with each `half_life` of the log since."""
    return np.exp2(np.maximum((newness - 1) / half_life, -40))
