"""One file or frame, opened as columns that SQL can select."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import duckdb

from nextpick.data.files.database import Database, first_line
from nextpick.data.files.names import simplified
from nextpick.errors import InputError, NoColumnError, listed

SAMPLE_ROWS = 1000
NO_COLUMN = "none"
PREVIOUS = "nextpick_step"
SKIPPING = "--skip-bad-rows"


@dataclass(frozen=True)
class Column:
    sql: str
    type: str = "VARCHAR"

    @property
    def text(self) -> str:
        """The values as text without padding, and NULL for a blank."""
        if self.type in ("DOUBLE", "FLOAT"):  # pandas turns whole ids into floats when one is missing
            return f"nullif(regexp_replace({self.sql}::VARCHAR, '\\.0$', ''), 'nan')"
        return f"nullif(trim({self.sql}), '')" if self.type == "VARCHAR" else f"{self.sql}::VARCHAR"


@dataclass
class Table:
    database: Database
    name: str
    rows: str  # what follows FROM
    columns: dict[str, Column]
    has_header: bool = True
    is_empty: bool = False  # known to have nothing below its header
    unit: str = "row"  # what messages count

    @cached_property
    def sample(self) -> dict[str, list[str]]:
        """The values of each column in the first rows, without the blanks."""
        texts = ", ".join(column.text for column in self.columns.values())
        with self.blamed():
            rows = self.database.run(f"SELECT {texts} FROM {self.rows} LIMIT {SAMPLE_ROWS}")
        return {name: [row[at] for row in rows if row[at] is not None] for at, name in enumerate(self.columns)}

    def column_named(self, name: str, option: str) -> str:
        for same in (str, simplified):
            for column in self.columns:
                if same(column) == same(name):
                    return column
        flag = "--" + option.replace("_", "-")
        raise NoColumnError(f"{self.name} has no column {name!r} for {flag}. {self.what_it_has()}", option)

    def what_it_has(self) -> str:
        if not self.has_header:
            return f"It has {len(self.columns)} columns and no header: name them with --columns."
        return f"Its columns are: {listed(self.columns, 30)}."

    def copy(self, statement: str, values: dict[str, str], first: int = 0, steps: Sequence[str] = ()) -> int:
        """Run `statement SELECT values, position` over the rows that are not blank, and count them.

        `steps` compute the column PREVIOUS, each from the last, for `values` to use.
        """
        rows = f"(SELECT *, NULL AS {PREVIOUS} FROM {self._rows_to_copy()})"
        for step in steps:
            rows = f"(SELECT * REPLACE ({step} AS {PREVIOUS}) FROM {rows})"
        select = ", ".join(f'{sql} AS "{name}"' for name, sql in values.items())
        # rowid would be quicker, but DuckDB 2.0 was seen to store the batches of a parallel copy out of order.
        position = f"(row_number() OVER () + {first - 1})::UINTEGER AS position"
        with self.blamed():
            return self.database.value(f"{statement} SELECT {select}, {position} FROM {rows}")

    def _rows_to_copy(self) -> str:
        return self.rows

    def misshapen(self) -> tuple[int, str]:
        """How many rows `copy` could not split into columns, and a message about the first."""
        return 0, ""

    def locate(self, row: int) -> str:
        """Where the user finds a row, given its index among those copied."""
        return f"{self.unit} {row + 1}"

    @contextmanager
    def blamed(self) -> Iterator[None]:
        try:
            yield
        except (duckdb.InvalidInputException, duckdb.ConversionException, duckdb.NotImplementedException) as error:
            raise InputError(f"Cannot read {self.name}: {first_line(error)}. Save it again.") from error


def damaged(message: str, count: int = 1) -> InputError:
    if count == 1:
        return InputError(f"{message} Mend the row, or pass {SKIPPING} to go on without it.")
    return InputError(f"{message} {count:,} rows are damaged. Mend them, or pass {SKIPPING} to go on without them.")


def distinct(names: Sequence[str]) -> list[str]:
    """Column names, with a number in place of a blank or repeated one."""
    return [name if name and name not in names[:at] else f"column {at + 1}" for at, name in enumerate(names)]
