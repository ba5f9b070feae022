"""Tables out: CSV, Parquet or JSON Lines, written piece by piece and visible only once whole."""

from __future__ import annotations

import uuid
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import polars as pl

from nextpick.errors import InputError

SUFFIXES = (".csv", ".parquet", ".jsonl")
# What a spreadsheet would run. Plain values such as -5 and @ann are left alone.
FORMULA = r"(?s)^(=|[-+@].*[(!|])"


def check_table_path(path: str | Path) -> Path:
    """Refuse a path that `write_table` would refuse, before any long work."""
    path = Path(path)
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"Cannot tell a format from the name {path}. End it in .csv, .parquet or .jsonl.")
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file.")
    return path


def write_table(frames: pl.DataFrame | Iterable[pl.DataFrame], path: str | Path, *, verbatim: bool = False) -> None:
    """Write one frame, or several with the same columns. Unless `verbatim`, CSV cells cannot run as formulas."""
    path = check_table_path(path)
    pieces = iter([frames] if isinstance(frames, pl.DataFrame) else frames)
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                _write(pieces, file, path.suffix.lower(), verbatim)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error


def with_iso_times(frame: pl.DataFrame) -> pl.DataFrame:
    """Times in UTC as ISO 8601 text, with a fraction only where there is one."""
    return frame.with_columns(
        pl.selectors.datetime(time_zone="UTC").dt.replace_time_zone(None).dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")
    )


def _write(frames: Iterator[pl.DataFrame], file: BinaryIO, suffix: str, verbatim: bool) -> None:
    if suffix == ".parquet":
        return _write_parquet(frames, file)

    def write(frame: pl.DataFrame, first: bool) -> None:
        if suffix == ".jsonl":
            with_iso_times(frame).write_ndjson(file)
        else:
            with_iso_times(frame if verbatim else _defused(frame)).write_csv(file, include_header=first)

    # Turning one frame into text overlaps with making the next.
    with ThreadPoolExecutor(1) as writer:
        pending = writer.submit(lambda: None)
        for number, frame in enumerate(frames):
            pending.result()
            pending = writer.submit(write, frame, number == 0)
        pending.result()


def _write_parquet(frames: Iterator[pl.DataFrame], file: BinaryIO) -> None:
    from pyarrow.parquet import ParquetWriter  # slow to import, and only this format needs it

    first = next(frames, pl.DataFrame())
    with ParquetWriter(file, first.head(0).to_arrow().schema, compression="zstd") as writer:
        for frame in chain([first], frames):
            writer.write_table(frame.to_arrow())


def _defused(frame: pl.DataFrame) -> pl.DataFrame:
    texts = pl.selectors.by_dtype(pl.String, pl.Categorical, pl.Enum).cast(pl.String)
    return frame.with_columns(texts.str.replace(FORMULA, "'$1"))
