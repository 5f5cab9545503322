"""Connections, transactions and notifications. The store's logic and SQL are the core's."""

from __future__ import annotations

import os
import threading
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeAlias

import psycopg
from psycopg.conninfo import conninfo_to_dict

from toolhaft.errors import ConfigError, StoreError
from toolhaft.store import Database, Execute

Cursor: TypeAlias = psycopg.Cursor[tuple[Any, ...]]

# So that a dead server or network is an error within seconds. The URL can override each.
_TIMEOUTS = {
    "connect_timeout": 5,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 30_000,
}
_SESSION = (
    # An approval that a crash could forget might be claimed twice.
    "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';"
    # A host that freezes in a transaction must not hold up all the others.
    "SET idle_in_transaction_session_timeout = '20s'"
)
# Writers take turns, as in SQLite. READ COMMITTED, so that each sees what the one before it wrote.
_BEGIN = f"BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock({int.from_bytes(b'toolhaft')})"
_COMMIT = "NOTIFY toolhaft; COMMIT"
_LISTEN_SECONDS = 0.5


class PostgresDatabase(Database):
    """One connection that writes and one that reads, opened on first use and again after they break."""

    def __init__(self, url: str) -> None:
        try:
            settings = conninfo_to_dict(url)
        except psycopg.Error:  # its message quotes the URL
            raise ConfigError("the PostgreSQL URL cannot be read; percent-encode any special characters") from None
        where = f"{settings.get('host', '')}:{settings.get('port', 5432)}/{settings.get('dbname', '')}"
        # Part of a password lands in these fields if it holds an unencoded @ or /.
        if "@" in where or str(settings.get("port", "")).strip("0123456789,"):
            raise ConfigError("the PostgreSQL URL is ambiguous; percent-encode any @ or / in its password")
        super().__init__(f"postgresql://{where}")
        self._settings: dict[str, Any] = {"application_name": "toolhaft", **_TIMEOUTS, **settings}
        self._locks = {"read": threading.Lock(), "write": threading.Lock()}
        # By process too: a child must leave its parent's sockets alone.
        self._cursors: dict[tuple[int, str], Cursor] = {}

    def query(self, sql: str, parameters: Sequence[Any]) -> list[tuple[Any, ...]]:
        with self._locks["read"], self._translating():
            return self._start("read", sql, parameters).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[Execute]:
        with self._locks["write"], self._translating():
            cursor = self._start("write", _BEGIN, ())

            def execute(sql: str, parameters: Sequence[Any]) -> list[tuple[Any, ...]]:
                cursor.execute(*_statement(sql, parameters))
                return [] if cursor.rownumber is None else cursor.fetchall()

            try:
                yield execute
                cursor.execute(_COMMIT, prepare=False)
            except BaseException:
                with suppress(psycopg.Error):
                    cursor.connection.rollback()
                raise

    def changes(self) -> Generator[bool, None, None]:
        with self._translating(), self._connect() as connection:
            connection.execute("LISTEN toolhaft")
            yield True
            while True:
                yield bool(list(connection.notifies(timeout=_LISTEN_SECONDS, stop_after=1)))

    def close(self) -> None:
        for role, lock in self._locks.items():
            with lock:
                self._drop(role)

    def _start(self, role: str, sql: str, parameters: Sequence[Any]) -> Cursor:
        """Run a statement that is safe to repeat, on a new connection if the last has died since its last use."""
        key = (os.getpid(), role)
        if key in self._cursors:
            try:
                return self._cursors[key].execute(*_statement(sql, parameters))
            except BaseException as error:
                self._drop(role)
                if not isinstance(error, psycopg.OperationalError | psycopg.InterfaceError):
                    raise
        cursor = self._connect().cursor()
        try:
            self._cursors[key] = cursor.execute(*_statement(sql, parameters))
        except BaseException:
            cursor.connection.close()
            raise
        return cursor

    def _drop(self, role: str) -> None:
        if cursor := self._cursors.pop((os.getpid(), role), None):
            cursor.connection.close()

    def _connect(self) -> psycopg.Connection[tuple[Any, ...]]:
        connection = psycopg.connect(autocommit=True, **self._settings)
        connection.execute(_SESSION)
        return connection

    @contextmanager
    def _translating(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            # Not chained: psycopg's error keeps the connection, and with it the password.
            cause = str(error).strip().partition("\n")[0]
            raise StoreError(f"cannot use the store at {self.name}: {cause}") from None


def _statement(sql: str, parameters: Sequence[Any]) -> tuple[str, list[Any] | None]:
    # PostgreSQL's text cannot hold NUL, which a model can put in a call id or a summary. JSON has it escaped.
    values = [each.replace("\0", "\ufffd") if isinstance(each, str) else each for each in parameters]
    return sql.replace("?", "%s"), values or None
