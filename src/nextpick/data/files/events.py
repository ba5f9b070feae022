"""The rows of a log, copied into the table `events`, checked and filtered."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

from nextpick.data import limits
from nextpick.data.files.database import Database, literal
from nextpick.data.files.dates import read_dates
from nextpick.data.files.opening import open_tables
from nextpick.data.files.roles import find_roles, wanted_columns
from nextpick.data.files.table import PREVIOUS, SKIPPING, Column, Table, damaged
from nextpick.data.files.text import Hints
from nextpick.data.files.times import kind_of, number, quick_time
from nextpick.data.options import ReadOptions
from nextpick.data.report import Report
from nextpick.errors import InputError, listed

# Beside a session column these mean that nobody was signed in. As items, and as users alone, they are ids.
NOBODY = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None", "\\N")
IS_GIVEN = f"NOT IN ({', '.join(map(literal, NOBODY))})"


@dataclass(frozen=True)
class Part:
    """One file's rows in `events`."""

    table: Table
    roles: dict[str, str]
    first_row: int


@dataclass(frozen=True)
class Removal:
    """Rows to take out. Those with a `fault` in the column for `role` stop the reading, unless it skips bad rows."""

    condition: str
    step: str = SKIPPING
    role: str = ""
    fault: str = ""
    shown: str = "item"  # SQL for the value to quote


def load_events(database: Database, source: Any, options: ReadOptions) -> tuple[set[str], Report]:
    """Returns the roles that `events` has columns for, and what was done."""
    parts, rows, misshapen = _copy_parts(database, source, options)
    first, roles = parts[0], set(parts[0].roles)
    name = first.table.name if len(parts) == 1 else str(source)
    remarks = [] if first.table.has_header else ["There is no header, so columns were guessed; --columns names them."]
    if "time" in roles and not database.value("SELECT count(time) + count(written) FROM events"):
        roles -= {"time", "clock"}
    if "time" in roles:
        where = f"{name}, column {first.roles['time']!r}"
        remarks += [read_dates(database, options.time_format, where), _on_numbers(first, options)]
    else:
        remarks.append("There are no times, so each history is in file order.")
    remarks += _on_ids(first)
    _check_types(database, options)
    removed = _remove(database, parts, _removals(database, first, roles, options), options.skip_bad_rows)
    removed[SKIPPING] += misshapen
    report = Report(
        name=name,
        columns={role: column for role, column in first.roles.items() if role in roles},
        ignored=tuple(column for column in first.table.columns if column not in first.roles.values()),
        rows=rows + misshapen,
        removed={step: count for step, count in removed.items() if count},
        remarks=tuple(filter(None, remarks)),
    )
    if sum(removed.values()) == report.rows:
        raise InputError(" ".join([f"Nothing to learn from {name}:", *report.removals(), "Loosen the filters."]))
    return roles, report


def _copy_parts(database: Database, source: Any, options: ReadOptions) -> tuple[list[Part], int, int]:
    hints = Hints(options.encoding, options.columns, wanted_columns(options), skip_bad_rows=options.skip_bad_rows)
    parts: list[Part] = []
    rows = misshapen = 0
    for table in open_tables(database, source, hints, unnest=True):
        if table.is_empty:  # a day without events, among daily files
            continue
        roles = find_roles(table, options)
        if parts and (unshared := set(roles) ^ set(parts[0].roles)):
            raise InputError(
                f"Only one of {parts[0].table.name} and {table.name} has a {min(unshared)} column. "
                "The files of a glob need the same columns; a recipe mixes unlike files."
            )
        statement = "INSERT INTO events BY NAME" if parts else "CREATE TABLE events AS"
        parts.append(Part(table, roles, rows))
        values, steps = _values(table, roles, options)
        rows += table.copy(statement, values, rows, steps)
        limits.EVENTS.check(rows, table.name if len(parts) == 1 else str(source))
        count, message = table.misshapen()
        if count and not options.skip_bad_rows:
            raise damaged(message, count)
        misshapen += count
    if not rows + misshapen:
        raise InputError(f"Nothing to learn: {table.name} has a header but 0 rows. Export it again.")
    return parts, rows, misshapen


def _values(table: Table, roles: dict[str, str], options: ReadOptions) -> tuple[dict[str, str], list[str]]:
    """SQL for each column of `events`, and the steps that lead to the time."""
    values = {role: table.columns[column].text for role, column in roles.items() if role not in ("time", "clock")}
    if "user" in values and "session" in values:
        for role in ("user", "session"):
            values[role] = f"CASE WHEN {values[role]} {IS_GIVEN} THEN {values[role]} END"
    if "type" in values:
        values["type"] = f"lower({values['type']})"
    if "time" not in roles:
        return values, []
    column, kind = table.columns[roles["time"]], kind_of(table.sample[roles["time"]])
    if "clock" in roles:
        date = rf"regexp_replace({column.text}, '[ T]00:00:00\S*$', '')"
        column, kind = Column(f"concat_ws(' ', {date}, {table.columns[roles['clock']].text})"), "moment"
    values |= {"time": PREVIOUS, "written": f"CASE WHEN {PREVIOUS} IS NULL THEN {column.text} END"}
    return values, quick_time(column, kind, options.time_format)


