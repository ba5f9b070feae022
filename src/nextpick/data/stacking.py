"""Several logs under common vocabularies. Mixing and updating both start here."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

import numpy as np

from nextpick.data.histories import NO_TIME, Histories
from nextpick.data.log import Log, owner_numbers
from nextpick.data.ragged import offsets_of, spans
from nextpick.data.vocabulary import UNKNOWN, Vocabulary


def stacked(logs: Sequence[Log], items: Vocabulary) -> Log:
    """One log, in which an owner's events from the first log come before those from the second, and so on.

    Ids keep the first log's numbers, except that anonymous sessions move down behind new users.
    """

    def union(ids: Callable[[Log], Vocabulary]) -> Vocabulary:
        return ids(logs[0]).extended(chain.from_iterable(map(ids, logs[1:])))

    users, types, sources = union(lambda log: log.users), union(lambda log: log.types), union(lambda log: log.sources)
    anonymous = union(lambda log: log.anonymous)
    sessions = anonymous.extended(union(lambda log: log.sessions))
    owners = np.concatenate([history_numbers(log, users, anonymous) for log in logs])
    lengths = np.concatenate([log.histories.lengths for log in logs])

    def joined(column: Callable[[Log], np.ndarray | None], absent: Any, size: Callable[[Log], int]) -> Any:
        parts = [column(log) for log in logs]
        if all(part is None for part in parts):
            return None
        return np.concatenate(
            [np.full(size(log), absent) if p is None else p for log, p in zip(logs, parts, strict=True)]
        )

    def n_events(log: Log) -> int:
        return log.histories.n_events

    def named_sessions(log: Log) -> np.ndarray | None:
        return None if log.session_rule else _translated(log.histories.sessions, log.sessions, sessions)

    all_sources = joined(
        lambda log: _translated(log.histories.sources, log.sources, sources),
        np.int16(0),
        lambda log: len(log.histories),
    )
    sizes = np.bincount(owners, weights=lengths).astype(np.int64)
    histories = Histories(
        offsets_of(sizes),
        items=joined(lambda log: _translated(log.histories.items, log.items, items), None, n_events),
        times=joined(lambda log: log.histories.times, NO_TIME, n_events),
        sessions=joined(named_sessions, np.int32(UNKNOWN), n_events),
        types=joined(lambda log: _translated(log.histories.types, log.types, types), np.int16(UNKNOWN), n_events),
        thinned=joined(lambda log: log.histories.thinned, False, n_events),
        users=owner_numbers(len(users), len(anonymous)),
        sources=None if all_sources is None else all_sources[np.unique(owners, return_index=True)[1]],
    )
    if (np.diff(owners) < 0).any():
        order, offsets = np.argsort(owners, kind="stable"), offsets_of(lengths)
        histories = histories.reordered(spans(offsets[order], offsets[order + 1])[1])
    if histories.sessions is not None:  # a log without users has no such column, though its sessions have names
        histories.sessions[histories.offsets[len(users)] :] = np.arange(len(anonymous)).repeat(sizes[len(users) :])
    return Log(histories, items, users, sessions, types, sources)


def history_numbers(log: Log, users: Vocabulary, anonymous: Vocabulary) -> np.ndarray:
    """Where each of a log's histories stands among these users, followed by these anonymous sessions."""
    return np.concatenate([users.indices(log.users), len(users) + anonymous.indices(log.anonymous)])


def _translated(values: np.ndarray | None, old: Vocabulary, new: Vocabulary) -> np.ndarray | None:
    if values is None:
        return None
    return np.append(new.indices(old), UNKNOWN).astype(values.dtype)[values]  # the last entry serves UNKNOWN
