"""The command line: arguments in, tables out. Commands import what is heavy only when they run."""

import atexit
import gc
import sys

import typer

from nextpick.cli import data, demo, evaluate, lists, models, serving, train, update
from nextpick.cli.output import note
from nextpick.errors import InputError

app = typer.Typer(
    help="What will this person want next? From an event log to recommendations.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(demo.demo)
app.command()(data.inspect)
app.command()(data.prepare)
app.command()(train.train)
app.command()(evaluate.evaluate)
app.command()(lists.recommend)
app.command()(lists.similar)
app.command()(update.update)
app.command()(serving.export)
app.command()(serving.serve)
app.command()(models.models)


def main() -> None:
    # PyTorch's objects live as long as the process. Walking them, on the way in and out, takes half a second.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        app(prog_name="nextpick")
    except InputError as error:
        note(f"Error: {error}", style="red")
        sys.exit(2)
