"""The state of a network that training goes back to, if later ones do worse."""

from __future__ import annotations

import weakref
from tempfile import SpooledTemporaryFile

import numpy as np
import torch
from torch import nn

from nextpick.data.spilling import needing_room

TOLERANCE = 0.01  # a check falls short when it misses the best by more than this share
IN_MEMORY_BYTES = 128 << 20  # larger weights wait in a temporary file


class Best:
    """The latest state that is as good as any. Within the noise of a check, more training is the better bet."""

    def __init__(self, network: nn.Module) -> None:
        self.network, self.quality, self.epoch, self.misses = network, 0.0, 0.0, 0
        self._weights = SpooledTemporaryFile(IN_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._weights.close)

    def offer(self, quality: float, epoch: float, last: bool = False) -> int:
        """Returns how many offers in a row were turned down. The `last` state needs no copy."""
        self.misses += 1
        if quality >= self.quality * (1 - TOLERANCE):
            self.quality, self.epoch, self.misses = max(quality, self.quality), epoch, 0
            if not last:
                self._keep()
        return self.misses

    def restore(self) -> float:
        """Returns the epochs that the state had."""
        if self.misses:
            self._weights.seek(0)
            for value in self.network.state_dict().values():
                value.copy_(torch.from_numpy(np.load(self._weights)))
        return self.epoch

    def _keep(self) -> None:
        with needing_room():
            self._weights.seek(0)
            for value in self.network.state_dict().values():
                np.save(self._weights, value.cpu().numpy())
