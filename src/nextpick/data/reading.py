"""Reading a log and its catalogue, whatever form they come in."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from nextpick.data.log import Log
from nextpick.data.mixing.recipe import read_recipe
from nextpick.data.options import ReadOptions
from nextpick.data.sources import read_source, with_items
from nextpick.errors import NoColumnError


def read_events(log: Any, *, items: Any = None, **options: Any) -> Log:
    """Read a path, a glob, a recipe (.toml), or a pandas or Polars frame. A `Log` is taken as it is.

    `items` is a catalogue: a path, a frame, or several to join on the id. `options` are those of `ReadOptions`.
    """
    checked = ReadOptions.parse(options)
    if isinstance(log, str | os.PathLike) and Path(log).suffix.lower() == ".toml":
        return with_items(read_recipe(Path(log), checked), items, **options)
    return with_items(read_source(log, checked), items, **options)


def read_like(log: Any, first: Log, **options: Any) -> Log:
    """Read with the options that `first` keeps, as far as the log has their columns. `options` win over them."""
    kept = {name: value for name, value in first.reading.items() if name not in options}
    while True:
        try:
            result = read_events(log, **kept, **options)
        except NoColumnError as error:
            if kept.pop(error.option, None) is None:
                raise
        else:
            remarks = [f"Options kept from training: {', '.join(kept).replace('_', '-')}."] if kept else []
            return replace(result, report=result.report.remarking(*remarks))
