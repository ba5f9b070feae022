"""Bringing a model's log up to date: new events in, erased users out."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from nextpick.data import limits
from nextpick.data.catalogue import Catalogue
from nextpick.data.histories import NO_TIME, Histories, time_order
from nextpick.data.log import Log
from nextpick.data.overlap import held_by_time, held_without_times
from nextpick.data.ragged import spans
from nextpick.data.stacking import history_numbers, stacked
from nextpick.data.thinning import thin
from nextpick.data.vocabulary import UNKNOWN, Vocabulary


def merge(old: Log, new: Log) -> tuple[Log, np.ndarray]:
    """The old log with the events that only the new one has, and a mask of those events.

    Items, users, types and sources keep their numbers. The old log's rules for sessions and thinning apply to all.
    """
    new = _under_old_ids(old, new)
    log = stacked([old, new], old.items.extended(new.items))
    histories = log.histories
    rows = history_numbers(new, log.users, log.sessions)
    ends = histories.ends[rows]
    joints = ends - new.histories.lengths  # where each history's old events end
    fresh = np.zeros(histories.n_events, dtype=bool)
    fresh[spans(joints, ends)[1]] = True

    starts = histories.starts[rows]
    timed = np.zeros(len(rows), dtype=bool) if histories.times is None else histories.times[ends - 1] != NO_TIME
    keep = np.ones(histories.n_events, dtype=bool)
    keep[held_without_times(histories.items, starts[~timed], joints[~timed], ends[~timed])] = False
    if histories.times is not None:
        keep[held_by_time(histories.items, histories.times, starts[timed], joints[timed], ends[timed])] = False
    histories, fresh = histories.where(keep), fresh[keep]
    if histories.times is not None:
        order = _in_time_order(histories, histories.times, rows[joints > starts])
        histories, fresh = histories.reordered(order), fresh[order]

    limits.EVENTS.check(histories.n_events, "The updated log")
    limits.ITEMS.check(len(log.items), "The updated log")
    log = replace(
        log,
        histories=thin(histories, old.thinning),
        catalogue=old.catalogue.updated(new.catalogue)
        if old.catalogue and new.catalogue
        else old.catalogue or new.catalogue,
        id_map=new.id_map,
        thinning=old.thinning,
        seen_types=new.seen_types or old.seen_types,
        reading=old.reading,
        report=new.report,
    )
    return log.with_sessions(old.session_rule or new.session_rule), fresh


def erase_users(log: Log, ids: Iterable[str | int]) -> tuple[Log, np.ndarray]:
    """The log without these users' ids, events and sessions, and the old numbers of the users who stay.

    Items keep their numbers, even when no event of theirs is left.
    """
    erased = log.user_indices(ids)
    stays = np.ones(len(log.histories), dtype=bool)
    stays[erased[erased != UNKNOWN]] = False
    return log.subset(stays.repeat(log.histories.lengths), keep_items=True), stays[: len(log.users)].nonzero()[0]


def _under_old_ids(old: Log, new: Log) -> Log:
    """A mix may name an item after another source than it did before. The result has the ids of both maps."""
    if old.id_map is None:
        return new
    id_map, renames = (old.id_map, {}) if new.id_map is None else old.id_map.extended(new.id_map)

    def renamed(ids: Vocabulary) -> list[str]:
        return [renames.get(id_) or old.item_id(id_) for id_ in ids]

    catalogue = new.catalogue and Catalogue.from_rows(renamed(new.catalogue.ids), new.catalogue.columns)
    return replace(new, items=Vocabulary(renamed(new.items)), catalogue=catalogue, id_map=id_map)


def _in_time_order(histories: Histories, times: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """An order of all events that puts the late arrivals of these histories in their place."""
    owners, events = spans(histories.starts[rows], histories.ends[rows])
    order = np.arange(histories.n_events)
    order[events] = events[time_order(times[events], owners)]
    return order
