"""The default: a transformer, transition counts and a repeat signal, weighed on validation data."""

from __future__ import annotations

import time
from dataclasses import replace
from typing import Any, Self

import numpy as np
import torch

from nextpick.data.histories import Histories, Prefixes
from nextpick.data.ragged import ItemLists, chunks, pair_keys, union
from nextpick.data.shape import Shape
from nextpick.data.splits import Questions
from nextpick.models.blocks.judge import Contest, Judge
from nextpick.models.blocks.signals import N_CONTEXT, N_COUNT, N_ITEM, N_REPEAT, PLAIN_EVIDENCE, Candidates, Signals
from nextpick.models.neural import Neural
from nextpick.models.sasrec import SASRec, SASRecConfig
from nextpick.models.scorer import Scorer, State, nested, part
from nextpick.ranking import Queries, Ranker
from nextpick.training.neighbours import COUNTED_PAIRS
from nextpick.training.run import Run
from nextpick.training.validation import Validation

FAVOURITES, POPULAR = 60, 20  # the network's best items, and the strangers', join the candidates while the judge learns
FEWEST_CONTESTS = 10
WEIGHING_CHECKS = 4  # under a time limit, the network leaves the time of so many checks for the judge
PAIRS_PER_SECOND, FEWEST_PAIRS = 50_000, 1_000_000  # counted, for each second of a time limit
PREFIXES_AT_ONCE = 256


class BlendConfig(SASRecConfig):
    @classmethod
    def suited(cls, shape: Shape, given: Self) -> dict[str, Any]:
        """The repeat signal scores what a history holds, so the network can spend itself on the rest."""
        return {**super().suited(shape, given), "skip_seen": shape.items > given.negatives}