def _on_numbers(part: Part, options: ReadOptions) -> str:
    sample = part.table.sample[part.roles["time"]]
    if sample and all(re.fullmatch(r"\d[.,]\d{1,6}[eE]\+\d+", value) for value in sample):
        return f"Times such as {sample[0]} were probably rounded by a spreadsheet. Equal ones are in file order."
    guess = None if options.time_format else {"count": "seconds", "serial": "a spreadsheet's days"}.get(kind_of(sample))
    return f"Times are small numbers, taken as {guess}; --time-format names another unit." if guess else ""


def _on_ids(part: Part) -> list[str]:
    """Ids stay as written, even where that is probably not what the user meant."""
    samples = {role: part.table.sample[part.roles[role]] for role in ("user", "item") if role in part.roles}
    remarks = [
        f"The {role} ids are written like {ids[0]!r}, which is another id than {ids[0][:-2]!r}."
        for role, ids in samples.items()
        if ids and all(id_.endswith(".0") for id_ in ids)
    ]
    if "session" not in part.roles and (nobody := set(NOBODY).intersection(samples["user"])):
        remarks.append(f"{min(nobody)!r} counts as one user. Beside a session column, such rows would be anonymous.")
    return remarks


def _check_types(database: Database, options: ReadOptions) -> None:
    if wanted := [name.lower() for name in options.event_type]:
        present = [name for (name,) in database.run("SELECT DISTINCT type FROM events WHERE type NOT NULL ORDER BY 1")]
        if not set(wanted) & set(present):
            raise InputError(f"No event has the type {' or '.join(wanted)}. The types are: {listed(present)}.")


def _removals(database: Database, part: Part, roles: set[str], options: ReadOptions) -> list[Removal]:
    ids = [role for role in ("user", "session", "item") if role in roles]
    header = " AND ".join(f'"{role}" = {literal(part.roles[role])}' for role in ids)
    removals = [Removal(header, "Leaving out repeated headers")]
    # Rows of other types may well have no item, so this filter goes before the checks.
    if options.event_type:
        kept = ", ".join(literal(name.lower()) for name in options.event_type)
        removals.append(Removal(f"coalesce(type, '') NOT IN ({kept})", "--event-type"))
    removals += [
        Removal("item IS NULL", role="item", fault="the item is blank"),
        Removal(" AND ".join(f'"{role}" IS NULL' for role in ids[:-1]), role=ids[0], fault=f"the {ids[0]} is blank"),
    ]
    too_long = f"the id is longer than the limit of {limits.ID_BYTES:,} bytes"
    removals += [Removal(f'strlen("{role}") > {limits.ID_BYTES}', role=role, fault=too_long) for role in ids]
    if "time" in roles:
        fault = "{!r} is not a time (--time-format describes an unusual spelling)"
        removals.append(Removal("time IS NULL AND written NOT NULL", role="time", fault=fault, shown="written"))
        blank = "time IS NULL"
        if "source" in roles:  # one source of a mix may have no times at all
            timed = database.run("SELECT DISTINCT source FROM events WHERE time NOT NULL")
            blank += f" AND source IN ({', '.join(['NULL', *(literal(name) for (name,) in timed)])})"
        removals.append(Removal(blank, role="time", fault="the time is blank"))
    for role in {"step", "rating"} & roles:
        unread = f"{role} {IS_GIVEN} AND {number(Column(role))} IS NULL"
        removals.append(Removal(unread, role=role, fault="{!r} is not a number", shown=role))
    if options.min_rating is not None:
        enough = f"{number(Column('rating'))} BETWEEN {options.min_rating} AND 1e308"
        removals.append(Removal(f"NOT coalesce({enough}, false)", "--min-rating"))
    return removals


def _remove(database: Database, parts: list[Part], removals: list[Removal], skip_bad_rows: bool) -> dict[str, int]:
    """Delete the rows, and count them by the first step that takes them."""
    verdict = f"CASE {' '.join(f'WHEN {removal.condition} THEN {at}' for at, removal in enumerate(removals))} END"
    found = database.run(f"""
        SELECT {verdict} AS verdict, count(*), min(position) FROM events
        WHERE verdict NOT NULL GROUP BY 1 ORDER BY 1""")
    faults = [(row, removals[at], count) for at, count, row in found if removals[at].fault]
    if faults and not skip_bad_rows:
        row, removal, _ = min(faults, key=lambda fault: fault[0])
        part = [part for part in parts if part.first_row <= row][-1]
        fault = removal.fault.format(database.value(f"SELECT {removal.shown}[:80] FROM events WHERE position = {row}"))
        where = f"{part.table.name}, {part.table.locate(row - part.first_row)}, column {part.roles[removal.role]!r}"
        raise damaged(f"{where}: {fault}.", sum(count for *_, count in faults))
    removed = {SKIPPING: 0}
    for at, count, _ in found:
        removed[removals[at].step] = removed.get(removals[at].step, 0) + count
    if found:
        database.run(f"DELETE FROM events WHERE {verdict} NOT NULL")
    return removed
