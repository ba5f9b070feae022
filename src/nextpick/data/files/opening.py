"""From a path, a glob or a frame to tables. Formats with types of their own are opened here."""

from __future__ import annotations

import glob
import json
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import duckdb

from nextpick.data import limits
from nextpick.data.files.database import Database, first_line, identifier, literal
from nextpick.data.files.names import EVENT_NAMES, TIME_NAMES, named
from nextpick.data.files.table import Column, Table, damaged, distinct
from nextpick.data.files.text import OPENERS, Hints, open_spreadsheet, open_text, opened
from nextpick.errors import InputError

SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
JSON = (".jsonl", ".ndjson", ".json")
PARQUET = (".parquet", ".pq")


def open_tables(database: Database, source: Any, hints: Hints, *, unnest: bool) -> Iterator[Table]:
    """With `unnest`, a record that holds a list gives one row per entry."""
    if not isinstance(source, str | os.PathLike):
        yield _typed_table(database, "The frame", _registered(database, source), hints, unnest)
        return
    for path in matching_files(Path(source)):
        suffix = (path.with_suffix("") if path.suffix.lower() in OPENERS else path).suffix.lower()
        try:
            if suffix in PARQUET:
                rows = f"read_parquet({literal(glob.escape(str(path.resolve())))}, hive_partitioning = false)"
                limits.EVENTS.check(database.value(f"SELECT count(*) FROM {rows}"), str(path))  # from its footer
                table = _typed_table(database, str(path), rows, hints, unnest)
            elif suffix in JSON:
                table = _typed_table(database, str(path), _json_rows(database, path, hints), hints, unnest)
            else:
                table = (open_spreadsheet if suffix in SPREADSHEETS else open_text)(database, path, hints)
        except duckdb.Error as error:
            if suffix in JSON and suffix != ".json":
                _refuse_broken_line(path, hints.encoding)
            cause = re.sub(r' in file ".*?"|^\w[\w ]* Error: ', "", first_line(error))
            raise InputError(f"Cannot read {path}: {cause}. Save it again.") from error
        yield table


def matching_files(pattern: Path) -> list[Path]:
    """The files of a glob in natural order, so that part-10 follows part-9."""
    pattern = pattern.expanduser()
    if pattern.is_dir():
        raise InputError(f"{pattern} is a folder. Name a file, or a quoted glob such as '{pattern / '*.csv'}'.")
    if pattern.exists():
        return [pattern]
    names = [name for name in glob.glob(str(pattern), recursive=True) if Path(name).is_file()]  # noqa: PTH207
    if not names:
        raise InputError(f"There is no file {pattern}. Check the path.")
    return [Path(name) for name in sorted(names, key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(20), name))]


def _registered(database: Database, frame: Any) -> str:
    library = type(frame).__module__.partition(".")[0]
    if library == "polars" and hasattr(frame, "lazy"):
        frame = frame.lazy().collect().to_arrow()
    elif hasattr(frame, "reset_index") and hasattr(frame, "columns"):
        unlisted = [name for name in frame.index.names if name is not None and name not in frame.columns]
        frame = (frame.reset_index(unlisted) if unlisted else frame).rename(columns=str)
    elif library != "pyarrow":
        raise InputError(f"Cannot read a {type(frame).__name__}. Give a path, or a pandas or Polars data frame.")
    name = identifier(database.spare_path().name)
    try:
        database.connection.register(name.strip('"'), frame)
    except duckdb.Error as error:
        raise InputError(f"Cannot read the frame: {first_line(error)}.") from error
    return name


def _json_rows(database: Database, path: Path, hints: Hints) -> str:
    """DuckDB finds the keys. Its guesses at their types are dropped, since they would rewrite ids."""
    copy = database.spare_path()
    with opened(path, hints.encoding) as file, copy.open("w", encoding="utf-8") as out:
        shutil.copyfileobj(file, out, 1 << 20)
    if copy.stat().st_size < len('{"a":1}'):
        raise InputError(f"{path} is empty. Export it again.")
    # Only a file with one record per line can lose a damaged record and go on.
    skipping = hints.skip_bad_rows and ".json" not in map(str.lower, path.suffixes)
    reader = f"read_json({literal(copy)}, hive_partitioning = false"
    reader += ", format = 'newline_delimited', ignore_errors = true" if skipping else ""
    found = database.connection.sql(f"FROM {reader}, sample_size = -1, map_inference_threshold = -1)")
    types = ", ".join(f"{literal(n)}: {literal(_as_text(t))}" for n, t in zip(found.columns, found.types, strict=True))
    return f"{reader}, columns = {{{types}}})"


def _refuse_broken_line(path: Path, encoding: str) -> None:
    """DuckDB's own message can be a line off."""
    with opened(path, encoding) as lines:
        for number, line in enumerate(lines, 1):
            try:
                json.loads(line.strip() or "{}")
            except ValueError:
                raise damaged(f"{path}, row {number}: this is not one JSON record: {line.strip()[:80]!r}.") from None


def _as_text(kind: Any) -> str:
    if kind.id == "list":
        return f"{_as_text(kind.children[0][1])}[]"
    if kind.id == "struct":
        return f"STRUCT({', '.join(f'{identifier(name)} {_as_text(child)}' for name, child in kind.children)})"
    return "VARCHAR"


def _typed_table(database: Database, name: str, rows: str, hints: Hints, unnest: bool) -> Table:
    relation = database.connection.sql(f"FROM {rows}")
    kinds: dict[str, Any] = dict(zip(relation.columns, relation.types, strict=True))
    lists = _event_lists(kinds, hints) if unnest else []
    if lists:
        entries = ", ".join(f"unnest({identifier(column)}) AS {identifier(column)}" for column in lists)
        rows = f"(SELECT * REPLACE ({entries}) FROM {rows})"
        kinds |= {column: kinds[column].children[0][1] for column in lists}
    labels, columns = [], []
    for label, kind in kinds.items():
        fields = kind.children if kind.id == "struct" else [(None, kind)]
        for field, leaf in fields:
            # A nested key goes by its own name, unless that is taken or says nothing, as in {"user": {"id": 7}}.
            labels.append(label if field is None else f"{label}.{field}" if field in (*kinds, "id") else field)
            columns.append(Column(".".join(identifier(part) for part in (label, field) if part is not None), str(leaf)))
    if hints.names and all(label.isdigit() for label in labels):  # a frame that was read without a header
        labels = [*hints.names, *labels[len(hints.names) :]][: len(labels)]
    return Table(
        database, name, rows, dict(zip(distinct(labels), columns, strict=True)), unit="event" if lists else "row"
    )


def _event_lists(kinds: dict[str, Any], hints: Hints) -> list[str]:
    """The lists that hold a record's events. A record that names one item is an event itself, whatever it lists."""
    lists = [column for column, kind in kinds.items() if kind.id == "list"]
    if named((column for column in kinds if column not in lists), EVENT_NAMES["item"]):
        return [column for column in lists if column in hints.wanted]
    parallel = named(lists, [*EVENT_NAMES["item"], *EVENT_NAMES["type"], *EVENT_NAMES["rating"], *TIME_NAMES])
    records = [column for column in lists if kinds[column].children[0][1].id == "struct"]
    return records[:1] or list(dict.fromkeys([*parallel, *(column for column in lists if column in hints.wanted)]))
