"""The evidence that `blend` weighs beside its network: counts, repeats and popularity, as features."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from nextpick.data.histories import Histories, Prefixes, fading
from nextpick.data.ragged import best_per_row, pair_keys, run_starts, union
from nextpick.models.scorer import State
from nextpick.training.neighbours import AFTER, BEFORE, Neighbours

COUNT_WINDOW = 16  # the newest events whose neighbours become candidates
REPEAT_WINDOW = 200  # the newest events that are candidates themselves
NEIGHBOURS = 100
CANDIDATES = 100
BY_AGE = np.array([[0.0], [0.6], [0.92]], dtype=np.float32) ** np.arange(COUNT_WINDOW, dtype=np.float32)
HALF_LIVES = (0.2, 0.04, 0.008)  # of recent popularity, as shares of the log

N_COUNT, N_REPEAT, N_ITEM, N_CONTEXT = 6 * len(BY_AGE), 6, 2 + len(HALF_LIVES), 4
PLAIN_EVIDENCE = [6 + AFTER, 6 + BEFORE, N_COUNT]  # the counts that fade quickly with age, and "is a repeat"


@dataclass(frozen=True, eq=False)
class Candidates:
    """Items with evidence for them, sorted by prefix."""

    rows: np.ndarray
    items: np.ndarray
    features: np.ndarray  # [candidates, N_COUNT + N_REPEAT]


class Signals:
    def __init__(self, state: State) -> None:
        self.state = state
        self.neighbours = Neighbours(state["offsets"], state["items"], state["counts"])
        of_items = state["of_items"]  # [items, N_ITEM]; the first is log(1 + events)
        counts, events = self.neighbours.counts, np.exp(of_items[:, 0])
        # Centred on the typical event's item, so that the features mean the same as the log grows.
        self.of_items = of_items - np.average(of_items, 0, events - 1).astype(np.float32)
        both = counts[:, AFTER] + counts[:, BEFORE] / 2
        source, target = events[self.neighbours.owners], events[self.neighbours.items]
        shares = np.stack([counts[:, AFTER] / source, both / np.sqrt(source * target)], 1)
        self._values = np.concatenate([np.log1p(2 * counts), np.log1p(50 * shares)], 1)
        self._strength = np.log1p(2 * both)[:, None]

    @classmethod
    def counted(cls, histories: Histories, n_items: int, pairs: int) -> Signals:
        histories = histories.newest(pairs // 2)
        newness = histories.newness()
        events = np.bincount(histories.items, minlength=n_items)
        people = np.bincount(histories.items[histories.first_visits], minlength=n_items)
        of_items = [np.log1p(events), np.log((events + 3) / (people + 3))]
        for half_life in HALF_LIVES:
            weights = fading(newness, half_life)
            lately = np.bincount(histories.items, weights, minlength=n_items)
            of_items.append(np.log((lately + 1) / (events * weights.mean() + 1)))  # against what was to be expected
        neighbours = Neighbours.counted(histories.trainable(), n_items, NEIGHBOURS, pairs)
        return cls({**vars(neighbours), "of_items": np.stack(of_items, 1).astype(np.float32)})

    def context(self, prefixes: Prefixes) -> np.ndarray:
        """What kind of prefix each is: [prefixes, N_CONTEXT]."""
        context = np.zeros((len(prefixes), N_CONTEXT), dtype=np.float32)
        lengths = prefixes.lengths
        context[:, 0], context[:, 1], context[:, 2] = np.log1p(lengths), lengths == 1, prefixes.new_visit
        context[lengths > 0, 3] = self.of_items[prefixes.histories.items[prefixes.ends[lengths > 0] - 1], 0]
        return context

    def candidates(self, prefixes: Prefixes, repeats: bool) -> Candidates:
        """The strongest neighbours of the newest events and, if people return to items, those events themselves."""
        reached = self.neighbours.reached(prefixes, COUNT_WINDOW)
        own, of_own = _repeats(prefixes)
        strength = reached.sums(self._strength, BY_AGE[1:].sum(0))[:, 0]
        keys = reached.keys
        is_own = own[own.searchsorted(keys).clip(max=len(own) - 1)] == keys
        strength[is_own] = np.inf if repeats else 0
        reached = reached.only(best_per_row(reached.rows, strength, CANDIDATES) & (strength > 0))
        keys = union(own, reached.keys) if repeats else reached.keys
        features = np.zeros((len(keys), N_COUNT + N_REPEAT), dtype=np.float32)
        sums = [reached.sums(self._values, by_age) for by_age in BY_AGE]
        features[keys.searchsorted(reached.keys), :N_COUNT] = np.sqrt(np.concatenate(sums, 1))
        if repeats:
            features[keys.searchsorted(own), N_COUNT:] = of_own
        return Candidates(keys >> 32, keys & 0xFFFFFFFF, features)


def _repeats(prefixes: Prefixes) -> tuple[np.ndarray, np.ndarray]:
    """Sorted (prefix, item) keys of the newest events, and how often and how lately each occurred."""
    rows, events = prefixes.last(REPEAT_WINDOW)
    keys = pair_keys(rows, prefixes.histories.items[events])
    order = np.argsort(keys, kind="stable")
    keys, rows, ages = keys[order], rows[order], (prefixes.ends[rows] - 1 - events)[order]
    opens = run_starts(keys)
    which = opens.cumsum() - 1
    age, times = ages[np.roll(opens, -1)], np.bincount(which)
    distinct = np.bincount(rows[opens], minlength=len(prefixes)) / np.minimum(prefixes.lengths, REPEAT_WINDOW).clip(1)
    features = [np.ones(len(age)), age == 0, age == 1, np.log1p(age), np.log(times), 1 - distinct[rows[opens]]]
    return keys[opens], np.stack(features, 1)
