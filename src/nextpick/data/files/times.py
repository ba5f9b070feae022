"""Times as microseconds since 1970 in UTC. Numbers and ISO dates are read here, as the rows are copied."""

from __future__ import annotations

import re
from typing import Literal

from nextpick.data.files.table import PREVIOUS, Column

Kind = Literal["epoch", "count", "serial", "date", "moment", "clock", "other"]

UNITS = {"s": "1e6", "ms": "1e3", "us": "1", "ns": "1e-3"}  # in microseconds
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


def kind_of(values: list[str]) -> Kind:
    """What most of a column's values look like. A few damaged ones do not change it."""
    values = values[:: len(values) // 200 + 1]
    shares = {
        kind: sum(bool(re.fullmatch(shape, value, re.IGNORECASE)) for value in values) / max(len(values), 1)
        for kind, shape in _SHAPES.items()
    }
    return next((kind for least in (0.9, 0.5) for kind, share in shares.items() if share >= least), "other")


def number(column: Column) -> str:
    """SQL for a number, also with a decimal comma or in groups of thousands."""
    text = column.text
    grouped, digits = rf"regexp_full_match({text}, '\d+(\D\d\d\d){{2,}}')", rf"regexp_replace({text}, '\D', '', 'g')"
    tidied = f"CASE WHEN {grouped} THEN {digits} ELSE replace({text}, ',', '.') END"
    return f"coalesce(TRY_CAST({column.sql} AS DOUBLE), TRY_CAST({tidied} AS DOUBLE))"


def quick_time(column: Column, kind: Kind, time_format: str | None) -> list[str]:
    """SQL for the times that can be read in only one way, and NULL for the others.

    Each step refers to the one before as PREVIOUS: DuckDB would compute a repeated expression again in every CASE.
    """
    if column.type.startswith(("TIMESTAMP", "DATE")):
        steps = [f"epoch_us({column.sql}::TIMESTAMPTZ)"]
    elif time_format in UNITS:
        steps = [number(column), f"{PREVIOUS} * {UNITS[time_format]}"]
    elif time_format == SPREADSHEET or (time_format is None and kind == "serial"):
        local = plausible(f"round(({PREVIOUS} - 25569) * 86400) * 1e6")  # day 25569 is 1 January 1970
        steps = [number(column), f"epoch_us(make_timestamp({local})::TIMESTAMPTZ)"]
    elif time_format not in (None, DAY_FIRST, MONTH_FIRST):
        steps = ["NULL::BIGINT"]
    elif kind in ("epoch", "count", "serial"):
        # From 1973 to the year 5000, no two units overlap.
        units = " ".join(f"WHEN abs({PREVIOUS}) < 1e17 / {scale} THEN {scale}" for scale in UNITS.values())
        steps = [number(column), f"{PREVIOUS} * CASE {units} END"]
    else:
        steps = [column.text, f"epoch_us(TRY_CAST({PREVIOUS} AS TIMESTAMPTZ))"]
    return [*steps, plausible(PREVIOUS)]


def plausible(microseconds: str) -> str:
    return f"CASE WHEN {microseconds} BETWEEN {EARLIEST} AND {LATEST} THEN ({microseconds})::BIGINT END"
