"""Bringing the users of a model's training log into the store."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import sqlalchemy as sa

from nextpick.data.histories import NO_TIME
from nextpick.data.log import Log
from nextpick.data.vocabulary import Vocabulary
from nextpick.serving.store import Row, Store
from nextpick.serving.tables import USER, events, imports

EVENTS_AT_ONCE = 25_000  # other writers wait for about this many
PAUSE = 0.002  # seconds between turns, in which a waiting writer takes the lock


def import_users(store: Store, version: str, log: Log) -> Iterator[int]:
    """Add what the store lacks, a transaction at a time, and yield how many users are done after each.

    The store records the progress. So workers share the job, and one that was cut short goes on where it stopped.
    """
    offsets, n_users = log.histories.offsets, len(log.users)
    progress = sa.select(imports.c.users).where(imports.c.model == version)
    while True:
        with store.database.writing() as (connection, revision):
            if (start := connection.scalar(progress) or 0) >= n_users:
                return
            end = min(n_users, int(offsets.searchsorted(offsets[start] + EVENTS_AT_ONCE)))
            gone = store.erased_among(log.users.ids[start:end])
            users = [user for user in range(start, end) if log.users[user] not in gone]
            rows = _lacking(connection, _rows(log, np.array(users, dtype=np.int64)))
            store.append(connection, revision, rows, dict.fromkeys(row[0] for row in rows))
            connection.execute(imports.delete().where(imports.c.model == version))
            connection.execute(imports.insert().values(model=version, users=end))
        yield end
        time.sleep(PAUSE)


def _rows(log: Log, users: np.ndarray) -> list[Row]:
    histories = log.histories.take(users)
    owners, nothing = [USER + log.users[user] for user in users], [None] * histories.n_events

    def named(indices: np.ndarray | None, names: Vocabulary) -> list[Any]:
        return nothing if indices is None else [names.ids[index] if index >= 0 else None for index in indices.tolist()]

    return list(
        zip(
            [owners[row] for row in histories.rows.tolist()],
            named(histories.items, log.items),
            nothing if histories.times is None else [None if t == NO_TIME else t for t in histories.times.tolist()],
            named(histories.types, log.types),
            named(None if log.session_rule else histories.sessions, log.sessions),  # a rule's sessions are cut afresh
            strict=True,
        )
    )


def _lacking(connection: sa.Connection, rows: list[Row]) -> list[Row]:
    """The store needs as many events of each user and item as the log has. It lacks the newest without a twin.

    Times only choose among them: a site's own log and the service seldom give one event the same time.
    """
    select = sa.select(*events.c["owner", "item", "time"]).where(events.c.owner.in_({row[0] for row in rows}))
    twins = Counter(map(tuple, connection.execute(select).all()))
    if not twins:
        return rows
    unmatched = []
    for row in rows:
        if twins[key := row[:3]]:
            twins[key] -= 1
        else:
            unmatched.append(row)
    spare = Counter((owner, item) for owner, item, _ in twins.elements())
    lacking = []
    for row in unmatched:
        if spare[pair := row[:2]]:
            spare[pair] -= 1
        else:
            lacking.append(row)
    return lacking
