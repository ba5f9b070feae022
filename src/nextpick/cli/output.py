"""Results go to standard output, and notes to standard error. Users' text is shown, never interpreted."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

stdout = Console(markup=False, emoji=False, highlight=False)
stderr = Console(markup=False, emoji=False, highlight=False, stderr=True)

_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_UNBOUNDED = 10_000  # columns: a pipe has no width, and whoever reads it wants one line per row


def plain(text: str, style: str = "") -> Text:
    """Text with its control characters spelled out, so that an id cannot steer the terminal."""
    return Text(_CONTROLS.sub(lambda found: repr(found[0])[1:-1], text), style=style)


def note(*lines: str, style: str = "dim") -> None:
    for line in lines:
        stderr.print(plain(line, style), soft_wrap=True)


def print_line(line: str = "", style: str = "") -> None:
    stdout.print(plain(line, style), soft_wrap=True)


def print_json(result: Any) -> None:
    print(json.dumps(result, allow_nan=False))


def print_table(rows: Iterable[Mapping[str, Any]], title: str | None = None, columns: Sequence[str] = ()) -> None:
    """Print records, with a column per key unless `columns` picks some. Numbers are formatted and right-aligned."""
    rows = list(rows)
    columns = columns or list(dict.fromkeys(key for row in rows for key in row))
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for column in columns:
        numeric = any(isinstance(row.get(column), int | float) for row in rows)
        table.add_column(plain(column), justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*(plain(_cell(row.get(column))) for column in columns))
    if title:
        print_line(title, "bold")
    (stdout if stdout.is_terminal else Console(width=_UNBOUNDED)).print(table)


def _cell(value: Any) -> str:
    if value is None or isinstance(value, bool):
        return {None: "", True: "yes", False: "no"}[value]
    if isinstance(value, float):
        return f"{value:,.4f}"
    return f"{value:,}" if isinstance(value, int) else str(value)
