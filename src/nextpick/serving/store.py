"""The store: events, each owner's profile, availability, and who was erased.

To learn from what a service has gathered:

    with Store(url) as store:                      # a URL, or the path of a SQLite file
        events = store.read_events()               # user, session, item, time, type
        gone = store.erased_among(model.log.users)

An erased user who comes back starts afresh. So drop `gone` from the model's log first, and then add `events`.
"""

from __future__ import annotations

import hashlib
import os
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import sqlalchemy as sa

from nextpick.data.histories import NO_TIME
from nextpick.data.queries import Event
from nextpick.data.ragged import chunks
from nextpick.serving.database import Database
from nextpick.serving.tables import SESSION, USER, erased, events, items, owners, receipts, state

if TYPE_CHECKING:
    import polars as pl

KEYS_AT_ONCE = 5000  # well under either database's limit on parameters
ROWS_AT_ONCE = 100_000
VISIT = "\0"  # before a session's id among the erased; no posted id holds it

COLUMNS = ("owner", "item", "time", "type", "session")
Row = tuple[str, str, int | None, str | None, str | None]  # an event, in those columns


class Posted(NamedTuple):
    """An event as it arrives. It has a user, a session or both."""

    item: str
    user: str | None = None
    session: str | None = None
    time: int = NO_TIME  # then the time of arrival counts
    type: str | None = None
    id: str | None = None


class Standing(NamedTuple):
    """An owner's row. The profile is None until it is derived from the events of this revision."""

    owner: str
    revision: int
    joined: str | None
    model: str | None
    profile: bytes | None


def _among(column: sa.Column[Any], *columns: Any) -> sa.Select[Any]:
    return sa.select(*columns).where(column.in_(sa.bindparam("keys", expanding=True)))


# Built once, because building a statement costs more than running it.
_STANDINGS = _among(owners.c.owner, owners)
_EVENTS = _among(events.c.owner, *events.c[COLUMNS]).order_by(events.c.owner, events.c.arrival)
_SESSIONS = _among(owners.c.owner, owners.c.owner, owners.c.joined)
_RECEIPTS = _among(receipts.c.digest, receipts)
_ERASED = _among(erased.c.digest, erased)
_ITEMS_REVISION = sa.select(state.c.items_revision)
_ADD_RECEIPT = receipts.insert()
_MOVE_EVENTS = events.update().where(events.c.owner == sa.bindparam("visitor"))
_SAVE_PROFILE = owners.update().where(owners.c.owner == sa.bindparam("who"), owners.c.revision == sa.bindparam("at"))
_TOUCH = sa.text(
    f"INSERT INTO {owners.name} (owner, revision, joined) VALUES (:owner, :revision, :joined) ON CONFLICT (owner) "
    "DO UPDATE SET revision = excluded.revision, joined = excluded.joined, model = NULL, profile = NULL"
)


