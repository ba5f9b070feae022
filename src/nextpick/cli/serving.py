"""The commands that put a model to work: behind HTTP, or in someone else's vector database."""

import os
import webbrowser
from pathlib import Path
from typing import Annotated

import typer

from nextpick.cli.options import JsonOption, ModelArgument
from nextpick.cli.output import note, print_json, print_line, print_table
from nextpick.errors import InputError

HOST, PORT = "127.0.0.1", 8000


def serve(
    model: ModelArgument,
    db: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            envvar="NEXTPICK_DB",
            help="postgresql://user:password@host/name, or a SQLite file.",
            show_default="MODEL.db",
        ),
    ] = None,
    host: Annotated[str, typer.Option(help="Any address but loopback needs NEXTPICK_API_KEY.")] = HOST,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = PORT,
    workers: Annotated[int, typer.Option(min=1, max=256, help="Processes. Each uses about one core.")] = 1,
) -> None:
    """Store events and answer with lists over HTTP, with a page to try it."""
    run_server(model, db=db, host=host, port=port, workers=workers)


def run_server(
    model_folder: str | os.PathLike[str],
    *,
    db: str | None = None,
    host: str = HOST,
    port: int = PORT,
    workers: int = 1,
    open_browser: bool = False,
) -> None:
    """Serve until interrupted."""
    try:
        from nextpick.serving.server import run
    except ModuleNotFoundError as error:
        raise InputError(f"The service needs {error.name}: pip install 'nextpick[serve]'") from error
    run(model_folder, db, host, port, workers, note, webbrowser.open if open_browser else None)


def export(
    model: ModelArgument,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for items.parquet and users.parquet.")],
    new_visit: Annotated[bool, typer.Option("--new-visit", help="Users' vectors for when they come back.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Write item and user vectors as Parquet. Their dot product is the score."""
    from nextpick.api import load
    from nextpick.exporting import export_vectors

    result = export_vectors(load(model), out, new_visit=new_visit)
    if as_json:
        return print_json(result)
    print_line(f"{result['items']:,} items and {result['users']:,} users, {result['width']} numbers each", "bold")
    print_line(f"Wrote {', '.join(result['files'])}")
    if result["seen"] == "drop":
        note("This model's lists leave out what a user has seen. Filter those items out of your search too.")
    if "overlap@10" in result:
        print_line(
            "\nThis model also has a sparse part, which vectors cannot hold. "
            f"Alone they find {result['overlap@10']:.0%} of its top 10."
        )
    if quality := result.get("quality"):
        print_table(({"model": name, **figures} for name, figures in quality.items()), "On the validation slice")
