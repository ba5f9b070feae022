"""Catalogue files."""

from __future__ import annotations

import re
from functools import cache
from typing import Any

from nextpick.data.catalogue import LIST_FIELDS, SEPARATOR, Catalogue
from nextpick.data.files.database import Database
from nextpick.data.files.names import CATALOGUE_NAMES, OUTSIDE_IDS, named
from nextpick.data.files.opening import open_tables
from nextpick.data.files.table import Table, damaged
from nextpick.data.files.text import Hints
from nextpick.data.files.times import kind_of
from nextpick.data.id_map import outside_id
from nextpick.data.options import ReadOptions
from nextpick.errors import InputError

YES = {"true", "t", "yes", "y", "on", "x", "available", "in stock", "in_stock", "是", "有", "上架"}
NO = {"false", "f", "no", "n", "off", "unavailable", "out of stock", "out_of_stock", "sold out", "否", "无", "下架"}
MISSING = {"(no genres listed)", "\\n", "n/a", "na", "null", "nan", "none"}


def load_catalogues(database: Database, source: Any, options: ReadOptions) -> list[Catalogue]:
    """One catalogue per file. Spreadsheets drop a row's empty last cells, so short rows are no damage here."""
    hints = Hints(options.encoding, options.item_columns, pad_short_rows=True, skip_bad_rows=options.skip_bad_rows)
    return [_catalogue(table, options) for table in open_tables(database, source, hints, unnest=False)]


def _catalogue(table: Table, options: ReadOptions) -> Catalogue:
    roles = _by_name(table, options) if table.has_header else _by_position(table)
    columns = {role: table.columns[column] for role, column in roles.items()}
    table.copy(
        "CREATE OR REPLACE TABLE catalogue AS",
        {
            role: f"array_to_string({column.sql}, '{SEPARATOR}')" if column.type.endswith("[]") else column.text
            for role, column in columns.items()
        },
    )
    count, message = table.misshapen()
    if count and not options.skip_bad_rows:
        raise damaged(message, count)
    fetched = table.database.connection.execute(
        "SELECT * EXCLUDE position FROM catalogue ORDER BY position"
    ).fetchnumpy()
    cells = {role: list(column.tolist()) for role, column in fetched.items()}

    def refuse(row: int, role: str, fault: str) -> None:
        if not options.skip_bad_rows:
            where = f"{table.name}, {table.locate(row)}, column {roles[role]!r}"
            raise damaged(f"{where}: {fault}.")

    ids = cells.pop("item")
    if None in ids:
        refuse(ids.index(None), "item", "the id is blank")
    for role, written in cells.items():
        cells[role] = _cleaned(role, written)
    if "available" in cells:
        for row in (row for row, flag in enumerate(cells["available"]) if isinstance(flag, str)):
            refuse(row, "available", f"{cells['available'][row]!r} is neither true nor false")
            cells["available"][row] = None
    return Catalogue.from_rows(ids, cells)


def _by_name(table: Table, options: ReadOptions) -> dict[str, str]:
    roles = {role: found[0] for role, names in CATALOGUE_NAMES.items() if (found := named(table.columns, names))}
    if options.item_col in table.columns:
        roles["item"] = options.item_col
    if "item" not in roles and "title" in roles:  # logs typed by hand often name items by their titles
        roles["item"] = roles["title"]
    if "item" not in roles or len(roles) == 1:
        raise InputError(
            f"The catalogue {table.name} needs a column named item, and one such as title, category or available. "
            f"{table.what_it_has()} Rename them, or list their roles in order with --item-columns."
        )
    return roles


def _by_position(table: Table) -> dict[str, str]:
    """Without a header: the id, the title, and a third column if it holds categories."""
    columns = list(table.columns)
    if len(columns) < 2 or kind_of(table.sample[columns[1]]) != "other":
        raise InputError(f"The catalogue {table.name} has no header. Name its columns with --item-columns item,title.")
    has_categories = len(columns) > 2 and kind_of(table.sample[columns[2]]) == "other"
    return dict(zip(("item", "title", "categories")[: 2 + has_categories], columns, strict=False))


def _cleaned(role: str, cells: list[str | None]) -> list[Any]:
    if role == "title":
        return cells
    # Titles hold commas, and a category may: they separate only in a column that uses nothing clearer.
    separators = r"\|| / |;|；|、"
    if role == "categories" and not any(cell and re.search(separators, cell) for cell in cells):
        separators = ",|，|(?<=[\u4e00-\u9fff])/"

    @cache
    def clean(cell: str | None) -> Any:
        if cell is None or cell.lower() in MISSING:
            return None
        if role in LIST_FIELDS:
            listing = re.fullmatch(r"\[(.*)\]", cell)  # a list as Python or JSON prints it
            values = re.split(r"""['"], ?['"]""", listing[1][1:-1]) if listing else re.split(separators, cell)
            return SEPARATOR.join(filter(None, map(str.strip, values))) or None
        if role in OUTSIDE_IDS:
            return None if cell == "0" else outside_id(role, cell.removesuffix(".0"))
        if role == "year":
            return int(year[0]) if (year := re.search(r"(?<!\d)[12]\d{3}(?!\d)", cell)) else None
        return _flag(cell)

    return [clean(cell) for cell in cells]


def _flag(cell: str) -> bool | str:
    """True or false, or the text when it is neither. A number is a count in stock."""
    if re.fullmatch(r"-?\d+([.,]0+)?", cell):
        return float(cell.replace(",", ".")) > 0
    return cell.lower() in YES if cell.lower() in YES | NO else cell
