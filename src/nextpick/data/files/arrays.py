"""From the table `events` to arrays: ids become indices."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from nextpick.data import limits
from nextpick.data.files.database import Database
from nextpick.data.files.ordering import POSITION_BITS, Rows
from nextpick.data.files.table import Column
from nextpick.data.files.times import number
from nextpick.data.histories import NO_TIME
from nextpick.data.report import Report
from nextpick.data.spilling import allocated
from nextpick.data.vocabulary import Vocabulary

BATCH_ROWS = 1 << 20
ID_ORDERS = {
    "item": "item",  # sorted, so that their numbers do not depend on the order of the rows
    "user": "min(position)",
    "session": "min(position)",
    "type": "type",
    "source": "min(position)",
}
ID_LIMITS = {"item": limits.ITEMS, "type": limits.TYPES, "source": limits.SOURCES}


def fetch_events(database: Database, roles: set[str], report: Report) -> tuple[Rows, dict[str, Any]]:
    """The rows, and the vocabularies under the names that `Log` has for them. Uses `events` up."""
    ids = {f"{role}s": _number_ids(database, role, roles, report.name) for role in ID_ORDERS}
    present = [name for name, vocabulary in ids.items() if len(vocabulary)]
    database.run("SET preserve_insertion_order = false")

    # A column at a time, so that each leaves DuckDB's memory as it arrives, and one table of ids has the cache.
    arrays = {}
    for name, (sql, dtype) in _columns(roles, present).items():
        arrays[name] = array = allocated(report.rows, dtype)
        for positions, values in _batches(database, ["position::BIGINT", sql], {name}.intersection(present)):
            array[positions] = values
        if name in ("times", "items"):
            database.run(f"ALTER TABLE events DROP {name.removesuffix('s')}")

    numbers = {"users": "users.n", "sessions": f"{len(ids['users'])} + sessions.n"}
    owners = [name for name in numbers if name in present]
    key = f"(coalesce({', '.join(numbers[name] for name in owners)})::BIGINT << {POSITION_BITS}) + position"
    keys, done = allocated(database.value("SELECT count(*) FROM events"), np.int64), 0
    for (some,) in _batches(database, [key], owners):
        keys[done : (done := done + len(some))] = some
    return Rows(keys, arrays), ids


def _batches(database: Database, values: list[str], vocabularies: Iterable[str]) -> Iterator[list[np.ndarray]]:
    joins = " ".join(f'LEFT JOIN {name} ON "{name.removesuffix("s")}" = {name}.id' for name in vocabularies)
    for batch in database.connection.sql(f"SELECT {', '.join(values)} FROM events {joins}").to_arrow_reader(BATCH_ROWS):
        yield [np.from_dlpack(column) for column in batch.columns]


def _columns(roles: set[str], vocabularies: list[str]) -> dict[str, tuple[str, Any]]:
    """The SQL and the type of each array."""
    columns: dict[str, tuple[str, Any]] = {}
    if "time" in roles:
        columns["times"] = (f"coalesce(time, {NO_TIME})", np.int64)
    columns["items"] = ("items.n", np.int32)
    if "step" in roles:
        columns["steps"] = (f"coalesce({number(Column('step'))}, 'inf')", np.float64)
    if "users" in vocabularies and "sessions" in vocabularies:
        columns["sessions"] = ("coalesce(sessions.n, -1)", np.int32)
    if "types" in vocabularies:
        columns["types"] = ("coalesce(types.n, -1)", np.int16)
    if "sources" in vocabularies:
        columns["sources"] = ("coalesce(sources.n, 0)", np.int16)
    if "thinned" in roles:
        columns["thinned"] = ("coalesce(lower(thinned) = 'true', false)::TINYINT", np.bool_)
    return columns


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