class Store:
    def __init__(self, location: str | os.PathLike[str], *, create: bool = False) -> None:
        self.database = Database(location, create=create)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()

    def read_events(self) -> pl.DataFrame:
        """Every event, imported or posted, in order of arrival. An anonymous one has a session and a null user."""
        import polars as pl

        schema = pl.Schema(
            {"user": pl.String(), "session": pl.String(), "item": pl.String(), "time": pl.Int64(), "type": pl.String()}
        )
        select = sa.select(*events.c["owner", "session", "item", "time", "type"]).order_by(events.c.arrival)
        with self.database.reading() as connection:
            parts = connection.execute(select).partitions(ROWS_AT_ONCE)
            frames = [pl.DataFrame([*map(tuple, part)], schema, orient="row") for part in parts]
        owner = pl.col("user")
        return pl.concat([schema.to_frame(), *frames]).with_columns(
            pl.when(owner.str.starts_with(USER)).then(owner.str.strip_prefix(USER)),
            pl.col("time").cast(pl.Datetime("us", "UTC")),
        )

    def erased_among(self, users: Iterable[str]) -> set[str]:
        """Those of these users who have ever been erased. Their ids are not kept, so they cannot be listed."""
        digests = {self._digest(user): user for user in users}
        with self.database.reading() as connection:
            return {digests[digest] for (digest,) in _rows(connection, _ERASED, digests)}

    def erased_sessions_among(self, sessions: Iterable[str]) -> set[str]:
        """Those of these sessions in which someone logged in who was then erased."""
        return {id_.removeprefix(VISIT) for id_ in self.erased_among(VISIT + session for session in sessions)}

    def add(self, posts: Sequence[Sequence[Posted]]) -> list[int]:
        """Commit several requests' events at once. Gives how many of each were new."""
        with self.database.writing() as (connection, revision):
            fresh = self._without_repeats(connection, posts)
            flat = [event for post in fresh for event in post]
            sessions = {SESSION + event.session for event in flat if event.session is not None}
            joined: dict[str, str | None] = dict(_rows(connection, _SESSIONS, sessions))
            now = time.time_ns() // 1000
            rows: list[Row] = []
            changed: dict[str, str | None] = {}  # owner -> whom it has joined
            logins: list[dict[str, str]] = []
            for item, user, session, moment, type_, _ in flat:
                visitor = f"{SESSION}{session}"
                owner = joined.get(visitor) or visitor if user is None else USER + user
                if user is not None and session is not None and joined.get(visitor) != owner:
                    if joined.get(visitor) is None:
                        logins.append({"visitor": visitor, "owner": owner})
                    joined[visitor] = changed[visitor] = owner
                changed[owner] = None
                moment = now if moment == NO_TIME else moment
                rows.append((owner, item, moment, type_, session))
            self.append(connection, revision, rows, changed)
            if logins:
                connection.execute(_MOVE_EVENTS, logins)
        return [len(post) for post in fresh]

    def append(
        self, connection: sa.Connection, revision: int, rows: list[Row], changed: Mapping[str, str | None]
    ) -> None:
        """Add events, and drop the profiles of the owners that `changed` maps to whom they have joined, or to None."""
        if rows:
            self.database.copy(connection, events, COLUMNS, rows)
            touched = [{"owner": key, "revision": revision, "joined": to} for key, to in changed.items()]
            connection.execute(_TOUCH, touched)

    def erase(self, user: str) -> None:
        owner = USER + user
        with self.database.writing() as (connection, _):
            visits = sa.select(events.c.session).where(events.c.owner == owner, events.c.session.is_not(None))
            ids = [user, *(VISIT + session for session in connection.scalars(visits.distinct()))]
            connection.execute(events.delete().where(events.c.owner == owner))
            connection.execute(owners.delete().where((owners.c.owner == owner) | (owners.c.joined == owner)))
            digests = [{"digest": self._digest(id_)} for id_ in ids]
            connection.execute(self.database.insert(erased).on_conflict_do_nothing(), digests)

    def standings(self, keys: Sequence[str]) -> tuple[int, list[Standing | None]]:
        """The revision of the items, and each owner's row. A session in which someone logged in gives theirs."""
        with self.database.reading() as connection:
            found = {row[0]: Standing(*row) for row in _rows(connection, _STANDINGS, set(keys))}
            users = {row.joined for row in found.values() if row.joined}
            found |= {row[0]: Standing(*row) for row in _rows(connection, _STANDINGS, users)}
            items_revision = connection.execute(_ITEMS_REVISION).scalar_one()
        return items_revision, [found.get(row.joined) if row and row.joined else row for row in map(found.get, keys)]

    def histories(self, keys: Iterable[str]) -> dict[str, list[Event]]:
        """Each owner's events, in order of arrival."""
        found: dict[str, list[Event]] = {key: [] for key in keys}
        with self.database.reading() as connection:
            for owner, item, moment, type_, session in _rows(connection, _EVENTS, found):
                found[owner].append(Event(item, NO_TIME if moment is None else moment, type_, session))
        return found

    def save_profiles(self, standings: Iterable[Standing]) -> None:
        """A profile is dropped if its owner's events have changed since its revision."""
        rows = [{"who": row.owner, "at": row.revision, "model": row.model, "profile": row.profile} for row in standings]
        with self.database.writing() as (connection, _):
            connection.execute(_SAVE_PROFILE, rows)

    def stale_users(self, model: str, after: str, count: int) -> list[Standing]:
        """The next users, in the order of their keys, who have no profile from this model."""
        stale = owners.c.model.is_distinct_from(model) & owners.c.owner.startswith(USER) & (owners.c.owner > after)
        with self.database.reading() as connection:
            rows = connection.execute(sa.select(owners).where(stale).order_by(owners.c.owner).limit(count))
            return [Standing(*row) for row in rows]

    def set_available(self, item: str, available: bool) -> None:
        with self.database.writing() as (connection, revision):
            connection.execute(items.delete().where(items.c.item == item))
            connection.execute(items.insert().values(item=item, available=available))
            connection.execute(state.update().values(items_revision=revision))

    def availability(self) -> dict[str, bool]:
        """The items whose availability was set through the service."""
        with self.database.reading() as connection:
            return {row.item: row.available for row in connection.execute(sa.select(items))}

    def _without_repeats(self, connection: sa.Connection, posts: Sequence[Sequence[Posted]]) -> list[list[Posted]]:
        digests = {event.id: self._digest(event.id) for post in posts for event in post if event.id is not None}
        new = set(digests.values()) - {digest for (digest,) in _rows(connection, _RECEIPTS, digests.values())}
        if new:
            connection.execute(_ADD_RECEIPT, [{"digest": digest} for digest in new])
        unspent = {id_: True for id_, digest in digests.items() if digest in new}
        return [[event for event in post if event.id is None or unspent.pop(event.id, False)] for post in posts]

    def _digest(self, id_: str) -> bytes:
        return hashlib.blake2b(id_.encode(), digest_size=16, salt=self.database.salt).digest()


def _rows(connection: sa.Connection, select: sa.Select[Any], keys: Iterable[Any]) -> list[Any]:
    keys = list(keys)
    parts = chunks(len(keys), KEYS_AT_ONCE)
    return [row for part in parts for row in connection.execute(select, {"keys": keys[part]}).all()]
