"""What happens to a log once it is in order: minimum counts, sessions, seen types. A mix takes the same steps."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from nextpick.data.histories import Histories
from nextpick.data.log import Log
from nextpick.data.options import ReadOptions
from nextpick.data.sessions import SessionRule
from nextpick.errors import InputError, listed

MINIMUMS = ("min_item_events", "min_user_events")


def refine(log: Log, options: ReadOptions) -> Log:
    log = _cut_sessions(_apply_minimums(log, options), options)
    if options.seen_type:
        if (log.type_indices(options.seen_type) < 0).all():
            known = f"The types are: {listed(log.types)}." if len(log.types) else "Name the types with --type-col."
            raise InputError(f"No event has the type {' or '.join(options.seen_type)}, for --seen-type. {known}")
        log = replace(log, seen_types=options.seen_type)
    return log


def frequent_events(histories: Histories, min_item_events: int, min_user_events: int) -> tuple[np.ndarray, int]:
    """A mask of the events left when both minimums hold at once, and how many of the others the items' one took."""
    keep = np.ones(histories.n_events, dtype=bool)
    item_counts, lengths = np.bincount(histories.items), histories.lengths
    for_items = 0
    while True:  # each round may push other items and users below their minimum
        rare = keep & (item_counts < min_item_events)[histories.items]
        gone = (rare | (keep & (lengths < min_user_events).repeat(histories.lengths))).nonzero()[0]
        if not len(gone):
            return keep, for_items
        keep[gone] = False
        for_items += int(rare.sum())
        item_counts -= np.bincount(histories.items[gone], minlength=len(item_counts))
        lengths -= np.diff(gone.searchsorted(histories.offsets))


def _apply_minimums(log: Log, options: ReadOptions) -> Log:
    if options.min_item_events == options.min_user_events == 1:
        return log
    keep, for_items = frequent_events(log.histories, options.min_item_events, options.min_user_events)
    counts = {"--min-item-events": for_items, "--min-user-events": int((~keep).sum()) - for_items}
    removed = {step: count + log.report.removed.get(step, 0) for step, count in counts.items() if count}
    report = replace(log.report, removed=log.report.removed | removed, rows=log.report.rows or len(keep))
    if not keep.any():
        raise InputError(" ".join(["Nothing to learn: no event is left.", *report.removals(), "Lower the minimums."]))
    return replace(log if keep.all() else log.subset(keep), report=report)


def _cut_sessions(log: Log, options: ReadOptions) -> Log:
    rule = SessionRule.of(options)
    if rule is None:
        return log
    if log.histories.times is None:
        name = log.report.name or "the log"
        raise InputError(f"--session-gap needs times, and {name} has none. Name their column with --time-col.")
    instead = ", in place of the session column" if len(log.sessions) > log.n_anonymous else ""
    return replace(log.with_sessions(rule), report=log.report.remarking(f"Sessions: {rule}{instead}."))
