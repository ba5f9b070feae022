"""The separator and header of a text table, from its first lines. DuckDB's own sniffer misreads silently."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from nextpick.data.files.names import is_known, simplified

SEPARATORS = ("::", "\t", ";", "|", ",", " ")  # rarest first: the later ones also occur inside values
LONGEST_ROW = 2_000_000  # bytes, as in DuckDB
_NUMERIC = re.compile(r"\s*[-+]?\d[\d.,:/ TZ+-]*")


@dataclass(frozen=True)
class Dialect:
    separator: str
    quote: str = '"'

    def split(self, lines: Iterable[str], strict: bool = False) -> Any:
        """A `csv.reader`, which takes only one character as a separator."""
        if self.separator == "::":
            lines = (line.replace("::", "\x1f") for line in lines)
        csv.field_size_limit(max(csv.field_size_limit(), LONGEST_ROW))
        return csv.reader(
            lines,
            delimiter=self.separator.replace("::", "\x1f"),
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=strict,
        )


@dataclass(frozen=True)
class Layout:
    dialect: Dialect
    width: int
    lines_above: int  # titles, and the header if there is one
    header: list[str] | None
    sure_of_header: bool = False


def is_blank(cells: list[str]) -> bool:
    return not "".join(cells).strip()


def find_layout(lines: list[str], wanted: Sequence[str] = ()) -> Layout | None:
    """None when all rows are blank. `wanted` are column names that the user gave."""
    tried = [_try(lines, _dialect(lines, separator), {simplified(name) for name in wanted}) for separator in SEPARATORS]
    found = [attempt for attempt in tried if attempt]
    return max(found, key=lambda attempt: attempt[0])[1] if len(found) == len(tried) else None


def _dialect(lines: list[str], separator: str) -> Dialect:
    """Those who pick a rare separator often do not quote, and then a title may begin with a quotation mark."""
    if separator in ("\t", "|"):
        try:
            list(Dialect(separator).split(lines, strict=True))
        except csv.Error as error:
            if "end of data" not in str(error):  # the first lines may well stop inside a quoted value
                return Dialect(separator, quote="")
    return Dialect(separator, quote="" if separator == "::" else '"')


def _records(lines: list[str], dialect: Dialect) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not blank, each after the number of the line on which it starts."""
    reader, start = dialect.split(lines), 1
    for cells in reader:
        if not is_blank(cells):
            yield start, cells
        start = reader.line_num + 1


def _try(lines: list[str], dialect: Dialect, wanted: set[str]) -> tuple[tuple[bool, bool, bool], Layout] | None:
    """The layout under one separator, after how convincing it is."""
    rows = list(_records(lines, dialect))
    if not rows:
        return None

    def names_in(cells: list[str]) -> int:
        return len({cell for cell in cells if is_known(cell) or simplified(cell) in wanted})

    # The lower half decides the width, since titles stand at the top.
    lower = rows[len(rows) // 2 :]
    width, count = Counter(len(cells) for _, cells in lower).most_common(1)[0]
    regular = width > 1 and count >= 0.75 * len(lower)
    at = max(range(min(len(rows), 30)), key=lambda row: names_in(rows[row][1]))
    sure = names_in(rows[at][1]) >= 2
    if not sure:
        at = next((row for row, (_, cells) in enumerate(rows) if len(cells) >= width and _filled(cells, lower)), 0)
    (line, first), below = rows[at], rows[at + 1 :]
    if not (names_in(first) or _stands_out(first, [cells for _, cells in below if len(cells) == width])):
        return (False, regular, width > 1), Layout(dialect, width, line - 1, None)
    header = [name.strip() for name in first]
    while len(header) > width and not header[-1]:
        header.pop()
    last_line = line + sum(name.count("\n") for name in first)
    # Split at spaces, any sentence may hold two words that are also column names.
    convincing = sure and (dialect.separator != " " or (regular and 2 * names_in(first) > width == len(header)))
    return (convincing, regular, width > 1), Layout(dialect, len(header), last_line, header, sure)


def _filled(cells: list[str], data: list[tuple[int, list[str]]]) -> bool:
    """Spreadsheets pad a title to the table's width, with empty cells."""
    return sum(map(bool, cells)) >= min(2, *(sum(map(bool, row)) for _, row in data))


def _stands_out(first: list[str], below: list[list[str]]) -> bool:
    """Whether a row is all words, above a column of numbers or dates."""
    if not below or any(_NUMERIC.fullmatch(cell) for cell in first):
        return False
    return any(all(map(_NUMERIC.fullmatch, column)) for column in zip(*below, strict=True))
