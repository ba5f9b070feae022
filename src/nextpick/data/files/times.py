"""Times in any usual spelling, as microseconds since 1970 in UTC.

Numbers and ISO dates are read as the rows are copied. Other spellings wait until the whole column is known, since one
row anywhere may settle whether 01/02/2024 is in January.
"""

from __future__ import annotations

import re
from itertools import product
from typing import Literal

import duckdb

from nextpick.data.files.database import Database, first_line, literal
from nextpick.data.files.table import Column
from nextpick.errors import InputError

Kind = Literal["epoch", "count", "serial", "date", "moment", "clock", "other"]

UNITS = {"s": "{} * 1e6", "ms": "{} * 1e3", "us": "{}", "ns": "{} / 1e3"}
SPREADSHEET = "excel"
DAY_FIRST, MONTH_FIRST = "day-first", "month-first"
EARLIEST, LATEST = -30_610_224_000 * 10**6, 253_402_300_799 * 10**6  # the years 1000 and 9999

_COMPACT = r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])"
_NAMED_MONTH = r"(?=.*\d)[\w ,./-]*\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[\w ,./-]*"
_SHAPES: dict[Kind, str] = {  # tried in this order
    "clock": r"\d?\d:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)?",
    "date": rf"({_COMPACT}|\d+[-/.年]\d\d?[-/.月]\d+日?|{_NAMED_MONTH})([ T]00:00(:00)?Z?)?",
    "moment": rf"{_COMPACT}T?([01]\d|2[0-3])[0-5]\d([0-5]\d)?Z?|.*\d[ T,日].*\d:\d\d.*|\d+[-/.]\d+[-/.]\d+",
    "epoch": r"\d{9,19}([.,]\d+)?|\d([.,]\d+)?e\+?(0?[89]|1\d)|\d{1,3}([, .']\d{3}){3,}",
    "serial": r"[3-5]\d{4}([.,]\d+)?",
    "count": r"-?\d+([.,]\d+)?",
}
_CLOCKS = ("", " %H:%M:%S", " %H:%M", " %H:%M:%S.%f", " %I:%M:%S %p", " %I:%M %p")
_PLAIN_DATES = ("%Y/%m/%d", "%Y%m%d", *(
    f"{weekday}{date.replace('%b', month)}"
    for weekday in ("", "%a ", "%A ") for date in ("%d %b %Y", "%b %d %Y") for month in ("%b", "%B")
), "%d/%b/%y", "%d/%b/%Y")  # fmt: skip
_ODD_FORMS = ("%Y%m%d%H%M%S", "%Y%m%d%H%M", "%a %b %d %H:%M:%S %Y")
_ORDERS = {DAY_FIRST: ("%d/%m/%y", "%d/%m/%Y"), MONTH_FIRST: ("%m/%d/%y", "%m/%d/%Y")}  # %Y would read 24 as 0024
_OFFSET = r"^(.*:\d\d(?:\.\d+)?(?: ?[AP]M)?) ?(?:(Z|UTC|GMT)|(?:UTC|GMT)?([-+]\d\d):?(\d\d)?)( \d{4})?$"


