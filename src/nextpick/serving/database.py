"""Connections and transactions, for SQLite and PostgreSQL alike."""

from __future__ import annotations

import os
import secrets
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from filelock import FileLock
from sqlalchemy.dialects import postgresql, sqlite

from nextpick.errors import InputError
from nextpick.serving.tables import SCHEMA_VERSION, metadata, state

PATIENCE = 10  # seconds before a database that does not answer counts as down
SQLITE_PRAGMAS = "PRAGMA synchronous = FULL; PRAGMA secure_delete = ON; PRAGMA mmap_size = 1073741824"
SCHEMA_LOCK = 0x6E65787470696B  # any number, as long as every nextpick uses the same

_NEXT_REVISION = state.update().values(revision=state.c.revision + 1).returning(state.c.revision)


class DatabaseDownError(InputError):
    """The database cannot be used just now. The message holds no password."""


def default_location(model_folder: str | os.PathLike[str]) -> str:
    """Beside the model folder, so that replacing the folder leaves it alone."""
    return f"{os.path.abspath(model_folder)}.db"  # noqa: PTH100  (resolving a link would tie it to one target)


def parse_url(location: str | os.PathLike[str]) -> sa.URL:
    """A postgresql:// or sqlite:/// URL, or the path of a SQLite file."""
    text = str(location)
    try:
        url = sa.make_url(text) if "://" in text else sa.URL.create("sqlite", database=text)
    except (sa.exc.ArgumentError, ValueError):
        url = sa.URL.create("unknown")
    if url.get_backend_name() in ("postgresql", "postgres") and "@" not in (url.host or ""):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:") and "password=" not in text:
        return sa.URL.create("sqlite", database=str(Path(url.database or "").resolve()))
    raise InputError(
        "--db is postgresql://user:password@host/name, sqlite:///FILE, or the path of a SQLite file. "
        "Write an @ in a password as %40."
    )


class Database:
    def __init__(self, location: str | os.PathLike[str], *, create: bool) -> None:
        url = parse_url(location)
        self.file = Path(url.database or "") if url.drivername == "sqlite" else None
        self.name = str(self.file or url.set(drivername="postgresql", query={}))  # str() hides the password
        self.insert: Any = sqlite.insert if self.file else postgresql.insert  # these know ON CONFLICT
        self._writer, self._reader = self._engine(url), self._engine(url, isolation_level="AUTOCOMMIT")
        if create:
            self._create()
        self.salt = self._checked_salt()

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        with self._reporting(), self._reader.connect() as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[tuple[sa.Connection, int]]:
        """A transaction and its revision. Counting the revision locks its row, so writers take turns everywhere."""
        with self._reporting(), self._file_lock(), self._writer.begin() as connection:
            yield connection, connection.execute(_NEXT_REVISION).scalar_one()

    def copy(self, connection: sa.Connection, table: sa.Table, columns: Sequence[str], rows: list[Any]) -> None:
        """Insert tuples through the driver, which is several times faster than through SQLAlchemy's parameters."""
        target = f"{table.name} ({', '.join(columns)})"
        if self.file:
            connection.exec_driver_sql(f"INSERT INTO {target} VALUES ({', '.join('?' * len(columns))})", rows)
            return
        with closing(connection.connection.cursor()) as cursor, cursor.copy(f"COPY {target} FROM STDIN") as stream:
            for row in rows:
                stream.write_row(row)

    def close(self) -> None:
        self._writer.dispose()
        self._reader.dispose()

    def _engine(self, url: sa.URL, **options: Any) -> sa.Engine:
        timeouts = {"timeout": PATIENCE} if self.file else {"connect_timeout": 3, "tcp_user_timeout": PATIENCE * 1000}
        try:
            engine = sa.create_engine(
                url, connect_args=timeouts, hide_parameters=True, pool_pre_ping=not self.file, **options
            )
        except ImportError as error:
            raise InputError("PostgreSQL needs its driver: pip install 'nextpick[postgres]'") from error
        if self.file:
            sa.event.listen(engine, "connect", _configure_sqlite)
        return engine

    def _file_lock(self) -> AbstractContextManager[Any]:
        """SQLite's own wait sleeps for long, and before 3.51.3 its writers can race with a checkpoint."""
        if self.file is None:
            return nullcontext()
        return FileLock(f"{self.file}.lock").acquire(timeout=PATIENCE, poll_interval=0.0005)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (sa.exc.DBAPIError, sa.exc.TimeoutError, OSError, self._writer.dialect.loaded_dbapi.Error) as error:
            cause = str(getattr(error, "orig", error)).partition("\n")[0].rstrip(". ")
            raise DatabaseDownError(f"Cannot use the database {self.name}: {cause}.") from None

    def _create(self) -> None:
        with self._reporting():
            if self.file:
                self.file.touch(0o600)  # it holds what people did
        with self._reporting(), self._file_lock(), self._writer.begin() as connection:
            if self.file:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(SCHEMA_LOCK)))
            if not sa.inspect(connection).has_table(state.name):
                metadata.create_all(connection)
                first = {"schema_version": SCHEMA_VERSION, "salt": secrets.token_bytes(16)}
                connection.execute(state.insert().values(**first, revision=0, items_revision=0))

    def _checked_salt(self) -> bytes:
        missing = InputError(f"There is no nextpick store at {self.name}. `nextpick serve` makes one.")
        if self.file and not self.file.is_file():
            raise missing
        with self.reading() as connection:
            if not sa.inspect(connection).has_table(state.name):
                raise missing
            if (version := connection.scalar(sa.select(state.c.schema_version))) != SCHEMA_VERSION:
                raise InputError(
                    f"The store at {self.name} has schema version {version}, and this nextpick reads "
                    f"{SCHEMA_VERSION}. Upgrade nextpick, or name another database with --db."
                )
            return connection.execute(sa.select(state.c.salt)).scalar_one()


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.executescript(SQLITE_PRAGMAS)
