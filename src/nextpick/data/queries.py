"""Histories that are asked about, put in the terms of the log that a model learned from."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from pydantic import TypeAdapter, ValidationError

from nextpick.data.histories import NO_TIME, Histories, time_order
from nextpick.data.log import Log
from nextpick.data.ragged import offsets_of
from nextpick.data.vocabulary import UNKNOWN
from nextpick.errors import InputError

_MOMENT = TypeAdapter(datetime)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Event(NamedTuple):
    item: str
    time: int = NO_TIME  # microseconds
    type: str | None = None
    session: str | None = None


def id_text(id_: Any) -> str:
    """An integer means its decimal text."""
    if isinstance(id_, str):
        return id_
    if isinstance(id_, Integral) and not isinstance(id_, bool):
        return str(id_)
    raise InputError(f"{id_!r} is no id. An id is text or an integer.")


def id_texts(ids: Any) -> list[str]:
    """None, one id, or several."""
    if ids is None:
        return []
    return [id_text(id_) for id_ in ([ids] if isinstance(ids, str) or not isinstance(ids, Iterable) else ids)]


def microseconds(time: Any) -> int:
    """A datetime, ISO 8601 text, or an epoch in seconds or milliseconds. Without a zone it is UTC."""
    if time is None:
        return NO_TIME
    try:
        moment = _MOMENT.validate_python(time.item() if isinstance(time, np.number) else time)
    except ValidationError:
        raise InputError(f"{time!r} is no time. Give ISO 8601, or an epoch in seconds or milliseconds.") from None
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1)


def events_of(history: Any) -> list[Event]:
    """A history as Python callers write it: ids, or mappings with an item and perhaps a time, type or session."""
    if hasattr(history, "columns"):  # iterating over a frame would give its column names
        raise InputError("A history is a list of ids or events. For a frame of events, use recommend_batch.")
    entries = [history] if isinstance(history, str | Mapping) or not isinstance(history, Iterable) else history
    return [_event(entry) for entry in entries]


def _event(entry: Any) -> Event:
    if isinstance(entry, Event):
        return entry
    if not isinstance(entry, Mapping):
        return Event(id_text(entry))
    if "item" not in entry or not set(entry) <= set(Event._fields):
        raise InputError(f"An event has an item, and may have a time, a type and a session. This has: {list(entry)}.")
    session = None if entry.get("session") is None else id_text(entry["session"])
    return Event(id_text(entry["item"]), microseconds(entry.get("time")), entry.get("type"), session)


def from_events(log: Log, histories: Sequence[Sequence[Event]], users: Sequence[str | None] | None = None) -> Histories:
    """Unknown items stay, as UNKNOWN. Events are put in time order, and one without a time follows the one before."""
    events = [event for history in histories for event in history]
    result = Histories(
        offsets_of(np.array([len(history) for history in histories], dtype=np.int64)),
        log.item_indices(event.item for event in events),
        types=log.type_indices(event.type or "" for event in events) if log.seen_types else None,
        users=None if users is None else log.user_indices(user or "" for user in users),
    )
    if any(event.session is not None for event in events):
        numbers: dict[str | None, int] = {}
        sessions = [numbers.setdefault(event.session, len(numbers)) for event in events]
        result = replace(result, sessions=np.array(sessions, dtype=np.int32))
    if any(event.time != NO_TIME for event in events):
        times = np.array([event.time for event in events], dtype=np.int64)
        result = replace(result, times=times)
        result = result.reordered(time_order(times, result.rows))
    return _cut(log, result)


def from_log(log: Log, other: Log) -> Histories:
    """Another log's histories, event for event. Unknown items stay, as UNKNOWN."""
    theirs = other.histories
    users = np.full(len(theirs), UNKNOWN, dtype=np.int32)
    users[: len(other.users)] = log.user_indices(other.users)
    types = None if theirs.types is None else np.append(log.type_indices(other.types), UNKNOWN)[theirs.types]
    return _cut(log, replace(theirs, items=log.item_indices(other.items)[theirs.items], types=types, users=users))


def _cut(log: Log, histories: Histories) -> Histories:
    return histories if log.session_rule is None else log.session_rule.cut(histories)
