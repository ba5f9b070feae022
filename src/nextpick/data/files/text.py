"""Delimited text, and spreadsheets, which take the same path once their cells are written out."""

from __future__ import annotations

import bz2
import gzip
import lzma
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

from nextpick.data import limits
from nextpick.data.files.database import Database, literal
from nextpick.data.files.layout import LONGEST_ROW, Dialect, find_layout, is_blank
from nextpick.data.files.table import Column, Table, distinct
from nextpick.errors import InputError

OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
HEAD_LINES = 200


@dataclass(frozen=True)
class Hints:
    """What the user said about a file's text and columns."""

    encoding: str
    names: Sequence[str] = ()  # in place of a header
    wanted: Sequence[str] = ()  # columns that options name
    pad_short_rows: bool = False
    skip_bad_rows: bool = False


@contextmanager
def opened(path: Path, encoding: str) -> Iterator[TextIO]:
    """The file as text with plain line ends, whatever its compression."""
    opener = OPENERS.get(path.suffix.lower(), open)
    try:
        with opener(path, "rt", encoding="utf-8-sig" if encoding == "utf-8" else encoding) as file:
            yield file
    except UnicodeError as error:
        raise InputError(
            f"{path} is not {encoding} text. Name its encoding with --encoding, such as latin-1, cp1252, gbk or utf-16."
        ) from error
    except (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile, PermissionError) as error:
        raise InputError(f"Cannot read {path}: {error}. Check that the file is whole and readable.") from error


@dataclass
class TextTable(Table):
    body: Path = field(kw_only=True)
    dialect: Dialect = field(kw_only=True)

    def _rows_to_copy(self) -> str:
        self.database.run("DROP TABLE IF EXISTS reject_errors; DROP TABLE IF EXISTS reject_scans")
        cells = ", ".join(column.sql for column in self.columns.values())
        filled = f"if(c0 BETWEEN '0' AND 'z', true, trim(concat({cells})) <> '')"  # the usual row is told quickly
        return f"{self.rows.replace('ignore_errors', 'store_rejects')} WHERE {filled}"

    def misshapen(self) -> tuple[int, str]:
        blank = literal(" \t\n" + self.dialect.separator)
        faults = f"FROM reject_errors WHERE trim(csv_line, {blank}) <> ''"
        count = self.database.value(f"SELECT count(DISTINCT line) {faults}")
        if not count:
            return 0, ""
        line, fault, text = self.database.run(f"SELECT line, error_type, csv_line {faults} ORDER BY line LIMIT 1")[0]
        cells, names = next(self.dialect.split([text.strip("\n")[:LONGEST_ROW]])), list(self.columns)
        if fault == "MISSING COLUMNS" and len(cells) < len(names):
            problem = f"the row ends before the column {names[len(cells)]!r}"
        elif fault == "TOO MANY COLUMNS":
            problem = f"the row goes on after the last column, {names[-1]!r} (quote values that hold the separator)"
        elif fault.startswith("LINE SIZE"):
            problem = f"the row is longer than the limit of {LONGEST_ROW:,} bytes, or a quote is never closed"
        else:
            problem = "a quote is out of place or never closed"
        return count, f"{self.name}, row {line}: {problem}: {text.strip()[:80]!r}."

    def locate(self, row: int) -> str:
        """Rows are numbered as a spreadsheet shows them."""
        with self.body.open(encoding="utf-8") as lines:
            numbers = (number for number, cells in enumerate(self.dialect.split(lines), 1) if not is_blank(cells))
            return f"row {next(islice(numbers, row, None), row + 1)}"


def open_text(database: Database, path: Path, hints: Hints) -> Table:
    with opened(path, hints.encoding) as file:
        return _text_table(database, str(path), file, hints)


def open_spreadsheet(database: Database, path: Path, hints: Hints) -> Table:
    """The first sheet with a header that is understood, or else the first that is not empty."""
    import fastexcel
    import polars as pl

    try:
        book = fastexcel.read_excel(path)
        sheets = [book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string") for name in book.sheet_names]
    except fastexcel.FastExcelError as error:
        raise InputError(f"Cannot read {path} as a spreadsheet. Save it again, as xlsx or CSV.") from error
    frames = [pl.DataFrame(sheet) for sheet in sheets if sheet.height] or [pl.DataFrame()]

    def understood(frame: pl.DataFrame) -> bool:
        layout = find_layout(frame.head(HEAD_LINES).write_csv(include_header=False).splitlines(True), hints.wanted)
        return layout is not None and layout.sure_of_header

    # A cell that holds only a time of day is stored as that time on the spreadsheet's day zero.
    cells = max(frames, key=understood).with_columns(pl.all().str.replace(r"^1899-12-3[01] (\d\d:)", "$1"))
    cells.write_csv(written := database.spare_path(), include_header=False)
    with opened(written, "utf-8") as file:
        return _text_table(database, str(path), file, hints)


def _text_table(database: Database, name: str, file: TextIO, hints: Hints) -> Table:
    head = list(islice(file, HEAD_LINES))
    if any("\0" in line for line in head[:1]):
        raise InputError(f"{name} is not {hints.encoding} text. If it is text, try --encoding utf-16-le.")
    layout = find_layout(head, hints.wanted)
    if layout is None:
        raise InputError(f"{name} is empty. Export it again.")
    names, above, dialect = layout.header or [""] * layout.width, layout.lines_above, layout.dialect
    if hints.names:
        if len(hints.names) > layout.width:
            raise InputError(f"{len(hints.names)} column names were given, but {name} has {layout.width} columns.")
        names = [*hints.names, *[""] * (layout.width - len(hints.names))]
        above -= layout.header is not None and not layout.sure_of_header

    # DuckDB gets one encoding and one kind of line end. Blank lines for the header keep rows at their numbers.
    body = database.spare_path()
    with body.open("w", encoding="utf-8", newline="\n") as copy:
        copy.writelines(chain("\n" * above, head[above:]))
        lines = len(head) - above
        while text := file.read(1 << 20):
            copy.write(text)
            lines += text.count("\n")
            limits.EVENTS.check(lines, f"The first part of {name}")  # long before a parser would find out
    columns = {label: Column(f"c{at}") for at, label in enumerate(distinct(names))}
    types = ", ".join(f"{column.sql}: 'VARCHAR'" for column in columns.values())
    rows = f"""read_csv({literal(body)}, auto_detect = false, header = false, columns = {{{types}}}, comment = '',
        delim = {literal(dialect.separator)}, quote = {literal(dialect.quote)}, escape = {literal(dialect.quote)},
        new_line = '\\n', hive_partitioning = false, ignore_errors = true,
        null_padding = {hints.pad_short_rows}, parallel = {not hints.pad_short_rows})"""
    is_empty = len(head) < HEAD_LINES and is_blank(head[above:])
    return TextTable(
        database, name, rows, columns, bool(layout.header or hints.names), is_empty, body=body, dialect=dialect
    )
