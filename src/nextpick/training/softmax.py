"""Softmax cross-entropy against a sample of the catalogue, so that a step costs what its batch costs."""

from __future__ import annotations

import math
from functools import reduce
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from nextpick.data.histories import Histories
from nextpick.data.ragged import pair_keys, spans
from nextpick.training.batches import Batch
from nextpick.training.neighbours import Neighbours
from nextpick.training.network import Network

LOG2_E = math.log2(math.e)
LEFT_OUT = -1e4  # added to a score; finite, so that a sum with nothing in it is still a number
MOST_TARGETS = 4  # for each position; a longer horizon is sampled
RIVAL_PAIRS = 3_000_000  # counted to find the rivals
SEEN_REACH = 2000  # how far back `skip_seen` looks


class LogSumExp(torch.autograd.Function):
    """log(sum(mask * exp(vectors @ rows.T + bias))) for each vector, with one buffer of scores in all.

    vectors: [groups, positions, width]. rows: [items, width] for all groups, or [groups, items, width].
    bias: [groups, items]. mask: [groups, positions, items].
    """

    @staticmethod
    def forward(ctx: Any, vectors: Tensor, rows: Tensor, bias: Tensor, mask: Tensor | None) -> Tensor:
        terms = ((vectors * LOG2_E) @ rows.mT).add_(bias[:, None] * LOG2_E)  # exp2 is twice as fast as exp
        peak = terms.amax(2, keepdim=True)
        terms.sub_(peak).clamp_(min=-60).exp2_()  # the floor keeps slow denormal numbers out of the products
        if mask is not None:
            terms.mul_(mask)
        total = terms.sum(2, keepdim=True).float() + 1e-12
        ctx.save_for_backward(vectors.to(terms.dtype), rows.to(terms.dtype), terms, total)
        return (total.log() + peak.float() / LOG2_E).flatten()

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, Tensor, Tensor | None, None]:
        vectors, rows, terms, total = ctx.saved_tensors
        scale = (grads[0].view_as(total) / total).to(terms.dtype)
        scaled = vectors * scale
        to_rows = terms.mT @ scaled if rows.ndim == 3 else (scaled.flatten(0, 1).T @ terms.flatten(0, 1)).T
        to_bias = (scale.mT @ terms)[:, 0] if ctx.needs_input_grad[2] else None
        return (terms @ rows) * scale, to_rows, to_bias, None


