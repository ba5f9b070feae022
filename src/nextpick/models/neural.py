"""A network as a scorer."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np
import torch

from nextpick.data.histories import Histories, Prefixes
from nextpick.models.scorer import Scorer, State
from nextpick.ranking import Queries
from nextpick.training.batches import Syllabus
from nextpick.training.hardware import to_device
from nextpick.training.loop import Plan, fit
from nextpick.training.network import Network, Table
from nextpick.training.run import Run
from nextpick.training.validation import Validation

TRAINING_SHARE = 0.85  # of the time that is left; the rest is for the fresh events
MEASURING_CHECKS = 10  # the last check and the table of quality take about as long as so many checks
FRESH_EPOCHS = 2  # over the fresh events, mixed with older ones,
FRESH_SHARE = 0.1  # but for no more than this share of the first training


class Neural(Scorer):
    def __init__(self, network: Network) -> None:
        super().__init__(network.config, network.shape)
        self.network, self.device = network.eval(), "cpu"
        self.epochs, self.reads_times = float(self.config.epochs), network.reads_times

    def fit(self, histories: Histories, validation: Validation, run: Run, checks_after: int = 0) -> None:
        """Under a time limit, it leaves the caller the time of `checks_after` checks."""

        def check() -> float:
            self.network.eval()
            quality = validation.quality(self)
            self.network.train()
            return quality

        self._move_to(run.device)
        seconds = run.time_left
        if seconds < math.inf:  # a check on a large catalogue takes seconds, so one is rehearsed
            validation.quality(self)
            check_seconds = seconds - run.time_left
            run.reserve(MEASURING_CHECKS * check_seconds)
            seconds = TRAINING_SHARE * max(run.time_left - checks_after * check_seconds, run.time_left * 0.7)
        rate = self.config.learning_rate
        plan = Plan("Training", self.config.epochs, seconds, rate, rate / 50)
        self.epochs = self._train(Syllabus(histories.trainable(), self.network.layout), plan, run, check)

    def extend(self, histories: Histories, fresh: np.ndarray, run: Run) -> None:
        fresh = fresh if histories.thinned is None else fresh[~histories.thinned]
        syllabus = Syllabus(histories.trainable(), self.network.layout, fresh)
        epochs = min(FRESH_EPOCHS, FRESH_SHARE * max(1, self.epochs) * histories.n_events / max(1, syllabus.size))
        plan = Plan("Learning the newest events", epochs, run.time_left * 0.7, self.config.learning_rate / 5)
        self._move_to(run.device)
        self._train(syllabus, plan, run)

    def _move_to(self, device: str) -> None:
        self.device = device
        self.network.to(device)

    def _train(self, syllabus: Syllabus, plan: Plan, run: Run, check: Callable[[], float] | None = None) -> float:
        self.network.train()
        try:
            return fit(self.network, syllabus, plan, run, check)
        finally:
            self.network.eval()

    @torch.inference_mode()
    def encode(self, prefixes: Prefixes) -> Queries:
        blank = self.network.layout.blank(prefixes)
        readable = (~blank).nonzero()[0]
        vectors = np.zeros((len(prefixes), self.width), dtype=np.float32)
        if len(readable):
            for some, batch in self.network.layout.queries(prefixes[readable], self.device):
                vectors[readable[some]] = self.network(batch).cpu().numpy()
        return Queries(vectors, blank)

    @torch.inference_mode()
    def rows(self, items: np.ndarray) -> np.ndarray:
        return self.network.rows(to_device(items.astype(np.int64, copy=False), self.device)).cpu().numpy()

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
