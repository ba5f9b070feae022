"""A log's events as data frames, with ids in place of indices."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import polars as pl

from nextpick.data.histories import NO_TIME
from nextpick.data.log import Log
from nextpick.data.vocabulary import UNKNOWN

FRAME_ROWS = 1 << 19


def event_frames(log: Log, rows: int = FRAME_ROWS) -> Iterator[pl.DataFrame]:
    """The columns user, session, item, time, type, source and thinned, those that apply. Each history is in order."""
    histories = log.histories
    owners, items, sessions, types, sources = (
        pl.Series([*ids, None], dtype=pl.String)  # an index of -1 finds the last entry
        for ids in (log.owners, log.items, log.sessions, log.types, log.sources)
    )
    for start in range(0, histories.n_events, rows):
        part = slice(start, min(start + rows, histories.n_events))
        owner = _runs(histories.starts, part)
        anonymous = owner >= len(log.users)
        columns = {}
        if len(log.users):
            columns["user"] = owners[np.where(anonymous, UNKNOWN, owner)]
        if log.session_rule:
            session = _runs(histories.session_starts, part)
            columns["session"] = _visit_names(log, owners, np.arange(session[0], session[-1] + 1))[session - session[0]]
        elif len(log.sessions):
            named = UNKNOWN if histories.sessions is None else histories.sessions[part]
            columns["session"] = sessions[np.where(anonymous, owner - len(log.users), named)]
        columns["item"] = items[histories.items[part]]
        if histories.times is not None:
            times = pl.Series(histories.times[part])
            columns["time"] = times.set(times == NO_TIME, None).cast(pl.Datetime("us", "UTC"))
        if histories.types is not None:
            columns["type"] = types[histories.types[part]]
        if histories.sources is not None:
            columns["source"] = sources[histories.sources[owner]]
        if histories.thinned is not None:
            columns["thinned"] = pl.Series(histories.thinned[part])
        yield pl.DataFrame(columns)


def _runs(starts: np.ndarray, events: slice) -> np.ndarray:
    """The history or session of each of these events, given where each one starts."""
    first, last = starts.searchsorted([events.start, events.stop - 1], "right") - 1
    return np.arange(first, last + 1).repeat(
        np.diff(starts[first + 1 : last + 1], prepend=events.start, append=events.stop)
    )


def _visit_names(log: Log, owners: pl.Series, sessions: np.ndarray) -> pl.Series:
    """Sessions that a rule cut are ann#1, ann#2 and so on. An anonymous owner's first keeps its own id."""
    starts = log.histories.session_starts
    owner = log.histories.offsets.searchsorted(starts[sessions], "right") - 1
    visit = sessions + 1 - starts.searchsorted(log.histories.starts[owner])
    numbered = owners[owner] + "#" + pl.Series(visit).cast(pl.String)
    return owners[owner].zip_with(pl.Series((owner >= len(log.users)) & (visit == 1)), numbered)
