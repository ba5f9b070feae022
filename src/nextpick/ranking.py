"""The one ranking path: score = vector . item table + item bias + a sparse part, in float32."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from nextpick.data.histories import Histories, fading
from nextpick.data.ragged import ItemLists, chunks
from nextpick.errors import DivergedError

BLOCK = 32  # the top k items lie in the k blocks with the highest maxima, so only those are sorted
SCORES_AT_ONCE = 4_000_000  # about what a processor's last cache holds
FEWEST_AT_ONCE = 64  # queries; with fewer, reading a large table takes longer than the products
COLUMNS_AT_ONCE = 1024
STRANGERS_HALF_LIFE = 0.1  # as a share of all events

Rows = Callable[[np.ndarray], np.ndarray]  # items -> their rows of an item table


@dataclass(frozen=True, eq=False)
class Queries:
    """What a model makes of some prefixes, and all that ranking needs to know about them."""

    vectors: np.ndarray  # float32 [queries, width]
    blank: np.ndarray  # bool [queries]: the model had nothing to go on, so the strangers' list applies
    sparse: ItemLists | None = None

    @classmethod
    def joined(cls, parts: Sequence[Queries]) -> Queries:
        if len(parts) == 1:
            return parts[0]
        sparse = [part.sparse for part in parts if part.sparse is not None]
        vectors, blank = np.concatenate([p.vectors for p in parts]), np.concatenate([p.blank for p in parts])
        return cls(vectors, blank, ItemLists.joined(sparse) if sparse else None)

    def __len__(self) -> int:
        return len(self.vectors)

    def __getitem__(self, which: slice | np.ndarray) -> Queries:
        return Queries(self.vectors[which], self.blank[which], None if self.sparse is None else self.sparse[which])


def strangers_scores(histories: Histories, n_items: int) -> np.ndarray:
    """What to offer someone of whom nothing is known: popular items and, with times, recently popular ones."""
    weights = None if histories.times is None else fading(histories.newness(), STRANGERS_HALF_LIFE)
    return np.bincount(histories.items, weights, minlength=n_items).astype(np.float32)


def tie_order(ids: Iterable[str]) -> np.ndarray:
    """Items from the first to the last to win a tie: by a hash of the id, which says nothing about the data."""
    return np.argsort(np.fromiter((zlib.crc32(id_.encode()) for id_ in ids), dtype=np.uint32), kind="stable")


class Ranker:
    """Scores the whole catalogue. Its columns stand in tie order, so that the earlier of two equal scores wins.

    Each method takes the same filters: `excluded` lists items for each query, `allowed` masks items for all.
    """

    def __init__(
        self, rows: Rows, bias: np.ndarray, strangers: np.ndarray, order: np.ndarray, device: str = "cpu"
    ) -> None:
        _check_finite(bias)
        self.device = device
        self._items = np.pad(order, (0, -len(order) % BLOCK))  # column -> item; the padding scores -inf
        self._columns = np.empty(len(order), dtype=np.int64)
        self._columns[order] = np.arange(len(order))
        width = rows(order[:1]).shape[1]
        self._table = torch.empty(width, len(self._items), device=device)  # one query reads this way fastest
        for part in chunks(len(self._items), COLUMNS_AT_ONCE):
            _check_finite(some := rows(self._items[part]))
            self._table[:, part] = self._tensor(some).T
        self._bias, self._strangers = self._by_column(bias), self._by_column(strangers)

    def top(
        self, queries: Queries, k: int, excluded: ItemLists | None = None, allowed: np.ndarray | None = None
    ) -> ItemLists:
        """The best `k` items of each query with their scores, or fewer where the filters leave fewer."""
        k = min(k, len(self._columns))
        columns, scores = np.empty((len(queries), k), dtype=np.int64), np.empty((len(queries), k), dtype=np.float32)
        for part, all_scores in self._scores(queries, excluded, allowed):
            best = _best_columns(all_scores, k)
            columns[part], scores[part] = best.cpu().numpy(), all_scores.gather(1, best).cpu().numpy()
        kept = scores > -np.inf
        return ItemLists.from_rows(len(queries), kept.nonzero()[0], self._items[columns[kept]], scores[kept])

    def ranks(
        self, queries: Queries, targets: ItemLists, excluded: ItemLists | None = None, allowed: np.ndarray | None = None
    ) -> np.ndarray:
        """The rank, from 1, of each target. One that is unknown or filtered out ranks at infinity."""
        found = [np.empty(0)]
        for part, scores in self._scores(queries, excluded, allowed):
            wanted = targets[part]
            rows, columns = self._tensor(wanted.rows), self._tensor(self._columns[wanted.items.clip(0)])
            one_each = (wanted.lengths == 1).all()
            for some in chunks(len(rows), max(1, SCORES_AT_ONCE // len(self._items))):
                own = scores[some] if one_each else scores.index_select(0, rows[some])
                ranks = _rank_of(own, columns[some]).cpu().numpy()
                found.append(np.where(wanted.items[some] < 0, np.inf, ranks))
        return np.concatenate(found)

    def scores(self, queries: Queries, items: np.ndarray) -> np.ndarray:
        """The scores of a few items, as [queries, items]."""
        columns = self._tensor(self._columns[items])
        return np.concatenate([scores[:, columns].cpu().numpy() for _, scores in self._scores(queries, None, None)])

    def _scores(
        self, queries: Queries, excluded: ItemLists | None, allowed: np.ndarray | None
    ) -> Iterator[tuple[slice, Tensor]]:
        _check_finite(queries.vectors)
        barred = 0 if allowed is None else self._by_column(np.where(allowed, 0, -np.inf))
        bias = self._bias if allowed is None else self._bias + barred
        size = max(FEWEST_AT_ONCE, SCORES_AT_ONCE // len(self._items))
        buffer = torch.empty(min(size, len(queries)), len(self._items), device=self.device)
        for part in chunks(len(queries), size):
            some = queries if len(queries) <= size else queries[part]
            scores = buffer[: len(some)]
            if not some.blank.all():
                torch.addmm(bias, self._tensor(some.vectors), self._table, out=scores)
            if some.sparse is not None and some.sparse.weights is not None:
                _check_finite(some.sparse.weights)
                scores.view(-1).index_add_(0, self._cells(some.sparse), self._tensor(some.sparse.weights))
            if some.blank.any():
                scores[self._tensor(some.blank)] = self._strangers + barred
            if excluded is not None:
                scores.view(-1).index_fill_(0, self._cells(excluded if some is queries else excluded[part]), -np.inf)
            yield part, scores

    def _cells(self, lists: ItemLists) -> Tensor:
        return self._tensor(lists.rows * len(self._items) + self._columns[lists.items])

    def _by_column(self, values: np.ndarray) -> Tensor:
        ordered = values.astype(np.float32)[self._items] + 0.0  # adding zero turns -0.0 into 0.0
        ordered[len(values) :] = -np.inf
        return self._tensor(ordered)

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device)


def _best_columns(scores: Tensor, k: int) -> Tensor:
    rows, width = scores.shape
    if k * BLOCK * 2 > width:
        return _stable_top(scores, k)
    blocks = scores.view(rows, -1, BLOCK)
    chosen = _stable_top(blocks.amax(2), k).sort(1).values
    inner = _stable_top(blocks.gather(1, chosen[:, :, None].expand(-1, -1, BLOCK)).flatten(1), k)
    return chosen.gather(1, inner // BLOCK) * BLOCK + inner % BLOCK


def _stable_top(scores: Tensor, k: int) -> Tensor:
    """`topk` in which the earlier column wins a tie: an integer key holds the score's bits, then the column."""
    bits = scores.view(torch.int32)
    ordered = bits ^ ((bits >> 31) & 0x7FFFFFFF)  # negative floats sort backwards as integers
    return ((ordered.long() << 32) - torch.arange(scores.shape[1], device=scores.device)).topk(k).indices


def _rank_of(scores: Tensor, columns: Tensor) -> Tensor:
    own = scores.gather(1, columns[:, None])
    flags = torch.empty_like(scores)  # floats, because summing booleans is several times slower
    ahead = torch.gt(scores, own, out=flags).sum(1)
    tied = (torch.eq(scores, own, out=flags).sum(1) > 1).nonzero()[:, 0]
    ahead[tied] += flags[tied].cumsum(1).gather(1, columns[tied, None])[:, 0] - 1
    return torch.where(own[:, 0] > -np.inf, ahead + 1, np.inf)


def _check_finite(*arrays: np.ndarray) -> None:
    if not all(np.isfinite(array).all() for array in arrays):
        raise DivergedError("The model gives scores that are not numbers. Train it again with a lower learning_rate.")
