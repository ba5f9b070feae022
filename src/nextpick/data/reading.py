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
from nextpick.data.vocabulary import UNKNOWN
from nextpick.errors import InputError, NoColumnError, listed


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
            _refuse_bare_ids(result, first)
            remarks = [f"Options kept from training: {', '.join(kept).replace('_', '-')}."] if kept else []
            return replace(result, report=result.report.remarking(*remarks))


def _refuse_bare_ids(log: Log, mix: Log) -> None:
    """One source's own file would bring all its items or users into a mix a second time."""
    if mix.id_map is None or len(log.sources):
        return
    if ":" in mix.items[0]:
        is_bare = (mix.item_indices(log.items) == UNKNOWN).all()
    else:  # the sources share their item ids
        is_bare = any(f"{source}:{user}" in mix.users for source in mix.sources for user in log.users)
    if is_bare:
        raise InputError(
            f"The model's ids begin with their source ({listed(mix.sources)}), and those of {log.report.name} do not. "
            "Update with the recipe, or with a new one that has this file as that source's events."
        )
