"""Bootstrap intervals. Whole histories are drawn, because one owner's questions are not independent."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from nextpick.evaluation.results import Scores

RESAMPLES = 1000
MOST_UNITS = 4096  # more owners than this are dealt into groups at random, and the groups are drawn


@dataclass(frozen=True, eq=False)
class Estimate:
    """Means, and what they came to in each resample. Two estimates from one `Bootstrap` subtract to a paired one."""

    names: list[str]
    means: np.ndarray  # [metrics]
    resampled: np.ndarray | None  # [resamples, metrics]; a single owner gives no interval

    def __sub__(self, other: Estimate) -> Estimate:
        if self.resampled is None or other.resampled is None:
            return Estimate(self.names, self.means - other.means, None)
        # Rounded, so that the last bit of a sum never passes for a difference.
        return Estimate(self.names, self.means - other.means, (self.resampled - other.resampled).round(12) + 0.0)

    def scores(self) -> Scores:
        bounds = [] if self.resampled is None else np.quantile(self.resampled, [0.025, 0.975], axis=0).T.tolist()
        return Scores(
            metrics=dict(zip(self.names, self.means.tolist(), strict=True)),
            intervals=dict(zip(self.names, bounds, strict=False)),
        )


class Bootstrap:
    def __init__(self, owners: np.ndarray) -> None:
        """`owners` has the history of each question."""
        rng = np.random.default_rng(0)
        distinct, numbers = np.unique(owners, return_inverse=True)
        self.owners, size = len(distinct), min(len(distinct), MOST_UNITS)
        self._units = rng.permutation(len(distinct))[numbers] % size
        self._draws = np.empty((RESAMPLES, size), dtype=np.uint8)  # how often each unit is drawn
        for draws in self._draws:
            draws[:] = np.bincount(rng.integers(size, size=size), minlength=size)

    def estimate(self, values: Mapping[str, np.ndarray]) -> Estimate:
        """From each metric's value for each question."""
        sums = np.stack([np.bincount(self._units, column) for column in (None, *values.values())], axis=1)
        drawn = self._draws.astype(np.float64) @ sums
        resampled = drawn[:, 1:] / drawn[:, :1] if self.owners > 1 else None
        return Estimate(list(values), sums[:, 1:].sum(0) / len(self._units), resampled)
