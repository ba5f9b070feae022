"""What the commands that train share: their options, and the display of progress."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich import progress as bars

from nextpick.cli.output import note, stderr

if TYPE_CHECKING:
    from nextpick.training.run import Progress, Run

SECONDS_BETWEEN_LINES = 10

SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="A setting of the model; `nextpick models NAME` lists them."),
]
SeedOption = Annotated[int, typer.Option("--seed", help="The same seed gives the same model on the same machine.")]
TimeLimitOption = Annotated[
    str | None, typer.Option("--time-limit", metavar="10m", help="Fit the work into this much time.")
]
DeviceOption = Annotated[
    str, typer.Option("--device", metavar="auto|cpu|cuda", help="auto takes a GPU if there is one.")
]


def find_own_models(names: Iterable[str]) -> None:
    """Let `my_module:MyModel` name a file in the current folder."""
    if any(":" in name for name in names):
        sys.path.append(str(Path.cwd()))  # last, so that no file here stands in for a library


def start_command(seed: int, time_limit: str | None, device: str) -> Run:
    """Start a run. Call it before the heavy imports, so that the time limit counts them."""
    began = time.monotonic()
    from nextpick.api import start_run

    run = start_run(seed, time_limit, device)
    run.deadline -= time.monotonic() - began
    return run


@contextmanager
def progress_display() -> Iterator[Progress]:
    """A progress callback: a bar with the time left on a terminal, and a plain line now and then elsewhere."""
    if not stderr.is_terminal:
        yield _Lines()
        return
    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeRemainingColumn(compact=True),
        bars.TextColumn("left  {task.fields[status]}", style="dim", markup=False),
    )
    with bars.Progress(*columns, console=stderr, transient=True, refresh_per_second=4, redirect_stdout=False) as bar:
        yield _Bar(bar)


class _Stages:
    """Tells a new stage from the last: by its name, or by starting over."""

    stage, done = "", 0.0

    def opens(self, stage: str, done: float) -> bool:
        new = stage != self.stage or done < self.done
        self.stage, self.done = stage, done
        return new


class _Bar(_Stages):
    def __init__(self, bar: bars.Progress) -> None:
        self.bar, self.task = bar, bar.add_task("Preparing", total=1, status="")

    def __call__(self, stage: str, done: float, status: str) -> None:
        if self.opens(stage, done):
            self.bar.reset(self.task, description=stage, status=status)
        self.bar.update(self.task, completed=done, status=status)


class _Lines(_Stages):
    def __call__(self, stage: str, done: float, status: str) -> None:
        now = time.monotonic()
        if self.opens(stage, done):
            self.began, self.first, self.printed = now, done, now
            note(stage)
        elif now - self.printed >= SECONDS_BETWEEN_LINES and done > self.first:
            self.printed, left = now, (now - self.began) * (1 - done) / (done - self.first)
            note(f"{stage}: {done:.0%}, {left:,.0f} s left, {status}".removesuffix(", "))
