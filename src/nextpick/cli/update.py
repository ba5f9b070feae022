"""The command that brings a saved model up to date."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nextpick.cli.options import ItemsOption, JsonOption, ModelArgument, reading_options
from nextpick.cli.output import note, print_json, print_line, print_table
from nextpick.cli.training import DeviceOption, SeedOption, TimeLimitOption, progress_display, start_command
from nextpick.data.options import ReadOptions

if TYPE_CHECKING:
    from nextpick.updating import Update

COLUMNS = ("model", "recall@10", "mrr@10", "ndcg@10", "recall@20", "mrr@20", "ndcg@20")


@reading_options
def update(
    model: ModelArgument,
    log: Annotated[
        str | None, typer.Argument(metavar="[LOG]", help="The new events, or the whole log as it has grown.")
    ] = None,
    *,
    db: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Take events and erased users from a service's store. Or set NEXTPICK_DB."),
    ] = None,
    items: ItemsOption = None,
    out: Annotated[Path | None, typer.Option(metavar="MODEL", help="Save here, and leave MODEL as it is.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Save the model even if it has become clearly worse.")] = False,
    seed: SeedOption = 0,
    time_limit: TimeLimitOption = None,
    device: DeviceOption = "auto",
    as_json: JsonOption = False,
    reading: ReadOptions,
) -> None:
    """Teach a model new events, items and users. Running it again is harmless."""
    run = start_command(seed, time_limit, device)
    from nextpick.updating.daily import update_in

    if log is None and db is None:
        db = os.environ.get("NEXTPICK_DB") or None
    with progress_display() as run.progress:
        done = update_in(run, model, log, db=db, items=items or None, out=out, force=force, **reading.given())
    note(*done.notes)
    if as_json:
        return print_json(done.summary())
    _print_update(done)


def _print_update(done: Update) -> None:
    if not done.changed:
        return print_line(f"Nothing is new: the model in {done.folder} has it all.")
    if quality := done.verdict.quality:
        title = f"Quality on {done.verdict.questions:,} of the newest events, before they were learned too"
        print_table([{"model": when, **figures} for when, figures in quality.items()], title, COLUMNS)
        print_line()
    elif done.new_events:
        print_line("Too few events are new to hold any out, so quality was not measured.")
    erased = f" Erased users: {done.erased_users:,}." if done.erased_users else ""
    print_line(f"New events: {done.new_events:,}, users: {done.new_users:,}, items: {done.new_items:,}.{erased}")
    print_line(f"Saved {done.model.card.model} in {done.folder}, after {done.seconds:,.0f} s.")
