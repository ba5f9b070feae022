"""From the table `events` to a log: ids become indices, and rows become histories in order."""

from __future__ import annotations

import tempfile
from typing import Any

import numpy as np

from nextpick.data import limits
from nextpick.data.files.database import Database
from nextpick.data.files.table import Column
from nextpick.data.files.times import number
from nextpick.data.histories import NO_TIME, Histories
from nextpick.data.log import Log, owner_numbers, reordered
from nextpick.data.ragged import run_starts
from nextpick.data.report import Report
from nextpick.data.vocabulary import Vocabulary

BATCH_ROWS = 1 << 20
MAPPED_FROM = 20_000_000  # events from which arrays lie in temporary files, so that the system can page them out
NEWEST_FIRST_STEPS = 20  # steps back in time that show a habit, where times are finer than dates
# Items are sorted, so that their numbers do not depend on the order of the rows.
ID_ORDERS = {
    "item": "item",
    "user": "min(position)",
    "session": "min(position)",
    "type": "type",
    "source": "min(position)",
}
ID_LIMITS = {"item": limits.ITEMS, "type": limits.TYPES, "source": limits.SOURCES}


def build_log(database: Database, roles: set[str], report: Report, newest_first: bool | None) -> Log:
    ids: dict[str, Any] = {f"{role}s": _number_ids(database, role, roles, report.name) for role in ID_ORDERS}
    arrays = _sorted_events(database, roles, ids)
    opens, positions = run_starts(arrays.pop("owner")), arrays.pop("position")
    offsets, n_users = np.append(opens.nonzero()[0], len(opens)), len(ids["users"])
    if "sources" in arrays:
        arrays["sources"] = arrays["sources"][offsets[:-1]]
    histories = Histories(offsets, users=owner_numbers(n_users, len(offsets) - 1 - n_users), **arrays)
    if newest_first is None:
        newest_first = "step" not in roles and _runs_backwards(database, histories, positions)
    if newest_first:
        histories = reordered(histories, _ties_reversed(histories))
        report = report.remarking("Rows run newest first, so ties were reversed too; --no-newest-first keeps them.")
    log = Log(histories, report=report, **ids)
    longest = int(histories.lengths.argmax())
    limits.HISTORY.check(int(histories.lengths[longest]), f"The history of {log.owners[longest]!r}")
    return log


def _number_ids(database: Database, role: str, roles: set[str], name: str) -> Vocabulary:
    """Also makes the table of (id, n) that turns the role's ids into indices."""
    if role not in roles:
        return Vocabulary()
    anonymous_first = "min(position) FILTER (user IS NULL) NULLS LAST, " * (role == "session" and "user" in roles)
    count = database.value(f"""
        CREATE TABLE {role}s AS
        SELECT "{role}" AS id, (row_number() OVER (ORDER BY {anonymous_first}{ID_ORDERS[role]}) - 1)::INTEGER AS n
        FROM events WHERE id NOT NULL GROUP BY id""")
    if role in ID_LIMITS:
        ID_LIMITS[role].check(count, name)
    return Vocabulary(database.connection.sql(f"SELECT id FROM {role}s ORDER BY n").fetchnumpy()["id"])


def _sorted_events(database: Database, roles: set[str], ids: dict[str, Vocabulary]) -> dict[str, np.ndarray]:
    present = [name for name, vocabulary in ids.items() if len(vocabulary)]
    owners = {"users": "users.n", "sessions": f"{len(ids['users'])} + sessions.n"}
    columns: dict[str, tuple[str, Any]] = {
        "owner": (f"coalesce({', '.join(sql for name, sql in owners.items() if name in present)})", np.int32),
        "position": ("position", np.int32),
        "items": ("items.n", np.int32),
    }
    if "time" in roles:
        columns["times"] = (f"coalesce(time, {NO_TIME})", np.int64)
    if "users" in present and "sessions" in present:
        columns["sessions"] = ("coalesce(sessions.n, -1)", np.int32)
    if "types" in present:
        columns["types"] = ("coalesce(types.n, -1)", np.int16)
    if "sources" in present:
        columns["sources"] = ("coalesce(sources.n, 0)", np.int16)
    if "thinned" in roles:
        columns["thinned"] = ("coalesce(lower(thinned) = 'true', false)::TINYINT", np.bool_)
    order = ["owner", *(["times"] if "time" in roles else [])]
    if "step" in roles:  # steps count from the start of a session, so two sessions of one day must not interleave
        order += [*(["sessions.n"] if "sessions" in columns else []), number(Column("step"))]
    joins = " ".join(f'LEFT JOIN {name} ON "{name.removesuffix("s")}" = {name}.id' for name in present)
    return _fetch(database, columns, f"FROM events {joins} ORDER BY {', '.join(order)}, position")


def _fetch(database: Database, columns: dict[str, tuple[str, Any]], rows: str) -> dict[str, np.ndarray]:
    count = database.value("SELECT count(*) FROM events")
    arrays = {name: _empty(count, dtype) for name, (_, dtype) in columns.items()}
    select = ", ".join(f'{sql} AS "{name}"' for name, (sql, _) in columns.items())
    done = 0
    for batch in database.connection.sql(f"SELECT {select} {rows}").to_arrow_reader(BATCH_ROWS):
        for name, array in arrays.items():
            array[done : done + len(batch)] = np.from_dlpack(batch[name])
        done += len(batch)
    return arrays


def _empty(count: int, dtype: Any) -> np.ndarray:
    if count < MAPPED_FROM:
        return np.empty(count, dtype)
    with tempfile.TemporaryFile() as file:
        return np.asarray(np.memmap(file, dtype, "w+", shape=count))


def _tie_starts(histories: Histories) -> np.ndarray:
    starts = np.zeros(histories.n_events, dtype=bool) if histories.times is None else run_starts(histories.times)
    starts[histories.starts] = True
    return starts


def _ties_reversed(histories: Histories) -> np.ndarray:
    starts = _tie_starts(histories).nonzero()[0]
    sizes = np.diff(starts, append=histories.n_events)
    return (2 * starts + sizes - 1).repeat(sizes) - np.arange(histories.n_events)


def _runs_backwards(database: Database, histories: Histories, positions: np.ndarray) -> bool:
    """Whether, nearly without exception, a history's later events stand higher in the file than its earlier ones."""
    steps = _tie_starts(histories)
    if steps.all():
        return False
    steps[histories.starts] = False
    count = int(steps.sum())

    def backwards(positions: np.ndarray) -> bool:
        return bool((steps[1:] & (positions[1:] < positions[:-1])).sum() >= 0.98 * count)

    if not (count and backwards(positions) and backwards(positions[_ties_reversed(histories)])):
        return False
    dates_only = "SELECT bool_and(make_timestamptz(time)::TIMESTAMP::TIME = '00:00') FROM events"
    return count >= NEWEST_FIRST_STEPS or database.value(dates_only)
