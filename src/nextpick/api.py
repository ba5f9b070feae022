"""Getting a recommender: by training one, or by loading one."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from nextpick import models
from nextpick.data.durations import parse_duration
from nextpick.data.histories import SECOND, Histories
from nextpick.data.log import Log
from nextpick.data.reading import read_events
from nextpick.data.sessions import SessionRule
from nextpick.data.splits import Split
from nextpick.errors import InputError
from nextpick.folder import Card, read_model, refuse_code
from nextpick.learning import learn, seeded
from nextpick.recommender import Recommender
from nextpick.training import workers
from nextpick.training.hardware import choose_device
from nextpick.training.run import Progress, Run

DEFAULT_SESSIONS = SessionRule(gap=30 * 60 * SECOND)


def train(
    log: Any,
    model: str = models.DEFAULT,
    *,
    items: Any = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    time_limit: str | float | None = None,
    device: str = "auto",
    progress: Progress | None = None,
    **reading: Any,
) -> Recommender:
    """Train on every event of a log: a path, a glob, a recipe, or a pandas or Polars frame.

    `time_limit` is in seconds, or text such as "10m". `reading` takes the options of `read_events`.
    Ctrl-C ends training early, and gives the best model so far.
    """
    run = start_run(seed, time_limit, device, progress)
    workers.join(run.device)
    models.find(model).Config.parse(settings or {})  # a mistake here should not wait for a large log
    return train_on(read_events(log, items=items, **reading), model, settings or {}, run)


def start_run(
    seed: int = 0, time_limit: str | float | None = None, device: str = "auto", progress: Progress | None = None
) -> Run:
    """Check the options of a run, and start its clock."""
    seconds = parse_duration(time_limit) if isinstance(time_limit, str) else time_limit
    if seconds is not None and not seconds > 0:
        raise InputError(f"The time limit must be above 0, not {time_limit}.")
    if not 0 <= seed < 2**63:
        raise InputError(f"The seed is a whole number from 0, not {seed}.")
    run = Run(seed, choose_device(device), time.monotonic() + (seconds or math.inf))
    return replace(run, progress=progress) if progress else run


def train_on(
    log: Log, model: str, settings: Mapping[str, Any], run: Run, hold_out: Callable[[Histories], Split] | None = None
) -> Recommender:
    """`train`, for a log that has been read. `hold_out` cuts the validation slice in another way than the usual."""
    began = time.monotonic()
    log.check_learnable()
    log = with_default_sessions(log, model)
    with run.interruptible():
        learned = learn(log.histories, log.items, model, settings, run, hold_out)
    scorer = learned.scorer
    card = Card(
        model=model,
        settings=scorer.config.model_dump(mode="json"),
        shape=scorer.shape,
        seen="keep" if scorer.shape.repeats and not log.seen_types else "drop",
        seed=run.seed,
        quality=learned.quality,
        questions=learned.questions,
        curve=run.curve,
        seconds=time.monotonic() - began,
        targets_per_second=run.targets / run.seconds if run.seconds else None,
        interrupted=run.interrupted,
    )
    return Recommender(scorer, log, card, run.device)


def with_default_sessions(log: Log, model: str) -> Log:
    """A model that reads sessions gets some, where the log has users and times but none."""
    histories = log.histories
    lacks = len(log.users) and histories.times is not None and histories.sessions is None
    if not (lacks and getattr(models.find(model), "needs_sessions", False)):
        return log
    remark = f"Sessions, which {model} needs: {DEFAULT_SESSIONS}. --session-gap sets another."
    return replace(log.with_sessions(DEFAULT_SESSIONS), report=log.report.remarking(remark))


def load(folder: str | os.PathLike[str]) -> Recommender:
    """Open a saved model, on the CPU."""
    return load_version(folder)[1]


def load_version(folder: str | os.PathLike[str]) -> tuple[str, Recommender]:
    """The same, after the name of the version that was opened."""
    version, card, state, log = read_model(folder)
    if card.model not in models.MODELS:
        refuse_code(folder)
    with seeded(Run()):
        scorer = models.build(card.model, card.settings, card.shape)
    try:
        scorer.restore(state)
    except (KeyError, RuntimeError) as error:
        raise InputError(f"The model in {folder} is damaged: its weights do not fit its settings.") from error
    return version, Recommender(scorer, log, card)
