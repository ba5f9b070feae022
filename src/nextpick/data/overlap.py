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
    owners, events = spans(starts, ends)
    order = np.lexsort((items[events], times[events], owners))  # stable, so old events stay before new ones
    owners, events = owners[order], events[order]
    groups = (run_starts(owners) | run_starts(times[events]) | run_starts(items[events])).cumsum()
    is_new = events >= joints[owners]
    n_old = np.bincount(groups, weights=~is_new)
    return events[is_new][places(groups[is_new]) < n_old[groups[is_new]]]


def held_by_position(items: np.ndarray, starts: np.ndarray, joints: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Without times, one owner's repeat may be chance. So all owners together say what kind of file this is.

    A log that has grown repeats most histories from their start. An update that is run again has nothing
    but runs that the histories hold. Any other file holds new events alone.
    """
    continued = joints > starts
    shorter = np.minimum(joints - starts, ends - joints)
    common = _common_length(items, starts, joints, shorter)
    has_grown = 2 * (common == shorter)[continued].sum() > continued.sum()
    rests = joints + common * has_grown
    return spans(joints, ends if _is_rerun(items, starts, joints, rests, ends) else rests)[1]


def _is_rerun(items: np.ndarray, starts: np.ndarray, joints: np.ndarray, rests: np.ndarray, ends: np.ndarray) -> bool:
    """Whether each history's events `rests:ends` are the last of its old ones or, if they are many, any run of them."""
    is_telling, left = (ends - rests).sum() >= TELLING_EVENTS, rests < ends
    for start, joint, rest, end in zip(starts[left], joints[left], rests[left], ends[left], strict=True):
        old, new = items[start:joint].tobytes(), items[rest:end].tobytes()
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
