"""Which of an update's events the model has already.

Each history here is an owner's old events, `starts:joints`, followed by those of the update, `joints:ends`.
"""

from __future__ import annotations

import numpy as np

from nextpick.data.ragged import places, run_starts, spans

TELLING_EVENTS = 100  # so many cannot all repeat runs of their owners' histories by chance


def held_by_time(
    items: np.ndarray, times: np.ndarray, starts: np.ndarray, joints: np.ndarray, ends: np.ndarray
) -> np.ndarray:
    """An event is its owner, time, item, and nth occurrence of those three."""
    return _twins((items, times), starts, joints, ends)[1]


def held_without_times(items: np.ndarray, starts: np.ndarray, joints: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """One owner's repeat may be chance, so all owners together say what kind of file this is.

    The whole log, grown or not, repeats most histories. There an event is its owner, item and nth occurrence, so that
    events which a minimum once took out shift nothing. Any other file is all new, unless it is being run again.
    """
    owners, twins = _twins((items,), starts, joints, ends)
    old, new = joints - starts, ends - joints
    repeated = np.bincount(owners, minlength=len(old)) == old
    repeated |= _common_length(items, starts, joints, np.minimum(old, new)) == new
    if 2 * repeated[old > 0].sum() > (old > 0).sum():
        return twins
    return spans(joints, ends if _is_rerun(items, starts, joints, ends) else joints)[1]


def _twins(
    columns: tuple[np.ndarray, ...], starts: np.ndarray, joints: np.ndarray, ends: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(owner, event) of the new events that each have an old one of their own, equal in these columns."""
    owners, events = spans(starts, np.where(joints > starts, ends, starts))
    order = np.lexsort((*(column[events] for column in columns), owners))  # stable: old events stay before new ones
    owners, events = owners[order], events[order]
    groups = np.logical_or.reduce([run_starts(owners), *(run_starts(column[events]) for column in columns)]).cumsum()
    is_new = events >= joints[owners]
    n_old = np.bincount(groups, weights=~is_new)
    twinned = places(groups[is_new]) < n_old[groups[is_new]]
    return owners[is_new][twinned], events[is_new][twinned]


def _is_rerun(items: np.ndarray, starts: np.ndarray, joints: np.ndarray, ends: np.ndarray) -> bool:
    """Whether every owner's new events are the last of their old ones or, in a large file, any run of them."""
    is_telling = (ends - joints).sum() >= TELLING_EVENTS
    for start, joint, end in zip(starts, joints, ends, strict=True):
        old, new = items[start:joint].tobytes(), items[joint:end].tobytes()
        if not (new in old if is_telling else old.endswith(new)):
            return False
    return True


def _common_length(items: np.ndarray, one: np.ndarray, other: np.ndarray, most: np.ndarray) -> np.ndarray:
    """How many events agree, going on from each pair of places."""
    pairs, steps = spans(np.zeros_like(most), most)
    differ = items[one[pairs] + steps] != items[other[pairs] + steps]
    lengths = most.copy()
    np.minimum.at(lengths, pairs[differ], steps[differ])
    return lengths
