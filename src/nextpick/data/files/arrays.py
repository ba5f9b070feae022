"""From the table `events` to arrays: ids become indices."""

from __future__ import annotations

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
    """The rows, and the vocabularies under the names that `Log` has for them."""
    ids = {f"{role}s": _number_ids(database, role, roles, report.name) for role in ID_ORDERS}
    present = [name for name, vocabulary in ids.items() if len(vocabulary)]
    columns = _columns(roles, present)
    owners = {"users": "users.n", "sessions": f"{len(ids['users'])} + sessions.n"}
    owner = f"coalesce({', '.join(sql for name, sql in owners.items() if name in present)})"
    select = ", ".join(f'{sql} AS "{name}"' for name, (sql, _) in columns.items())
    joins = " ".join(f'LEFT JOIN {name} ON "{name.removesuffix("s")}" = {name}.id' for name in present)
    query = f"SELECT {owner}::BIGINT AS owner, position::BIGINT AS position, {select} FROM events {joins}"

    keys = allocated(database.value("SELECT count(*) FROM events"), np.int64)
    arrays = {name: allocated(report.rows, dtype) for name, (_, dtype) in columns.items()}
    database.run("SET preserve_insertion_order = false")
    done = 0
    for batch in database.connection.sql(query).to_arrow_reader(BATCH_ROWS):
        values: dict[str, np.ndarray] = {name: np.from_dlpack(batch[name]) for name in batch.column_names}
        keys[done : done + len(batch)] = values["owner"] << POSITION_BITS | values["position"]
        for name, array in arrays.items():
            array[values["position"]] = values[name]
        done += len(batch)
    return Rows(keys, arrays), ids


def _columns(roles: set[str], vocabularies: list[str]) -> dict[str, tuple[str, Any]]:
    """The SQL and the type of each array."""
    columns: dict[str, tuple[str, Any]] = {"items": ("items.n", np.int32)}
    if "time" in roles:
        columns["times"] = (f"coalesce(time, {NO_TIME})", np.int64)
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
