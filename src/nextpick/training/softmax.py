"""Softmax cross-entropy against a sample of the catalogue, so that a step costs what its batch costs."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from nextpick.data.histories import Histories
from nextpick.data.ragged import spans
from nextpick.training.batches import Batch
from nextpick.training.network import Network

LOG2_E = math.log2(math.e)
MOST_TARGETS = 4  # for each position; a longer horizon is sampled
SEEN_REACH = 2000  # how far back `skip_seen` looks


class LogSumExp(torch.autograd.Function):
    """log(sum(mask * exp(vectors @ rows.T + bias))) for each vector, with one [vectors, rows] buffer in all."""

    @staticmethod
    def forward(ctx: Any, vectors: Tensor, rows: Tensor, bias: Tensor, mask: Tensor | None) -> Tensor:
        terms = torch.addmm(bias, vectors, rows.T, alpha=LOG2_E, beta=LOG2_E)  # exp2 is twice as fast as exp
        peak = terms.amax(1, keepdim=True)
        terms.sub_(peak).clamp_(min=-60).exp2_()  # the floor keeps slow denormal numbers out of the products
        if mask is not None:
            terms.mul_(mask)
        total = terms.sum(1, keepdim=True).float() + 1e-12
        ctx.save_for_backward(vectors.to(terms.dtype), rows.to(terms.dtype), terms, total)
        return (total.log() + peak.float() / LOG2_E)[:, 0]

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, Tensor, Tensor | None, None]:
        vectors, rows, terms, total = ctx.saved_tensors
        scale = (grads[0][:, None] / total).to(terms.dtype)
        to_bias = (scale.T @ terms)[0] if ctx.needs_input_grad[2] else None
        return (terms @ rows) * scale, ((vectors * scale).T @ terms).T, to_bias, None


class Softmax:
    """Each target against shared negatives, which are drawn by the root of their popularity and weighted back.

    `foresight` gives weight to items beyond the horizon, falling by that factor with each horizon's length.
    `skip_seen` leaves what a history already holds out of the softmax, for lists that will drop it anyway.
    """

    def __init__(
        self,
        network: Network,
        histories: Histories,
        rng: np.random.Generator,
        foresight: float = 0.0,
        skip_seen: bool = False,
    ) -> None:
        self.network, self.rng, self.skip_seen = network, rng, skip_seen
        n_items, horizon = network.shape.items, network.config.horizon
        beyond = foresight ** (np.arange(1, 3 * horizon + 1) / horizon) if foresight else []
        self._by_distance = np.concatenate([np.ones(horizon), beyond])
        self._count = min(network.config.negatives, n_items)
        self._order = rng.permutation(n_items)
        counts = np.bincount(histories.items, minlength=n_items)
        self._chances = inclusion_chances((counts[self._order] + 1.0) ** network.config.x.get("pow", 0.5), self._count)
        self._edges = self._chances.cumsum()
        self._column_of = np.full(n_items, -1)

    def __call__(self, vectors: Tensor, batch: Batch) -> Tensor:
        # Evenly spaced points along the chances draw each item at most once, with exactly its chance.
        drawn = self._edges.searchsorted(np.arange(self._count) + self.rng.random()).clip(max=len(self._edges) - 1)
        negatives, offset = self._order[drawn], batch.tensor(-np.log(self._chances[drawn], dtype=np.float32))
        targets, weights = self._targets(batch)
        items = batch.tensor(np.concatenate([negatives, targets.ravel()]))
        sizes = [self._count, targets.size]
        against, wanted = self.network.rows(items).split(sizes)
        scores = (wanted.view(*targets.shape, -1) * vectors[:, None]).sum(2)
        if (bias := self.network.bias(items)) is not None:
            offset, scores = offset + bias[: self._count], scores + bias[self._count :].view_as(scores)
        rest = LogSumExp.apply(vectors, against, offset, self._unseen(batch, negatives) if self.skip_seen else None)
        return (F.softplus(rest[:, None] - scores) * batch.tensor(weights)).sum() / len(batch)

    def _targets(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        """Items, and weights that sum to 1 for each position: [positions, targets]."""
        events = batch.prefixes.ends[:, None]
        left = np.minimum(batch.histories.ends[batch.prefixes.rows][:, None] - events, len(self._by_distance))
        if len(self._by_distance) <= MOST_TARGETS:
            distances = np.arange(len(self._by_distance))
            weights = self._by_distance * (distances < left)
        else:
            edges = self._by_distance.cumsum()
            points = (np.arange(MOST_TARGETS) + self.rng.random((len(batch), 1))) / MOST_TARGETS
            distances, weights = edges.searchsorted(points * edges[left - 1]), np.ones(points.shape)
        items = batch.histories.items[events + np.minimum(distances, left - 1)]
        return items, (weights / weights.sum(1, keepdims=True)).astype(np.float32)

    def _unseen(self, batch: Batch, negatives: np.ndarray) -> Tensor:
        """1 where a position's history does not hold the negative yet, else 0: [positions, negatives]."""
        last = batch.prefixes[np.append(batch.places[1:] == 0, True)]
        pieces, events = spans(np.maximum(last.starts, last.ends - SEEN_REACH), last.ends)
        self._column_of[negatives] = np.arange(len(negatives))
        columns = self._column_of[batch.histories.items[events]]
        self._column_of[negatives] = -1
        # Both count back from the end of the piece, so that they stay small enough to be exact as floats.
        seen_at = np.ones((len(last), len(negatives)), dtype=np.float32)
        pieces, events, columns = pieces[columns >= 0], events[columns >= 0], columns[columns >= 0]
        np.minimum.at(seen_at, (pieces, columns), (events + 1 - last.ends[pieces]).astype(np.float32))
        now = (batch.prefixes.ends - last.ends[batch.pieces]).astype(np.float32)
        mask = batch.tensor(seen_at).index_select(0, batch.tensor(batch.pieces))
        return mask.gt_(batch.tensor(now)[:, None])


def inclusion_chances(weights: np.ndarray, count: int) -> np.ndarray:
    """Chances in proportion to the weights, but at most 1, that sum to `count`.

    >>> inclusion_chances(np.array([8.0, 1.0, 3.0]), 2).tolist()
    [1.0, 0.25, 0.75]
    """
    falling = np.sort(weights)[::-1]
    scales = (count - np.arange(count)) / falling[::-1].cumsum()[::-1][:count]  # if that many items are certain
    return np.minimum(1, weights * scales[np.argmax(falling[:count] * scales <= 1)])
