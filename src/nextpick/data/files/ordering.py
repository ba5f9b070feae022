"""From rows in the order of the file to histories in the order of time."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from nextpick.data.histories import NO_TIME, Histories
from nextpick.data.log import owner_numbers
from nextpick.data.options import ReadOptions
from nextpick.data.ragged import run_starts
from nextpick.data.sessions import DAY, midnight
from nextpick.data.spilling import gathered

POSITION_BITS = 32
CHUNK_EVENTS = 1 << 18
NEWEST_FIRST_STEPS = 20  # steps back in time that show a habit, where times are finer than dates


@dataclass(frozen=True)
class Rows:
    keys: np.ndarray  # int64 [events], in any order: the owner's number, then the position in the file
    columns: dict[str, np.ndarray]  # indexed by position in the file


def in_order(rows: Rows, n_users: int, options: ReadOptions) -> tuple[Histories, bool]:
    """The histories, and whether the file ran newest first. Uses the rows up."""
    # One sort of plain integers, in place, groups the rows by owner and keeps them in file order.
    keys, columns = rows.keys, rows.columns
    keys.sort()
    n_histories = (int(keys[-1]) >> POSITION_BITS) + 1
    offsets = keys.searchsorted(np.arange(n_histories + 1) << POSITION_BITS)
    positions = np.bitwise_and(keys, (1 << POSITION_BITS) - 1, out=keys)
    sources = columns.pop("sources", None)
    arrays = {name: gathered(columns.pop(name), positions) for name in list(columns)}
    cuts = np.unique(offsets.searchsorted([*range(0, len(keys), CHUNK_EVENTS), len(keys)]))
    for first, last in pairwise(cuts):
        _sort_by_time(offsets[first : last + 1], {**arrays, "positions": positions})
    has_steps = arrays.pop("steps", None) is not None

    sources = None if sources is None else sources[positions[offsets[:-1]]]
    histories = Histories(offsets, users=owner_numbers(n_users, n_histories - n_users), sources=sources, **arrays)
    newest_first = options.newest_first
    if newest_first is None:
        newest_first = not has_steps and _runs_backwards(histories, positions, options.timezone)
    return histories.reordered(_ties_reversed(histories)) if newest_first else histories, newest_first


def _sort_by_time(offsets: np.ndarray, columns: dict[str, np.ndarray]) -> None:
    """Sort each of a few histories, in place."""
    owners = np.arange(len(offsets) - 1).repeat(np.diff(offsets))
    columns = {name: column[offsets[0] : offsets[-1]] for name, column in columns.items()}
    # Steps count from the start of a session, so two sessions of one day must not interleave.
    names = ("steps", "sessions", "times") if "steps" in columns else ("times",)
    by = [columns[name] for name in names if name in columns]
    if any(((values[1:] < values[:-1]) & (owners[1:] == owners[:-1])).any() for values in by):
        order = np.lexsort((*by, owners))
        for column in columns.values():
            column[:] = column[order]


def _tie_starts(histories: Histories) -> np.ndarray:
    starts = np.zeros(histories.n_events, dtype=bool) if histories.times is None else run_starts(histories.times)
    starts[histories.starts] = True
    return starts


def _ties_reversed(histories: Histories) -> np.ndarray:
    starts = _tie_starts(histories).nonzero()[0]
    sizes = np.diff(starts, append=histories.n_events)
    return (2 * starts + sizes - 1).repeat(sizes) - np.arange(histories.n_events)


def _runs_backwards(histories: Histories, positions: np.ndarray, timezone: str) -> bool:
    """Whether, nearly without exception, a history's later events stand higher in the file than its earlier ones."""
    steps = _tie_starts(histories)
    if steps.all():
        return False
    steps[histories.starts] = False
    count = int(steps.sum())

    def backwards(positions: np.ndarray) -> bool:
        return bool((steps[1:] & (positions[1:] < positions[:-1])).sum() >= 0.98 * count)

    if not (count and backwards(positions) and backwards(positions[_ties_reversed(histories)])):
        return False
    return count >= NEWEST_FIRST_STEPS or _dates_only(histories, timezone)


def _dates_only(histories: Histories, timezone: str) -> bool:
    times = [] if histories.times is None else np.unique(histories.times).tolist()
    return all(
        time == NO_TIME or time in (midnight(time // DAY + shift, timezone) for shift in (0, 1)) for time in times
    )
