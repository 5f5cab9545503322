"""The default database."""

from __future__ import annotations

import os
import sqlite3
import threading
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from toolhaft.errors import StoreError
from toolhaft.store.database import Database, Execute

_BUSY_SECONDS = 30
_POLL_SECONDS = 0.01
_FAILURES = (sqlite3.Error, OSError)


class SqliteDatabase(Database):
    """A SQLite file that only its owner can read, made on first use. With no path, it lives in memory."""

    def __init__(self, path: Path | None = None) -> None:
        super().__init__(str(path or "memory"))
        self.path = path
        self._lock = threading.RLock()
        # A connection must be neither used nor closed after a fork, so the parent's is left where it is.
        self._connections: dict[int, sqlite3.Connection] = {}

    def exists(self) -> bool:
        return bool(self._connections) or (self.path is not None and os.path.exists(self.path))

    def query(self, sql: str, parameters: Sequence[Any]) -> list[tuple[Any, ...]]:
        with self._lock, self._translating():
            return self._connection().execute(sql, parameters).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[Execute]:
        with self._lock, self._translating(), self._connection() as connection:
            connection.execute("BEGIN IMMEDIATE")
            yield lambda sql, parameters: connection.execute(sql, parameters).fetchall()

    def write(self, sql: str, parameters: Sequence[Any]) -> bool:
        # A recorded flow comes here at each step, and a context manager would cost a tenth of the commit.
        try:
            with self._lock:
                return self._connection().execute(sql, parameters).rowcount > 0
        except _FAILURES as error:
            raise self._translated(error) from error

    def changes(self) -> Generator[bool, None, None]:
        with self._translating(), closing(self._connect()) as connection:
            seen = None
            while True:
                version = connection.execute("PRAGMA data_version").fetchone()
                yield version != seen or self.path is None
                seen = version
                time.sleep(_POLL_SECONDS)

    def close(self) -> None:
        with self._lock:
            if connection := self._connections.pop(os.getpid(), None):
                connection.close()

    def __del__(self) -> None:
        self.close()

    @contextmanager
    def _translating(self) -> Iterator[None]:
        try:
            yield
        except _FAILURES as error:
            raise self._translated(error) from error

    def _translated(self, error: Exception) -> StoreError:
        return StoreError(f"cannot use the store at {self.name}: {error}")

    def _connection(self) -> sqlite3.Connection:
        if (process := os.getpid()) not in self._connections:
            self._connections[process] = self._connect()
        return self._connections[process]

    def _connect(self) -> sqlite3.Connection:
        if self.path:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            # Only a new file is opened here: closing an old one would drop this process's locks on it.
            with suppress(FileExistsError):
                self.path.touch(mode=0o600, exist_ok=False)
        connection = sqlite3.connect(
            self.path or ":memory:", timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        deadline = time.monotonic() + _BUSY_SECONDS
        while True:
            try:
                connection.execute("PRAGMA journal_mode=WAL")
                connection.execute("PRAGMA synchronous=FULL")
                return connection
            except sqlite3.Error as error:
                # Switching to WAL ignores the busy timeout when processes start together.
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    connection.close()
                    raise
                time.sleep(_POLL_SECONDS)
