"""Dates in other spellings than ISO.

They wait until the whole column is known, since one row anywhere may settle whether 01/02/2024 is in January.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product

import duckdb

from nextpick.data.files.database import Database, first_line, literal
from nextpick.data.files.times import DAY_FIRST, MONTH_FIRST, SPREADSHEET, UNITS, plausible
from nextpick.errors import InputError

ORDERS = {DAY_FIRST: "%d/%m/", MONTH_FIRST: "%m/%d/"}
CLOCKS = (" %H:%M:%S", " %H:%M", "", " %H:%M:%S.%f", " %I:%M:%S %p", " %I:%M %p")
NAMED_MONTHS = [
    weekday + date.format(month)
    for weekday, date, month in product(("", "%a ", "%A "), ("%d {} %Y", "{} %d %Y"), ("%b", "%B"))
]
CLEAR_DATES = ("%Y/%m/%d", "%Y%m%d", *NAMED_MONTHS, "%d/%b/%y", "%d/%b/%Y")
CLEAR_MOMENTS = ("%Y%m%d%H%M%S", "%Y%m%d%H%M", "%a %b %d %H:%M:%S %Y")
TIDYING = (  # fewer spellings need fewer formats
    (r"^(\d+)[-./年] ?(\w+)[-./月] ?(\d+)[日.]?", r"\1/\2/\3 "),
    (r"(\d)(ST|ND|RD|TH)\b", r"\1"),
    (r"上午 ?([\d:]+)", r"\1 AM"),
    (r"下午 ?([\d:]+)", r"\1 PM"),
    (r"(:\d\d),(\d)", r"\1.\2"),
    (r"^(\d{8})[T ](\d\d)(\d\d)(\d\d)", r"\1 \2:\3:\4"),
    (r" [T:](\d)|,| AT ", r" \1"),
    (r"[\s\pZ]+", " "),
)
ZONED = r"^(.*:\d\d(?:\.\d+)?(?: ?[AP]M)?) ?(?:(Z|UTC|GMT)|(?:UTC|GMT)?([-+])(\d\d):?(\d\d)?)( \d{4})?$"
UNREAD = "(SELECT DISTINCT written FROM events WHERE written NOT NULL)"


def read_dates(database: Database, time_format: str | None, where: str) -> str:
    """Fill `events.time` from `events.written`, where it is still empty. Returns a remark, if there is one."""
    if time_format in (*UNITS, SPREADSHEET) or not database.value("SELECT count(written) FROM events"):
        return ""
    if time_format is not None and time_format not in ORDERS:
        _by_pattern(database, time_format)
        return ""
    _tidy(database)
    order = time_format or _settle_order(database, where)
    short, long = (_parsed([ORDERS[order] + year]) for year in ("%y", "%Y"))  # %Y would read 24 as the year 24
    local = f"""CASE WHEN NOT ordered THEN {_parsed(CLEAR_DATES, CLEAR_MOMENTS)}
        WHEN strlen(split_part(split_part(local, ' ', 1), '/', 3)) = 2 THEN {short} ELSE {long} END"""
    utc = "if(seconds_east IS NULL, epoch_us(local::TIMESTAMPTZ), epoch_us(local) - seconds_east * 1000000)"
    _fill(database, f"SELECT written, {utc} AS moment FROM (SELECT * REPLACE ({local} AS local) FROM tidied)")
    ordered = database.value("SELECT bool_or(ordered) FROM tidied")
    database.run("DROP TABLE tidied")
    return f"Dates were read {order}." if ordered else ""


def _fill(database: Database, moments: str) -> None:
    database.run(
        f"UPDATE events SET time = {plausible('moment')} FROM ({moments}) dates WHERE events.written = dates.written"
    )


def _parsed(dates: Sequence[str], moments: Sequence[str] = ()) -> str:
    formats = [*(date + clock for date, clock in product(dates, CLOCKS)), *moments]
    return f"try_strptime(local, [{', '.join(map(literal, formats))}])"


def _by_pattern(database: Database, pattern: str) -> None:
    refusal = f"--time-format {pattern!r} is neither one of {', '.join([*ORDERS, *UNITS, SPREADSHEET])}, nor a pattern"
    if "%" not in pattern:
        raise InputError(f"{refusal} such as %d/%m/%Y.")
    try:
        moment = f"epoch_us(try_strptime(written, {literal(pattern)})::TIMESTAMPTZ)"
        _fill(database, f"SELECT written, {moment} AS moment FROM {UNREAD}")
    except duckdb.InvalidInputException as error:
        raise InputError(f"{refusal} such as %d/%m/%Y: {first_line(error)}.") from error


def _tidy(database: Database) -> None:
    """The table `tidied`: each spelling's local time, its offset if it has one, and whether it needs an order."""
    tidy = "upper(written)"
    for pattern, replacement in TIDYING:
        tidy = f"regexp_replace({tidy}, {literal(pattern)}, {literal(replacement)}, 'g')"
    zone = f"regexp_extract(tidy, {literal(ZONED)}, ['local', 'utc', 'sign', 'hours', 'minutes', 'year'])"
    east = "(found.sign || '1')::INTEGER * (found.hours::INTEGER * 3600 + ('0' || found.minutes)::INTEGER * 60)"
    # Most spellings are plain, and a large log has millions: those skip the patterns.
    plain = r"regexp_full_match(written, '\d+[-/.]\d+[-/.]\d+( [\d:]+)?')"
    database.run(f"""
        CREATE TABLE tidied AS
        WITH plain AS (SELECT written, {plain} AS plain FROM {UNREAD}),
        tidy AS (SELECT *, if(plain, replace(replace(written, '-', '/'), '.', '/'), trim({tidy})) AS tidy FROM plain),
        zoned AS (SELECT *, if(plain, NULL, {zone}) AS found FROM tidy)
        SELECT written, if(found.local <> '', found.local || found.year, tidy) AS local,
            CASE WHEN found.sign <> '' THEN {east} WHEN found.utc <> '' THEN 0 END::BIGINT AS seconds_east,
            strpos(tidy, '/') IN (2, 3) AND split_part(tidy, '/', 2) < 'A' AS ordered
        FROM zoned""")


def _settle_order(database: Database, where: str) -> str:
    """The order that reads more of the column. With dots, the day comes first by convention."""
    first, second = (f"TRY_CAST(split_part(local, '/', {part}) AS INTEGER)" for part in (1, 2))
    days, months, example = database.run(rf"""
        SELECT count(*) FILTER ({second} <= 12), count(*) FILTER ({first} <= 12),
            min(written) FILTER ({first} <> {second} AND greatest({first}, {second}) <= 12 AND '.' NOT IN written[:3])
        FROM tidied WHERE ordered""")[0]
    if days == months and example:
        raise InputError(
            f"{where}: dates such as {example!r} may have the day or the month first. "
            f"Say which with --time-format {DAY_FIRST} or --time-format {MONTH_FIRST}."
        )
    return DAY_FIRST if days >= months else MONTH_FIRST
