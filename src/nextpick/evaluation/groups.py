"""Parts of the test that are scored on their own: by source, history length and item popularity."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from nextpick import metrics
from nextpick.data.log import Log
from nextpick.data.ragged import ItemLists
from nextpick.evaluation.intervals import Bootstrap, Estimate
from nextpick.evaluation.protocols import Protocol
from nextpick.evaluation.results import Size

LENGTHS = {"1": 1, "2-4": 2, "5-19": 5, "20-99": 20, "100+": 100}  # each group's shortest history
POPULARITY = {"top 2%": 0.0, "2-10%": 0.02, "10-50%": 0.1, "bottom 50%": 0.5}  # the share of items that are ahead


class Group:
    """Some of the targets, and the questions that have any of them."""

    def __init__(self, protocol: Protocol, mask: np.ndarray | None = None) -> None:
        self._which = slice(None) if mask is None else mask.nonzero()[0]
        rows, numbers = np.unique(protocol.asked.targets.rows[self._which], return_inverse=True)
        self._targets = ItemLists.from_rows(len(rows), numbers, protocol.targets[self._which])
        self.bootstrap = Bootstrap(protocol.asked.prefixes.rows[rows])

    @property
    def size(self) -> Size:
        items = self._targets.items
        unseen = int((items < 0).sum())
        return Size(
            owners=self.bootstrap.owners, questions=len(self._targets), targets=len(items), unseen_targets=unseen
        )

    def values(self, runs: Sequence[np.ndarray], ks: Sequence[int]) -> dict[str, np.ndarray]:
        """Each question's metrics, averaged over the runs. A run is the ranks of all of the protocol's targets."""
        means: dict[str, np.ndarray] = {}
        for ranks in runs:
            for name, values in metrics.per_question(ranks[self._which].astype(float), self._targets, ks).items():
                means[name] = means.get(name, 0) + values / len(runs)
        return means

    def estimate(self, runs: Sequence[np.ndarray], ks: Sequence[int]) -> Estimate:
        return self.bootstrap.estimate(self.values(runs, ks))


def breakdowns(protocol: Protocol) -> dict[str, dict[str, Group]]:
    masks = {
        "source": source_masks(protocol),
        "history_length": _lengths(protocol),
        "popularity": _popularity(protocol),
    }
    groups = {kind: {name: Group(protocol, m) for name, m in named if m.any()} for kind, named in masks.items()}
    return {kind: named for kind, named in groups.items() if named}


def source_masks(protocol: Protocol) -> Iterator[tuple[str, np.ndarray]]:
    """Each source's targets; then, for all but the largest source, those of them that no other source has."""
    training, tested, asked = protocol.training, protocol.tested, protocol.asked
    if len(tested.sources) < 2:
        return
    assert tested.histories.sources is not None
    sources = tested.histories.sources[asked.prefixes.rows][asked.targets.rows]
    yield from ((name, sources == at) for at, name in enumerate(tested.sources))
    held = {name: counts > 0 for name, counts in _counts_by_source(tested).items()}
    trained = _counts_by_source(training)
    for name, counts in trained.items():
        held[name] = held.get(name, False) | (np.append(counts, 0)[protocol.item_numbers] > 0)
    largest = max(trained, key=lambda name: trained[name].sum(), default=None)
    alone = (np.sum(list(held.values()), axis=0) == 1)[asked.targets.items]
    for at, name in enumerate(tested.sources):
        if name != largest:
            yield f"items only in {name}", alone & (sources == at)


def _counts_by_source(log: Log) -> dict[str, np.ndarray]:
    histories = log.histories
    if histories.sources is None:
        return {}
    sources = histories.sources.repeat(histories.lengths)
    return {
        name: np.bincount(histories.items[sources == at], minlength=len(log.items))
        for at, name in enumerate(log.sources)
    }


def _lengths(protocol: Protocol) -> Iterator[tuple[str, np.ndarray]]:
    return _binned(protocol.asked.prefixes.lengths[protocol.asked.targets.rows], LENGTHS)


def _popularity(protocol: Protocol) -> Iterator[tuple[str, np.ndarray]]:
    counts = np.bincount(protocol.training.histories.items, minlength=len(protocol.training.items))
    ahead = (len(counts) - np.sort(counts).searchsorted(counts, side="right")) / len(counts)
    return _binned(np.append(ahead, -1)[protocol.targets], POPULARITY)  # an unseen target is in no group


def _binned(values: np.ndarray, bins: dict[str, float] | dict[str, int]) -> Iterator[tuple[str, np.ndarray]]:
    numbers = np.digitize(values, list(bins.values()))
    return ((name, numbers == at) for at, name in enumerate(bins, 1))
