"""The commands that look at a log and write it out."""

from pathlib import Path
from typing import Annotated, Any

import typer

from nextpick.cli.options import ItemsOption, JsonOption, LogArgument, reading_options
from nextpick.cli.output import note, print_json, print_line, print_table
from nextpick.data.options import ReadOptions
from nextpick.errors import listed


@reading_options
def inspect(log: LogArgument, *, items: ItemsOption = None, as_json: JsonOption = False, reading: ReadOptions) -> None:
    """Show what was read from a log and how, with its statistics."""
    from nextpick.data import inspecting

    description = inspecting.inspect(log, items=items, **reading.given())
    if as_json:
        return print_json(description)
    _print_counts(description)
    for line in description["notes"]:
        print_line(line)
    if "first_events" in description:
        _print_section("First events", description["first_events"])
        _print_statistics(description["statistics"])
    if catalogue := description.get("catalogue"):
        title = f"Catalogue: {catalogue['items']:,} items, {catalogue['unavailable']:,} unavailable"
        _print_section(
            title, [{key: value and str(value) for key, value in row.items()} for row in catalogue["first_items"]]
        )
        if catalogue["categories"]:
            print_line(f"Categories: {listed(catalogue['categories'], 40)}")


@reading_options
def prepare(
    log: LogArgument,
    *,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for events.csv and items.csv.")],
    items: ItemsOption = None,
    format: Annotated[str, typer.Option(help="csv, parquet or jsonl.")] = "csv",
    as_json: JsonOption = False,
    reading: ReadOptions,
) -> None:
    """Write a log's events and items out, clean and in order."""
    from nextpick.data import preparing

    description = preparing.prepare(log, out, items=items, format=format, **reading.given())
    note(*description["notes"])
    if as_json:
        return print_json(description)
    _print_counts(description)
    _print_statistics(description["statistics"])
    print_line(f"\nWrote {', '.join(description['files'])}")


def _print_counts(description: dict[str, Any]) -> None:
    names = ("events", "users", "sessions", "items", "thinned")
    print_line(", ".join(f"{description[name]:,} {name}" for name in names if description.get(name)), "bold")


def _print_statistics(statistics: dict[str, list[dict[str, Any]]]) -> None:
    _print_section("As read", [row | {"density": f"{row['density'] * 100:.3g}%"} for row in statistics["as_read"]])
    rows = [{key.replace("_", " "): value for key, value in row.items()} for row in statistics["sequences"]]
    _print_section("After minimums and sessions, under the default split", rows)


def _print_section(title: str, rows: list[dict[str, Any]]) -> None:
    print_line()
    print_table(rows, title)
