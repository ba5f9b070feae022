"""A network as a scorer."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import numpy as np
import torch

from nextpick.data.histories import Histories, Prefixes
from nextpick.data.ragged import chunks
from nextpick.models.scorer import Scorer, State
from nextpick.ranking import Queries
from nextpick.training.batches import Syllabus
from nextpick.training.loop import Plan, fit
from nextpick.training.network import Network, Table
from nextpick.training.run import Run
from nextpick.training.validation import Validation

ROWS_AT_ONCE = 4096  # so that no temporary is as large as the table
FRESH_EPOCHS = 2  # over the fresh events, mixed with older ones,
FRESH_SHARE = 0.1  # but for no more than this share of the first training


class Neural(Scorer):
    def __init__(self, network: Network) -> None:
        super().__init__(network.config, network.shape)
        self.network, self.device = network.eval(), "cpu"
        self.epochs, self.reads_times = float(self.config.epochs), network.reads_times

    def fit(self, histories: Histories, validation: Validation, run: Run, time_share: float = 0.8) -> None:
        def check() -> float:
            self.network.eval()
            quality = validation.quality(self)
            self.network.train()
            return quality

        rate = self.config.learning_rate
        plan = Plan("Training", self.config.epochs, run.time_left * time_share, rate, rate / 50)
        self.epochs = self._train(Syllabus(histories.trainable(), self.network.layout), plan, run, check)

    def extend(self, histories: Histories, fresh: np.ndarray, run: Run) -> None:
        fresh = fresh if histories.thinned is None else fresh[~histories.thinned]
        syllabus = Syllabus(histories.trainable(), self.network.layout, fresh)
        epochs = min(FRESH_EPOCHS, FRESH_SHARE * max(1, self.epochs) * histories.n_events / max(1, syllabus.size))
        plan = Plan("Learning the newest events", epochs, run.time_left * 0.7, self.config.learning_rate / 5)
        self._train(syllabus, plan, run)

    def _train(self, syllabus: Syllabus, plan: Plan, run: Run, check: Callable[[], float] | None = None) -> float:
        self.device = run.device
        self.network.to(run.device).train()
        try:
            return fit(self.network, syllabus, plan, run, check)
        finally:
            self.network.eval()

    @torch.inference_mode()
    def encode(self, prefixes: Prefixes) -> Queries:
        blank = self.network.layout.blank(prefixes)
        readable = (~blank).nonzero()[0]
        vectors = np.zeros((len(prefixes), self._width), dtype=np.float32)
        if len(readable):
            for some, batch in self.network.layout.queries(prefixes[readable], self.device):
                vectors[readable[some]] = self.network(batch).cpu().numpy()
        return Queries(vectors, blank)

    @cached_property
    def _width(self) -> int:
        return self.network.rows(torch.arange(1, device=self.device)).shape[1]

    @torch.inference_mode()
    def table(self) -> np.ndarray:
        table, items = torch.empty(self.shape.items, self._width), torch.arange(self.shape.items, device=self.device)
        for part in chunks(len(items), ROWS_AT_ONCE):
            table[part] = self.network.rows(items[part])
        return table.numpy()

    @torch.inference_mode()
    def bias(self) -> np.ndarray:
        bias = self.network.bias(torch.arange(self.shape.items, device=self.device))
        return super().bias() if bias is None else bias.cpu().numpy()

    def state(self) -> State:
        weights = {name: value.cpu().numpy() for name, value in self.network.state_dict().items()}
        return {**weights, "epochs": np.array([self.epochs])}

    def restore(self, state: State) -> None:
        weights = {name: torch.from_numpy(value) for name, value in state.items() if name != "epochs"}
        for name, table in self.network.named_modules():
            if isinstance(table, Table) and len(old := weights[f"{name}.weight"]) < len(table.weight):
                weights[f"{name}.weight"] = torch.cat([old, table.weight.detach()[len(old) :]])
        self.network.load_state_dict(weights)
        self.epochs = float(state["epochs"][0])
