"""The few facts about a log that defaults may depend on."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from nextpick.data.histories import NO_TIME, Histories

RARE_REPEATS = 0.02  # below this share of events, people "hardly ever return to an item"
MOST_ERAS, EVENTS_PER_ERA = 32, 4000


@dataclass(frozen=True)
class Shape:
    events: int
    items: int
    users: int
    histories: int
    sessions: int  # as many as histories, when nobody has several
    longest_session: int
    repeat_share: float
    timed: bool
    eras: tuple[int, ...] = ()  # the times that cut the log into parts with equally many events

    @classmethod
    def of(cls, histories: Histories, n_items: int) -> Shape:
        sample = histories.take(np.arange(0, len(histories), 1 + histories.n_events // 2_000_000))
        return cls(
            events=histories.n_events,
            items=n_items,
            users=0 if histories.users is None else int(histories.users.max()) + 1,
            histories=len(histories),
            sessions=len(histories.session_starts),
            longest_session=int(np.diff(histories.session_starts, append=histories.n_events).max(initial=1)),
            repeat_share=1 - len(sample.first_visits) / max(1, sample.n_events),
            timed=histories.times is not None,
            eras=() if sample.times is None else _eras(sample.times[sample.times != NO_TIME]),
        )

    @property
    def mean_length(self) -> float:
        return self.events / self.histories

    @property
    def repeats(self) -> bool:
        return self.repeat_share >= RARE_REPEATS

    @property
    def return_visits(self) -> bool:
        return self.sessions > self.histories


def _eras(times: np.ndarray) -> tuple[int, ...]:
    count = min(MOST_ERAS, len(times) // EVENTS_PER_ERA)
    return tuple(np.sort(times)[len(times) * np.arange(1, count) // max(1, count)].tolist())
