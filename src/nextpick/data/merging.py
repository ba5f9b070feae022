"""Bringing a model's log up to date: new events in, erased users out."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from nextpick.data import limits
from nextpick.data.catalogue import Catalogue
from nextpick.data.histories import NO_TIME, Histories
from nextpick.data.log import Log, reordered
from nextpick.data.ragged import places, run_starts, spans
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

    continued = joints > histories.starts[rows]
    starts, joints, ends = histories.starts[rows][continued], joints[continued], ends[continued]
    timed = np.zeros(len(starts), dtype=bool) if histories.times is None else histories.times[ends - 1] != NO_TIME
    keep = np.ones(histories.n_events, dtype=bool)
    keep[_held_by_position(histories.items, starts[~timed], joints[~timed], ends[~timed])] = False
    if histories.times is not None:
        keep[_held_by_time(histories.items, histories.times, fresh, starts[timed], ends[timed])] = False
    histories, fresh = histories.where(keep), fresh[keep]
    if histories.times is not None:
        order = _in_time_order(histories, histories.times, rows[continued])
        histories, fresh = reordered(histories, order), fresh[order]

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


def _held_by_time(
    items: np.ndarray, times: np.ndarray, fresh: np.ndarray, starts: np.ndarray, ends: np.ndarray
) -> np.ndarray:
    """The new events that repeat old ones. An event is its owner, time, item, and nth occurrence of those three."""
    owners, events = spans(starts, ends)
    order = np.lexsort((items[events], times[events], owners))  # stable, so old events stay before new ones
    owners, events = owners[order], events[order]
    groups = (run_starts(owners) | run_starts(times[events]) | run_starts(items[events])).cumsum()
    is_new = fresh[events]
    n_old = np.bincount(groups, weights=~is_new)
    return events[is_new][places(groups[is_new]) < n_old[groups[is_new]]]


def _held_by_position(items: np.ndarray, starts: np.ndarray, joints: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The same without times. A log that has grown repeats a history from its start, and an update that is run
    again repeats its end."""
    repeated = _common_length(items, starts, joints, np.minimum(joints - starts, ends - joints))
    rest = ends - joints - repeated
    compared = np.where(rest <= joints - starts - repeated, rest, 0)
    again = _common_length(items, joints - compared, ends - compared, compared) == rest
    return spans(joints, np.where(again, ends, joints + repeated))[1]


def _common_length(items: np.ndarray, one: np.ndarray, other: np.ndarray, most: np.ndarray) -> np.ndarray:
    """How many events agree, going on from each pair of places."""
    pairs, steps = spans(np.zeros_like(most), most)
    differ = items[one[pairs] + steps] != items[other[pairs] + steps]
    lengths = most.copy()
    np.minimum.at(lengths, pairs[differ], steps[differ])
    return lengths


def _in_time_order(histories: Histories, times: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """An order of all events that puts late arrivals in their place. One without a time follows the one before it."""
    owners, events = spans(histories.starts[rows], histories.ends[rows])
    anchors = (times[events] != NO_TIME) | run_starts(owners)
    moments = times[events][np.maximum.accumulate(np.arange(len(events)) * anchors)]
    order = np.arange(histories.n_events)
    order[events] = events[np.lexsort((moments, owners))]
    return order
