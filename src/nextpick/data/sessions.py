"""Cutting histories into sessions: after a pause, or at midnight."""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np

from nextpick.data.durations import parse_duration
from nextpick.data.histories import NO_TIME, SECOND, Histories
from nextpick.data.options import CALENDAR_DAY, ReadOptions
from nextpick.data.ragged import chunks
from nextpick.data.spilling import ENTRIES_AT_ONCE, running_count

DAY = 86_400 * SECOND


@dataclass(frozen=True)
class SessionRule:
    """A pause longer than `gap` microseconds opens a session. With no gap, each calendar day in `timezone` does."""

    gap: int | None = None
    timezone: str = "UTC"

    @classmethod
    def of(cls, options: ReadOptions) -> SessionRule | None:
        if options.session_gap is None:
            return None
        if options.session_gap == CALENDAR_DAY:
            return cls(timezone=options.timezone)
        return cls(gap=round(parse_duration(options.session_gap) * SECOND))

    def __str__(self) -> str:
        if self.gap is None:
            return f"one per calendar day in {self.timezone}"
        return f"a new one after a pause of over {timedelta(microseconds=self.gap)}".removesuffix(", 0:00:00")

    def cut(self, histories: Histories) -> Histories:
        """The histories with this rule's sessions in place of their own. Without times they stay as they are."""
        if histories.times is None:
            return histories
        return replace(histories, sessions=running_count(self.opens(histories)))

    def opens(self, histories: Histories) -> np.ndarray:
        """A mask of the events that open a session."""
        opens = np.zeros(histories.n_events, dtype=bool)
        if (times := histories.times) is not None:
            for part in chunks(len(times), ENTRIES_AT_ONCE):
                opens[1:][part] = self._apart(times[:-1][part], times[1:][part])
        opens[histories.starts[histories.lengths > 0]] = True
        return opens

    def opens_visit(self, last: int, now: int) -> bool:
        """Whether someone last seen at `last` has come back at `now`, rather than gone on."""
        return bool(self._apart(np.array([last]), np.array([now]))[0])

    def _apart(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """An event without a time is no evidence of a pause."""
        timed = (before != NO_TIME) & (after != NO_TIME)
        if self.gap is not None:
            return timed & (after - before > self.gap)
        # Local midnight is less than a day from UTC's, so these hold the one that follows each time.
        days = np.unique(before[timed] // DAY).tolist()
        midnights = np.array(sorted({midnight(day + shift, self.timezone) for day in days for shift in (0, 1, 2)}))
        return timed & (midnights.searchsorted(after, "right") > midnights.searchsorted(before, "right"))


@lru_cache(maxsize=1 << 15)
def midnight(day: int, timezone: str) -> int:
    """When a day, counted from 1970, begins in a zone."""
    return int((datetime(1970, 1, 1, tzinfo=ZoneInfo(timezone)) + timedelta(days=day)).timestamp()) * SECOND
