"""Thinning: training sees only some events of the most popular items, so that a large source drowns no other."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from nextpick.data.histories import Histories
from nextpick.data.options import Thinning
from nextpick.data.ragged import offsets_of

ALL_SOURCES = -1


def thinned_events(items: np.ndarray, rule: Thinning) -> np.ndarray:
    """A mask of the events that training leaves out."""
    counts = np.bincount(items)
    kept = rule.keep + counts // rule.plus_one_in
    heavy = (counts > rule.above) & (counts > kept)
    thinned = heavy[items]
    if not heavy.any():
        return thinned
    # Each event draws a ticket whose high bits are its item, so one plain sort finds every item's cut-off.
    groups = (heavy.cumsum() - 1)[items[thinned]]
    random_bits = 63 - int(heavy.sum()).bit_length()
    tickets = np.random.default_rng(rule.seed).integers(1 << random_bits, size=len(groups))
    tickets |= groups << random_bits
    cutoffs = np.sort(tickets)[offsets_of(counts[heavy])[:-1] + kept[heavy]]
    thinned[thinned.nonzero()] = tickets >= cutoffs[groups]
    return thinned


def thin(histories: Histories, rules: Mapping[int, Thinning]) -> Histories:
    """Mark events by each source's rule, then by that of the whole mix. Events under no rule keep their mark."""
    if not rules:
        return histories
    marks = np.zeros(histories.n_events, dtype=bool)
    if histories.thinned is not None and ALL_SOURCES not in rules:
        marks |= histories.thinned
    for source, rule in sorted(rules.items(), reverse=True):
        among = ~marks if source == ALL_SOURCES else np.repeat(histories.sources == source, histories.lengths)
        marks[among] = thinned_events(histories.items[among], rule)
    return replace(histories, thinned=marks)
