"""The default database."""

from __future__ import annotations

import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from weakref import WeakSet

from toolhaft.store.database import Database, Execute

_BUSY_SECONDS = 30
_databases: WeakSet[SqliteDatabase] = WeakSet()
_databases_lock = threading.RLock()
_held_for_fork = ExitStack()


class SqliteDatabase(Database):
    """A SQLite file that only its owner can read, made on first use. With no path, it lives in memory."""

    def __init__(self, path: Path | None = None) -> None:
        super().__init__(str(path or "memory"))
        self.path = path
        self._lock = threading.Condition()
        # By process id: a connection must be neither used nor closed after a fork.
        self._connections: dict[int, sqlite3.Connection] = {}
        with _databases_lock:
            _databases.add(self)

    def exists(self) -> bool:
        return os.getpid() in self._connections or (self.path is not None and os.access(self.name, os.F_OK))

    def query(self, sql: str, parameters: Sequence[Any]) -> list[tuple[Any, ...]]:
        with self._turn():
            return self._run_when_free(sql, parameters)

    def query_at_once(self, sql: str, parameters: Sequence[Any]) -> list[tuple[Any, ...]] | None:
        if not self._lock.acquire(blocking=False):
            return None
        try:
            return self._connections[os.getpid()].execute(sql, parameters).fetchall()
        except (KeyError, sqlite3.Error):
            return None
        finally:
            self._lock.release()

    @contextmanager
    def transaction(self) -> Iterator[Execute]:
        with self._turn():
            self._run_when_free("BEGIN IMMEDIATE", ())
            with self._connection() as connection:
                yield lambda sql, parameters: connection.execute(sql, parameters).fetchall()

    def write(self, sql: str, parameters: Sequence[Any]) -> bool:
        return bool(self.query(f"{sql} RETURNING 1", parameters))  # a lone statement is its own transaction

    def close(self) -> None:
        if os.getpid() in self._connections:
            with self._lock, suppress(KeyError):
                self._connections.pop(os.getpid()).close()

    def __del__(self) -> None:
        self.close()

    @contextmanager
    def _turn(self) -> Iterator[None]:
        if self.path and any(process != os.getpid() for process in list(self._connections)):
            raise self.failure("this process was forked with the file open; load the application after the fork")
        try:
            with self._lock:
                yield
        except (sqlite3.Error, OSError) as error:
            raise self.failure(error) from error

    def _run_when_free(self, sql: str, parameters: Sequence[Any]) -> list[tuple[Any, ...]]:
        """Wait for other processes here, as SQLite's own wait would keep this one's other threads out meanwhile."""
        began = time.monotonic()
        while True:
            try:
                return self._connection().execute(sql, parameters).fetchall()
            except sqlite3.OperationalError as error:
                if getattr(error, "sqlite_errorcode", 0) & 0xFF != sqlite3.SQLITE_BUSY:
                    raise
                if (waited := time.monotonic() - began) > _BUSY_SECONDS:
                    raise self.failure(error, timed_out=True) from error
            self._lock.wait(min(0.001 + waited / 4, 0.05))

    def _connection(self) -> sqlite3.Connection:
        if (process := os.getpid()) not in self._connections:
            if self.path:
                self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                # Only a new file is opened here: closing an old one would drop this process's locks on it.
                with suppress(FileExistsError):
                    self.path.touch(mode=0o600, exist_ok=False)
            with ExitStack() as on_failure:
                connection = sqlite3.connect(
                    self.path or ":memory:", timeout=0, isolation_level=None, check_same_thread=False
                )
                on_failure.callback(connection.close)
                connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL")
                on_failure.pop_all()
            self._connections[process] = connection
        return self._connections[process]


def _close_files_before_fork() -> None:
    """A child inherits SQLite's list of the file locks held, but not the locks. Even a new connection would trust
    that list, and write to a log that others then delete. So no file stays open, and no thread is inside SQLite.
    """
    _held_for_fork.enter_context(_databases_lock)
    for database in list(_databases):
        if database._lock.acquire(timeout=_BUSY_SECONDS):
            _held_for_fork.callback(database._lock.release)
            if database.path:
                database.close()


def _release_after_fork() -> None:
    _held_for_fork.pop_all().close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_close_files_before_fork, after_in_parent=_release_after_fork, after_in_child=_release_after_fork
    )
