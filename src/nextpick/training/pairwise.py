"""Losses that set each position's targets against a few negatives of its own."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from nextpick.data.histories import Histories
from nextpick.data.ragged import pair_keys
from nextpick.training.batches import Batch
from nextpick.training.network import Network

REDRAWS = 8  # a limit, because a history may hold the whole catalogue


class Pairwise(ABC):
    """Negatives are drawn evenly from the items that a history never holds.

    Where people return to items, a seen item is a fair rival, so there only the targets are avoided.
    """

    def __init__(self, network: Network, histories: Histories, rng: np.random.Generator) -> None:
        self.network, self.rng = network, rng
        self._seen = None if network.shape.repeats else np.sort(pair_keys(histories.rows, histories.items))

    def __call__(self, vectors: Tensor, batch: Batch) -> Tensor:
        targets, weights = self.targets(batch)
        items = batch.tensor(np.concatenate([targets, self.negatives(batch, targets)], axis=1))
        scores = (self.network.rows(items) * vectors[:, None]).sum(2)
        if (bias := self.network.bias(items)) is not None:
            scores = scores + bias
        horizon = targets.shape[1]
        return (self.terms(scores[:, :horizon], scores[:, horizon:]) * batch.tensor(weights)).sum() / len(batch)

    @abstractmethod
    def terms(self, positive: Tensor, negative: Tensor) -> Tensor:
        """The loss of each target, from the scores [positions, horizon] and [positions, negatives]."""

    def targets(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        """The next items, and weights that sum to 1 over those that exist: [positions, horizon]."""
        events = batch.prefixes.ends[:, None] + np.arange(self.network.config.horizon)
        last = batch.histories.ends[batch.prefixes.rows][:, None] - 1
        exists = (events <= last).astype(np.float32)
        return batch.histories.items[np.minimum(events, last)], exists / exists.sum(1, keepdims=True)

    def negatives(self, batch: Batch, targets: np.ndarray) -> np.ndarray:
        count = self.network.config.negatives
        drawn = np.empty(len(batch) * count, dtype=np.int64)
        # In order of history, so that neighbouring searches touch the same memory.
        pending = (batch.prefixes.rows.argsort()[:, None] * count + np.arange(count)).ravel()
        for _ in range(REDRAWS):
            items = drawn[pending] = self.rng.integers(self.network.shape.items, size=len(pending))
            if self._seen is None:
                pending = pending[(targets[pending // count] == items[:, None]).any(1)]
            else:
                keys = pair_keys(batch.prefixes.rows[pending // count], items)
                pending = pending[self._seen.take(self._seen.searchsorted(keys), mode="clip") == keys]
        return drawn.reshape(len(batch), count)


class Ranking(Pairwise):
    """BPR's loss: -log sigmoid(positive - negative)."""

    def terms(self, positive: Tensor, negative: Tensor) -> Tensor:
        return F.softplus(negative[:, None] - positive[..., None]).mean(2)


class Binary(Pairwise):
    """-alpha * log sigmoid(positive) - (1 - alpha) * log(1 - sigmoid(negative)), with the negatives averaged."""

    def __init__(self, network: Network, histories: Histories, rng: np.random.Generator, alpha: float = 0.5) -> None:
        super().__init__(network, histories, rng)
        self.alpha = alpha

    def terms(self, positive: Tensor, negative: Tensor) -> Tensor:
        return torch.lerp(F.softplus(negative).mean(1, keepdim=True), F.softplus(-positive), self.alpha)
