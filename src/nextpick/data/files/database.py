"""A scratch DuckDB database that spills to the temporary folder instead of running out of memory."""

from __future__ import annotations

import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb

from nextpick.errors import InputError

MEMORY_MB = 1750  # what DuckDB may hold before it spills
MEMORY_MB_PER_THREAD = 350  # many threads need more than that for their buffers
MOST_THREADS = 8


class Database:
    def __init__(self, connection: duckdb.DuckDBPyConnection, folder: Path) -> None:
        self.connection = connection
        self.folder = folder

    def run(self, sql: str) -> list[tuple[Any, ...]]:
        return self.connection.execute(sql).fetchall()

    def value(self, sql: str) -> Any:
        return self.run(sql)[0][0]

    def spare_path(self) -> Path:
        return self.folder / uuid.uuid4().hex


@contextmanager
def scratch_database(timezone: str) -> Iterator[Database]:
    with tempfile.TemporaryDirectory(prefix="nextpick-") as folder:
        config: dict[str, Any] = {"autoinstall_known_extensions": False, "temp_directory": f"{folder}/spill"}
        with duckdb.connect(config=config) as connection:
            database = Database(connection, Path(folder))
            threads = min(database.value("SELECT current_setting('threads')"), MOST_THREADS)
            database.run(f"""
                SET threads = {threads}; SET memory_limit = '{max(MEMORY_MB, threads * MEMORY_MB_PER_THREAD)}MB';
                SET TimeZone = {literal(timezone)}; SET enable_progress_bar = false""")
            try:
                yield database
            except (OSError, duckdb.IOException, duckdb.OutOfMemoryException) as error:
                raise InputError(
                    f"Reading failed: {first_line(error)}. A large log needs free space in {Path(folder).parent}, "
                    "about four times its size as text. TMPDIR names another folder."
                ) from error
            except RuntimeError as error:
                if isinstance(error.__cause__, KeyboardInterrupt):  # how DuckDB reports Ctrl-C
                    raise error.__cause__ from None
                raise


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def first_line(error: Exception) -> str:
    return str(error).partition("\n")[0].rstrip(". ")