class Blend(Scorer):
    """A transformer, counts of what follows what, and a repeat signal, with learned weights. The default."""

    Config = BlendConfig
    reads_times = True

    def __init__(self, config: BlendConfig, shape: Shape) -> None:
        super().__init__(config, shape)
        self.neural = Neural(SASRec(config, shape))
        self.judge = Judge(N_CONTEXT, 1 + N_ITEM, N_COUNT + N_REPEAT + 2 + N_ITEM + N_CONTEXT)
        self._pairs = 0  # how many to count: decided once, so that the judge meets the counts that it learned from

    def fit(self, histories: Histories, validation: Validation, run: Run) -> None:
        began = time.monotonic()
        self._count(histories, run)
        run.reserve(time.monotonic() - began)  # `extend` counts again
        self.neural.fit(histories, validation, run, checks_after=WEIGHING_CHECKS)
        self.weigh(validation, run)

    def weigh(self, validation: Validation, run: Run) -> None:
        """Fit the judge on the validation slice, which neither the network nor the counts have seen."""
        run.progress("Weighing the parts", 0, "")
        questions = validation.sample(effort=8)
        questions = questions[np.random.default_rng(run.seed).permutation(len(questions))]
        ranker, size = validation.ranker(self.neural), min(128, max(1, len(questions) // 40))
        reserve, contests = run.time_left * 0.65, []  # learning from them takes about as long again
        for some in chunks(len(questions), size):
            contests.append(self._contest(questions[some], validation, ranker))
            if (run.time_left < reserve or not run.time_left) and len(contests) >= FEWEST_CONTESTS:
                break
        self.judge.fit(contests, PLAIN_EVIDENCE, late=lambda: len(contests) > FEWEST_CONTESTS and not run.time_left)

    def _count(self, histories: Histories, run: Run) -> None:
        run.progress("Counting transitions", 0, "")
        self._pairs = self._pairs or int(np.clip(run.time_left * PAIRS_PER_SECOND, FEWEST_PAIRS, COUNTED_PAIRS))
        vars(self).pop("signals", None)  # so that two sets of counts never share the memory
        self.signals = Signals.counted(histories, self.shape.items, self._pairs)

    def extend(self, histories: Histories, fresh: np.ndarray, run: Run) -> None:
        self._count(histories, run)
        self.neural.extend(histories, fresh, run)

    @torch.inference_mode()
    def encode(self, prefixes: Prefixes) -> Queries:
        return Queries.joined(
            [self._encode(prefixes[some]) for some in chunks(max(1, len(prefixes)), PREFIXES_AT_ONCE)]
        )

    def _encode(self, prefixes: Prefixes) -> Queries:
        queries, context = self.neural.encode(prefixes), self._context(prefixes)
        found = self.signals.candidates(prefixes, self.shape.repeats)
        evidence = self._evidence(found, self._dense(queries, found.rows, found.items), context)
        sparse = self.judge.sparse(torch.from_numpy(evidence)).numpy()
        weights = self.judge.weights(torch.from_numpy(context)).numpy()
        vectors = np.concatenate([queries.vectors * weights[:, :1], weights], 1)
        return Queries(vectors, queries.blank, ItemLists.from_rows(len(prefixes), found.rows, found.items, sparse))

    def _context(self, prefixes: Prefixes) -> np.ndarray:
        context = self.signals.context(prefixes)
        context[:, 0] -= np.log1p(self.shape.mean_length)
        return context

    def _dense(self, queries: Queries, rows: np.ndarray, items: np.ndarray) -> np.ndarray:
        """The network's score of each (query, item), then the item's features."""
        scores = np.einsum("nd,nd->n", self.neural.rows(items), queries.vectors.take(rows, 0))
        return np.column_stack([scores, self.signals.of_items.take(items, 0)])

    def _evidence(self, found: Candidates, dense: np.ndarray, context: np.ndarray) -> np.ndarray:
        best = np.full(len(context), -np.inf, dtype=np.float32)
        np.maximum.at(best, found.rows, dense[:, 0])
        behind = (best[found.rows] - dense[:, 0])[:, None]
        of_network = [behind / 2 - 1, dense[:, :1] / 4 - 1]  # brought to about the size of the other features
        return np.concatenate([found.features, *of_network, dense[:, 1:], context[found.rows]], 1)

    def _contest(self, questions: Questions, validation: Validation, ranker: Ranker) -> Contest:
        prefixes, seen = questions.prefixes, validation.excluded(questions)
        queries, context = self.neural.encode(prefixes), self._context(prefixes)
        found = self.signals.candidates(prefixes, self.shape.repeats)
        evidence = self._evidence(found, self._dense(queries, found.rows, found.items), context)
        favourites = ranker.top(queries, FAVOURITES, seen, validation.known)
        found_keys = pair_keys(found.rows, found.items)
        unseen = ~np.isin(found_keys, [] if seen is None else pair_keys(seen.rows, seen.items))
        popular = ranker.top(replace(queries, blank=np.ones(len(queries), bool)), POPULAR, seen, validation.known)
        keys = union(found_keys[unseen], *(pair_keys(top.rows, top.items) for top in (favourites, popular)))
        rows, items = keys >> 32, keys & 0xFFFFFFFF
        wanted = np.isin(keys, pair_keys(questions.targets.rows, questions.targets.items)) & ~queries.blank[rows]
        shares = (wanted / questions.targets.lengths[rows]).astype(np.float32)
        parts = context, rows, self._dense(queries, rows, items), keys.searchsorted(found_keys[unseen])
        return Contest(*map(torch.from_numpy, (*parts, evidence[unseen], shares)))

    def rows(self, items: np.ndarray) -> np.ndarray:
        """The network's rows, its bias (which is zero), and the items' features: one column for each weight."""
        no_bias = np.zeros(len(items), dtype=np.float32)
        return np.column_stack([self.neural.rows(items), no_bias, self.signals.of_items.take(items, 0)])

    def likeness(self, items: np.ndarray) -> np.ndarray:
        return self.neural.rows(items)

    def state(self) -> State:
        judge = {name: value.numpy() for name, value in self.judge.state_dict().items()}
        return nested("neural", self.neural.state()) | nested("signals", self.signals.state) | nested("judge", judge)

    def restore(self, state: State) -> None:
        self.neural.restore(part("neural", state))
        self.judge.load_state_dict({name: torch.from_numpy(value) for name, value in part("judge", state).items()})
        self.signals = Signals(part("signals", state))
