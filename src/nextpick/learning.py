"""From histories to a trained scorer: hold a slice out, learn, measure, then learn the slice too."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import torch

from nextpick import metrics, models
from nextpick.data.histories import Histories, Prefixes
from nextpick.data.shape import Shape
from nextpick.data.splits import Questions, Split, validation_slice
from nextpick.data.vocabulary import Vocabulary
from nextpick.models.popular import Popular
from nextpick.models.scorer import Scorer
from nextpick.ranking import Queries
from nextpick.training.run import Run
from nextpick.training.validation import Encoder, Validation

QUALITY_KS = (10, 20)


@dataclass(frozen=True)
class Learned:
    scorer: Scorer
    quality: dict[str, dict[str, float]]  # on the validation slice: the model, and what it is compared with
    questions: int


class VectorsAlone:
    """A scorer without its sparse part."""

    def __init__(self, scorer: Scorer) -> None:
        self.scorer, self.rows, self.bias = scorer, scorer.rows, scorer.bias

    def encode(self, prefixes: Prefixes) -> Queries:
        return replace(self.scorer.encode(prefixes), sparse=None)


def learn(
    histories: Histories,
    items: Vocabulary,
    model: str,
    settings: Mapping[str, Any],
    run: Run,
    hold_out: Callable[[Histories], Split] | None = None,
) -> Learned:
    shape = Shape.of(histories, len(items))
    run.allow_for_saving(shape.events, shape.items)
    with seeded(run):
        scorer = models.build(model, settings, shape)
        split = hold_out(histories) if hold_out else validation_slice(histories, scorer.config.horizon)
        older = histories.where(split.training)
        validation = Validation.of(split, older, items, not shape.repeats, run.device)
        scorer.fit(older, validation, run)
        asked = validation.sample(effort=2)
        quality = {
            name: metrics.means(validation.ranks(who, about), about.targets, QUALITY_KS)
            for name, who, about in _trials(model, scorer, asked, older)
        }
        del older, validation  # their arrays need not outlive this stage on a large log
        run.reserved = 0
        scorer.extend(histories, ~split.training, run)
    return Learned(scorer, quality, len(asked))


def _trials(model: str, scorer: Scorer, asked: Questions, older: Histories) -> Iterator[tuple[str, Encoder, Questions]]:
    """The rows of the table of quality."""
    if not len(asked):
        return
    yield model, scorer, asked
    if scorer.shape.timed and scorer.reads_times:
        yield f"{model}, asked without times", scorer, asked.without_times()
    if scorer.width and scorer.encode(asked.prefixes[:1]).sparse is not None:
        yield f"{model}, vectors alone", VectorsAlone(scorer), asked  # what `export` can offer
    baseline = Popular(Popular.Config.parse({}), scorer.shape)
    baseline.count(older)
    yield "popular", baseline, asked


@contextmanager
def seeded(run: Run) -> Iterator[None]:
    """Seed PyTorch, and give the caller's random state back afterwards."""
    with torch.random.fork_rng(devices=[torch.cuda.current_device()] if run.device == "cuda" else []):
        torch.manual_seed(run.seed)
        yield
