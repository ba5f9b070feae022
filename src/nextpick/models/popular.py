"""The same list for everyone."""

import numpy as np

from nextpick.data.histories import Histories, Prefixes
from nextpick.models.scorer import Scorer, State
from nextpick.ranking import Queries
from nextpick.training.run import Run
from nextpick.training.validation import Validation


class Popular(Scorer):
    """Items by their number of events. The baseline that every other model must beat."""

    def fit(self, histories: Histories, validation: Validation, run: Run) -> None:
        self.count(histories)

    def extend(self, histories: Histories, fresh: np.ndarray, run: Run) -> None:
        self.count(histories)

    def count(self, histories: Histories) -> None:
        self.counts = np.bincount(histories.items, minlength=self.shape.items).astype(np.float32)

    def encode(self, prefixes: Prefixes) -> Queries:
        return Queries(np.zeros((len(prefixes), 0), dtype=np.float32), prefixes.lengths == 0)

    def bias(self) -> np.ndarray:
        return self.counts

    def state(self) -> State:
        return {"counts": self.counts}

    def restore(self, state: State) -> None:
        self.counts = state["counts"]