def kind_of(values: list[str]) -> Kind:
    """What most of a column's values look like. A few damaged ones do not change it."""
    values = values[:: len(values) // 200 + 1]
    for share in (0.9, 0.5):
        for kind, shape in _SHAPES.items():
            if values and sum(bool(re.fullmatch(shape, value, re.IGNORECASE)) for value in values) >= share * len(
                values
            ):
                return kind
    return "other"


def number(text: str) -> str:
    """SQL for a number, also with a decimal comma or in groups of thousands."""
    grouped, digits = rf"regexp_full_match({text}, '\d+(\D\d\d\d){{2,}}')", rf"regexp_replace({text}, '\D', '', 'g')"
    tidied = f"CASE WHEN {grouped} THEN {digits} ELSE replace({text}, ',', '.') END"
    return f"coalesce(TRY_CAST({text} AS DOUBLE), TRY_CAST({tidied} AS DOUBLE))"


def quick_time(column: Column, kind: Kind, time_format: str | None) -> str:
    """SQL for the times that can be read in only one way, and NULL for the others."""
    if column.type.startswith(("TIMESTAMP", "DATE")):
        return _plausible(f"epoch_us({column.sql}::TIMESTAMPTZ)")
    value = number(column.text)
    if time_format in UNITS:
        return _plausible(UNITS[time_format].format(value))
    if time_format == SPREADSHEET or (time_format is None and kind == "serial"):
        local = _plausible(f"round(({value} - 25569) * 86400) * 1e6")  # days since the end of 1899
        return f"epoch_us(make_timestamp({local})::TIMESTAMPTZ)"
    if time_format not in (None, *_ORDERS):
        return "NULL::BIGINT"
    if kind in ("epoch", "count", "serial"):
        # From 1973 to the year 5000, no two units overlap.
        steps = " ".join(f"WHEN abs({value}) < 1e{11 + 3 * at} THEN 1e{6 - 3 * at}" for at in range(3))
        scale = f"CASE {steps} ELSE 1e-3 END"
        return _plausible(f"{value} * {scale}")
    return _plausible(f"epoch_us(TRY_CAST({column.text} AS TIMESTAMPTZ))")


def _plausible(microseconds: str) -> str:
    """NULL outside the years 1000 to 9999. Clamping names the value once, where CASE would compute it twice."""
    clamped = f"least(greatest(TRY_CAST({microseconds} AS BIGINT), {EARLIEST}), {LATEST})"
    return f"nullif(nullif({clamped}, {EARLIEST}), {LATEST})"


def read_spellings(database: Database, time_format: str | None, where: str) -> str | None:
    """Fill `events.time` from `events.written`, where the quick reading left it empty. Returns a remark."""
    if time_format in (*UNITS, SPREADSHEET) or not database.value("SELECT count(written) FROM events"):
        return None
    if time_format is None or time_format in _ORDERS:
        orders = [time_format] if time_format else list(_ORDERS)
        _try_orders(database, orders)
        order = _settle(database, where) if time_format is None else time_format
        remark = f"Dates were read {order}." if database.value("SELECT count(*) FROM spellings WHERE ordered") else None
    else:
        _try_pattern(database, time_format)
        order, remark = "pattern", None
    database.run(f"""
        UPDATE events SET time = "{order}" FROM spellings WHERE events.written = spellings.written;
        DROP TABLE spellings""")
    return remark


def _try_pattern(database: Database, pattern: str) -> None:
    try:
        if "%" not in pattern:
            raise duckdb.InvalidInputException("it holds no %")
        time = _plausible(f"epoch_us(try_strptime(written, {literal(pattern)})::TIMESTAMPTZ)")
        database.run(f"CREATE TABLE spellings AS SELECT written, {time} AS pattern FROM ({_DISTINCT})")
    except duckdb.InvalidInputException as error:
        choices = ", ".join([*_ORDERS, *UNITS, SPREADSHEET])
        raise InputError(
            f"--time-format {pattern!r} is neither one of {choices}, nor a pattern like %d/%m/%Y: {first_line(error)}."
        ) from error


_DISTINCT = "SELECT DISTINCT written FROM events WHERE written IS NOT NULL"
_TIDYING = (  # fewer spellings, so fewer formats
    (r"^(\d+)[-./年] ?(\w+)[-./月] ?(\d+)[日.]?", r"\1/\2/\3 "),
    (r"(\d)(ST|ND|RD|TH)\b", r"\1"),
    (r"(:\d\d),(\d)", r"\1.\2"),
    (r"^(\d{8})[T ](\d\d)(\d\d)(\d\d)", r"\1 \2:\3:\4"),
    (r" [T:](\d)|,| AT ", r" \1"),
    (r"\s+", " "),
)


def _try_orders(database: Database, orders: list[str]) -> None:
    tidy = "upper(written)"
    for pattern, replacement in _TIDYING:
        tidy = f"regexp_replace({tidy}, {literal(pattern)}, {literal(replacement)}, 'g')"
    database.run(rf"""
        CREATE TABLE tidied AS
        SELECT written, regexp_replace(tidy, {literal(_OFFSET)}, '\1\5') AS local,
            regexp_matches(tidy, '^\d\d?/\d\d?/') AS ordered,
            CASE WHEN regexp_matches(tidy, {literal(_OFFSET)})
                THEN coalesce(TRY_CAST(regexp_replace(tidy, {literal(_OFFSET)}, '\3') || '00' AS INTEGER) * 36, 0)
                    + coalesce(TRY_CAST(regexp_extract(tidy, {literal(_OFFSET)}, 3)[1]
                        || regexp_extract(tidy, {literal(_OFFSET)}, 4) AS INTEGER) * 60, 0) END AS seconds_east
        FROM (SELECT written, trim({tidy}) AS tidy FROM ({_DISTINCT}))""")

    def parsed(dates: tuple[str, ...], more: tuple[str, ...] = ()) -> str:
        formats = [date + clock for date, clock in product(dates, _CLOCKS)] + list(more)
        return f"try_strptime(local, [{', '.join(map(literal, formats))}])"

    def time(order: str) -> str:
        local = f"CASE WHEN ordered THEN {parsed(_ORDERS[order])} ELSE {parsed(_PLAIN_DATES, _ODD_FORMS)} END"
        return _plausible(f"""CASE WHEN seconds_east IS NULL THEN epoch_us({local}::TIMESTAMPTZ)
            ELSE epoch_us({local}) - seconds_east * 1000000::BIGINT END""")

    times = ", ".join(f'{time(order)} AS "{order}"' for order in orders)
    database.run(f"CREATE TABLE spellings AS SELECT written, ordered, {times} FROM tidied; DROP TABLE tidied")


def _settle(database: Database, where: str) -> str:
    """The order that reads more of the column. With dots, the day comes first by convention."""
    days, months, example = database.run(f"""
        SELECT count("{DAY_FIRST}"), count("{MONTH_FIRST}"),
            min(written) FILTER ("{DAY_FIRST}" <> "{MONTH_FIRST}" AND NOT regexp_matches(written, '^\\d+\\.'))
        FROM spellings""")[0]
    if days == months and example:
        raise InputError(
            f"{where}: dates such as {example!r} may have the day or the month first. "
            f"Say which with --time-format {DAY_FIRST} or --time-format {MONTH_FIRST}."
        )
    return DAY_FIRST if days >= months else MONTH_FIRST
