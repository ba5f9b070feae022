"""The command that trains a model and saves it."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nextpick import models
from nextpick.cli.options import ItemsOption, JsonOption, LogArgument, reading_options
from nextpick.cli.output import note, print_json, print_line, print_table, stderr
from nextpick.cli.training import (
    DeviceOption,
    SeedOption,
    SetOption,
    TimeLimitOption,
    find_own_models,
    progress_display,
    start_command,
)
from nextpick.data.options import ReadOptions
from nextpick.settings import parse_settings

if TYPE_CHECKING:
    from nextpick.data.log import Log
    from nextpick.folder import Card
    from nextpick.recommender import Recommender
    from nextpick.training.run import Run


@reading_options
def train(
    log: LogArgument,
    *,
    out: Annotated[Path, typer.Option(metavar="MODEL", help="A new folder, or a model folder to replace.")],
    model: Annotated[str, typer.Option(metavar="NAME", help=f"One of {', '.join(models.MODELS)}.")] = models.DEFAULT,
    items: ItemsOption = None,
    pairs: SetOption = None,
    seed: SeedOption = 0,
    time_limit: TimeLimitOption = None,
    device: DeviceOption = "auto",
    as_json: JsonOption = False,
    reading: ReadOptions,
) -> None:
    """Train a model on every event of a log. Ctrl-C saves the best one so far."""
    settings = parse_settings(pairs)
    run = start_command(seed, time_limit, device)
    from nextpick.data.reading import read_events
    from nextpick.folder import check_destination
    from nextpick.training import workers

    workers.join(run.device)
    follower = stderr.quiet = workers.number() > 0  # under torchrun, one process speaks for all
    check_destination(out)
    find_own_models([model])
    models.find(model).Config.parse(settings)
    trained = train_and_save(read_events(log, items=items, **reading.given()), model, settings, run, out)
    if follower:
        return
    if as_json:
        return print_json({**trained.summary(), "folder": str(out)})
    print_quality(trained.card)
    print_line(f"Saved {model} in {out}, after {trained.card.seconds:,.0f} s of training.")


def train_and_save(log: Log, model: str, settings: dict[str, Any], run: Run, out: Path) -> Recommender:
    """Train, with notes on what was read and decided."""
    from nextpick.api import train_on, with_default_sessions

    log = with_default_sessions(log, model)
    note(", ".join(f"{count:,} {name}" for name, count in log.summary().items() if count), *log.notes)
    with progress_display() as run.progress:
        trained = train_on(log, model, settings, run)
    with run.interruptible():  # a first Ctrl-C that comes this late must not lose the model either
        trained.save(out)
    if trained.card.interrupted:
        note("Interrupted: kept the best model so far.", style="yellow")
    note(_seen_policy(trained))
    return trained


def print_quality(card: Card) -> None:
    if not card.quality:
        return print_line("The log is too small to hold events out, so quality was not measured.")
    rows = [{"model": name, **figures} for name, figures in card.quality.items()]
    columns = [name for name in rows[0] if name.partition("@")[0] in ("model", "recall", "mrr", "ndcg")]
    print_table(rows, f"Quality on {card.questions:,} held-out questions, before they were learned too", columns)
    print_line()


def _seen_policy(model: Recommender) -> str:
    if model.log.seen_types:
        return f"Lists drop items seen in events of type {', '.join(model.log.seen_types)}. --seen keep keeps them."
    policy, other = model.card.seen, "drop" if model.card.seen == "keep" else "keep"
    share = model.card.shape.repeat_share
    return f"Lists {policy} seen items, as {share:.1%} of events return to an item. --seen {other} {other}s them."