class Softmax:
    """Each target against an unbiased estimate of the softmax's sum over the catalogue.

    A step shares one sample of negatives, drawn by the root of their popularity and weighted back. A few likely
    items make most of the sum, and most of a sample's noise. So with `rivals`, each row of a batch counts its own
    items and that many neighbours of each exactly, and the sample stands for the rest.

    `skip_seen` leaves what a history already holds out of the sum, which frees the network from ranking it low.
    """

    def __init__(
        self,
        network: Network,
        histories: Histories,
        rng: np.random.Generator,
        skip_seen: bool = False,
        rivals: int = 0,
    ) -> None:
        self.network, self.rng, self.skip_seen = network, rng, skip_seen
        n_items, self._horizon = network.shape.items, network.config.horizon
        self._count = min(network.config.negatives, n_items)
        self._order = rng.permutation(n_items)
        counts = np.bincount(histories.items, minlength=n_items)
        self._chances = inclusion_chances(np.sqrt(counts[self._order] + 1), self._count)
        self._edges = self._chances.cumsum()
        self._column_of = np.full(n_items, -1)
        self._rivals = None
        if rivals and self._count < n_items:
            self._rivals = Neighbours.counted(histories, n_items, rivals, RIVAL_PAIRS, reach=3).as_table(rivals)

    def __call__(self, vectors: Tensor, batch: Batch) -> Tensor:
        shared, offsets = self._draw()
        own = self._own_negatives(batch)  # [groups, items]
        offsets, own_offsets = offsets[None].repeat(len(own), 0), np.zeros(own.shape, dtype=np.float32)
        own_offsets[:, 1:][own[:, 1:] == own[:, :-1]] = LEFT_OUT  # each item counts once in its group,
        columns = self._columns(shared, own)
        offsets[(columns >= 0).nonzero()[0], columns[columns >= 0]] = LEFT_OUT  # and there the sample skips it
        masks = self._unseen(batch, shared, own) if self.skip_seen else (None, None)
        targets, weights = self._targets(batch)

        (wanted, wanted_bias), *negatives = self._looked_up(batch, targets, shared, own)
        grouped = vectors.view(len(own), -1, vectors.shape[1])
        sums = [
            LogSumExp.apply(grouped, rows, batch.tensor(offset) + bias, mask)
            for (rows, bias), offset, mask in zip(negatives, (offsets, own_offsets), masks, strict=True)
            if offset.size
        ]
        scores = (wanted * vectors[:, None]).sum(2) + wanted_bias
        losses = F.softplus(reduce(torch.logaddexp, sums)[:, None] - scores)
        return (losses * batch.tensor(weights)).sum() / len(batch)

    def _draw(self) -> tuple[np.ndarray, np.ndarray]:
        """Evenly spaced points along the chances draw each item at most once, with exactly its chance."""
        drawn = self._edges.searchsorted(np.arange(self._count) + self.rng.random()).clip(max=len(self._edges) - 1)
        return self._order[drawn], -np.log(self._chances[drawn], dtype=np.float32)

    def _own_negatives(self, batch: Batch) -> np.ndarray:
        if self._rivals is None:
            return np.empty((1, 0), dtype=np.int32)
        read = batch.histories.items[batch.prefixes.ends - 1]
        return np.sort(self._rivals[read].reshape(len(batch) // self.network.layout.width, -1))

    def _columns(self, shared: np.ndarray, items: np.ndarray) -> np.ndarray:
        """Where in the sample each item stands, or -1."""
        self._column_of[shared] = np.arange(len(shared))
        columns = self._column_of[items]
        self._column_of[shared] = -1
        return columns

    def _looked_up(self, batch: Batch, *groups: np.ndarray) -> list[tuple[Tensor, Tensor | float]]:
        """The rows and biases of each group of items, from one look-up, so that there is one sparse gradient."""
        items, sizes = batch.tensor(np.concatenate(groups, axis=None, dtype=np.int64)), [g.size for g in groups]
        rows, bias = self.network.rows(items).split(sizes), self.network.bias(items)
        biases = [None] * len(groups) if bias is None else bias.split(sizes)
        return [
            (row.view(*group.shape, row.shape[1]), 0.0 if bias is None else bias.view(group.shape))
            for group, row, bias in zip(groups, rows, biases, strict=True)
        ]

    def _targets(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        """Items, and weights that sum to 1 for each position: [positions, targets]."""
        events = batch.prefixes.ends[:, None]
        left = np.minimum(batch.histories.ends[batch.prefixes.rows][:, None] - events, self._horizon)
        if self._horizon <= MOST_TARGETS:
            distances = np.arange(self._horizon)
            weights = distances < left
        else:
            points = (np.arange(MOST_TARGETS) + self.rng.random((len(batch), 1))) / MOST_TARGETS
            distances, weights = (points * left).astype(np.int64), np.ones(points.shape)
        items = batch.histories.items[events + np.minimum(distances, left - 1)]
        return items, (weights / weights.sum(1, keepdims=True)).astype(np.float32)

    def _unseen(self, batch: Batch, shared: np.ndarray, own: np.ndarray) -> tuple[Tensor | None, ...]:
        """For each kind of negative, 1 where a position's history does not hold it yet, else 0."""
        closing = np.append(batch.places[1:] == 0, True).nonzero()[0]
        last = batch.prefixes[closing]
        pieces, events = last.last(SEEN_REACH)
        items = batch.histories.items[events]
        found = [self._columns(shared, items)]
        if own.size:
            keys = pair_keys(np.arange(len(own))[:, None], own).ravel()
            sought = pair_keys((closing // self.network.layout.width)[pieces], items)
            slots = keys.searchsorted(sought).clip(max=len(keys) - 1)
            found.append(np.where(keys[slots] == sought, len(shared) + slots % own.shape[1], -1))
        # Moments count back from the end of the piece, so that they stay small enough to be exact as floats.
        moments = (events + 1 - last.ends[pieces]).astype(np.float32)
        seen_at = np.ones((len(last), len(shared) + own.shape[1]), dtype=np.float32)
        for columns in found:
            np.minimum.at(seen_at, (pieces[columns >= 0], columns[columns >= 0]), moments[columns >= 0])
        now = (batch.prefixes.ends - last.ends[batch.pieces]).astype(np.float32)
        mask = batch.tensor(seen_at).index_select(0, batch.tensor(batch.pieces)).gt_(batch.tensor(now)[:, None])
        return mask.view(len(own), -1, mask.shape[1]).split([len(shared), own.shape[1]], 2)


class SoftmaxOverOthers(Softmax):
    """Each target against the items that its history never holds, as in the pairwise losses.

    With a vector for each user, what they will come to later is a poor negative.
    """

    def __init__(self, network: Network, histories: Histories, rng: np.random.Generator) -> None:
        super().__init__(network, histories, rng, skip_seen=True)

    def _unseen(self, batch: Batch, shared: np.ndarray, own: np.ndarray) -> tuple[Tensor | None, ...]:
        rows, slots = np.unique(batch.prefixes.rows, return_inverse=True)
        starts, ends = batch.histories.starts[rows], batch.histories.ends[rows]
        owners, events = spans(np.maximum(starts, ends - SEEN_REACH), ends)
        columns = self._columns(shared, batch.histories.items[events])
        others = np.ones((len(rows), len(shared)), dtype=np.float32)
        others[owners[columns >= 0], columns[columns >= 0]] = 0
        return batch.tensor(others).index_select(0, batch.tensor(slots))[None], None


def inclusion_chances(weights: np.ndarray, count: int) -> np.ndarray:
    """Chances in proportion to the weights, but at most 1, that sum to `count`.

    >>> inclusion_chances(np.array([8.0, 1.0, 3.0]), 2).tolist()
    [1.0, 0.25, 0.75]
    """
    falling = np.sort(weights)[::-1]
    scales = (count - np.arange(count)) / falling[::-1].cumsum()[::-1][:count]  # if that many items are certain
    return np.minimum(1, weights * scales[np.argmax(falling[:count] * scales <= 1)])
