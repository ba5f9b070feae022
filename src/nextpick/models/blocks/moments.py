"""What a network is told about time. It is always about the event being read, never the one being predicted."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nextpick.data.histories import NO_TIME, SECOND
from nextpick.data.shape import Shape
from nextpick.training.sequences import Sequences

GAPS = 32  # buckets, each twice as long as the one before
HIDDEN_SHARE = 0.1  # of pieces in training, since queries often come without times
GAIN = 4  # keeps pace with item embeddings, which are scaled up


class Moments(nn.Module):
    """Adds embeddings of the pause before each event, of its era in the log, and of whether a visit ends with it."""

    def __init__(self, shape: Shape, width: int) -> None:
        super().__init__()
        self.shape, self._eras = shape, np.array(shape.eras, dtype=np.int64)
        self.gap = nn.Parameter(torch.zeros(GAPS, width))  # row 0 of each stands for "unknown"
        self.era = nn.Parameter(torch.zeros(len(shape.eras) + 2, width))
        self.visit = nn.Parameter(torch.zeros(width))

    def forward(self, x: Tensor, batch: Sequences) -> Tensor:
        if self.shape.timed:
            gaps, eras = map(batch.tensor, self._buckets(batch))
            x = x.add(F.embedding(gaps, self.gap) + F.embedding(eras, self.era), alpha=GAIN)
        if self.shape.return_visits:
            x = x.add(batch.new_visit[:, None] * self.visit, alpha=GAIN)
        return x

    def _buckets(self, batch: Sequences) -> np.ndarray:
        times = batch.histories.times
        if times is None:
            return np.zeros((2, len(batch)), dtype=np.int64)
        now, before = times[batch.events], times[batch.events - 1]
        known = now != NO_TIME
        if self.training:
            known &= (torch.rand(len(batch)) >= HIDDEN_SHARE).numpy()[batch.pieces]
        paused = known & (before != NO_TIME) & (batch.prefixes.lengths > 1)
        seconds = np.maximum((now - before) * paused, 0) / SECOND
        gaps = np.minimum(1 + np.ceil(np.log2(1 + seconds)).astype(np.int64), GAPS - 1)
        return np.array([gaps * paused, (1 + self._eras.searchsorted(now)) * known])
