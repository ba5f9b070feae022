"""A log written out clean and in order, for other tools or to be read again."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import polars as pl

from nextpick.data.frames import event_frames
from nextpick.data.inspecting import describe
from nextpick.data.log import Log
from nextpick.data.reading import read_events
from nextpick.data.stored import catalogue_table, id_map_table
from nextpick.data.writing import SUFFIXES, write_table
from nextpick.errors import InputError

TABLES = ("events", "items", "matches")
DESCRIPTION = "prepared.json"


def prepare(log: Any, out: str | Path, *, items: Any = None, format: str = "csv", **options: Any) -> dict[str, Any]:
    """Write `events` and `items` into the folder `out`, and for a mix `matches`. Returns what `inspect` does."""
    if f".{format}" not in SUFFIXES:
        raise InputError(f"Unknown format {format!r}. Choose csv, parquet or jsonl.")
    folder = Path(out)
    paths = {name: folder / f"{name}.{format}" for name in TABLES}
    _check_folder(folder, list(paths.values()))
    read = read_events(log, items=items, **options)
    tables: dict[str, Any] = {"items": _items(read), "events": event_frames(read)}
    if read.id_map is not None:
        tables["matches"] = id_map_table(read.id_map).join(
            tables["items"].select("item"), on="item", how="semi", maintain_order="left"
        )
    description = describe(read) | {"files": [str(paths[name]) for name in TABLES if name in tables]}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # First, so that a run that is cut short can be repeated.
        (folder / DESCRIPTION).write_text(json.dumps(description, indent=2), encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write into {folder}: {error.strerror}. Choose another --out.") from error
    for name, path in paths.items():
        if name in tables:
            write_table(tables[name], path, verbatim=True)
        else:
            path.unlink(missing_ok=True)
    return description


def _check_folder(folder: Path, paths: list[Path]) -> None:
    """events.csv and items.csv are likely names for the user's own files."""
    if folder.is_file():
        raise InputError(f"{folder} is a file. --out takes a folder.")
    for path in paths:
        if path.exists() and not (folder / DESCRIPTION).exists():
            raise InputError(f"{path} exists, and prepare did not write it. Choose another --out.")


def _items(log: Log) -> pl.DataFrame:
    """The items that have events. A title column is always there, so that the table reads as a catalogue."""
    table = pl.DataFrame({"item": log.items.ids})
    if log.catalogue is not None:
        table = table.join(catalogue_table(log.catalogue), on="item", how="left", maintain_order="left")
    return table if "title" in table.columns else table.with_columns(title=pl.lit(None, pl.String))
