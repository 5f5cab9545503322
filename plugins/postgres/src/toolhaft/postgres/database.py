"""Connections, transactions and notifications. The store's logic and SQL are the core's."""

from __future__ import annotations

import os
import re
import threading
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from toolhaft.errors import ConfigError, StoreError
from toolhaft.postgres.pipeline import Pipeline, Rows, Statement
from toolhaft.store import Database, Execute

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
_BEGIN: list[Statement] = [
    ("BEGIN ISOLATION LEVEL READ COMMITTED", ()),
    # Listeners are notified only by the commit.
    (f"SELECT pg_advisory_xact_lock({int.from_bytes(b'toolhaft')}), pg_notify('toolhaft', '')", ()),
]
_WRITE = re.compile("INSERT|UPDATE|DELETE")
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
        self._pipelines: dict[tuple[int, str], Pipeline] = {}

    def query(self, sql: str, parameters: Sequence[Any]) -> Rows:
        with self._locks["read"], self._translating():
            return self._start("read", [(sql, parameters)])[1]

    @contextmanager
    def transaction(self) -> Iterator[Execute]:
        with self._locks["write"], self._translating():
            pipeline: Pipeline | None = None
            held: list[Statement] = []

            def execute(sql: str, parameters: Sequence[Any]) -> Rows:
                nonlocal pipeline, held
                if pipeline is None:
                    # No write shares its first round trip with COMMIT, so that trip is safe to repeat.
                    pipeline, rows = self._start("write", [*_BEGIN, (sql, parameters)])
                    return rows
                held.append((sql, tuple(parameters)))
                # A statement that gives no rows travels with the next that does, or with COMMIT.
                if _WRITE.match(sql) and "RETURNING" not in sql.upper():
                    return []
                statements, held = held, []
                return pipeline.run(statements)

            try:
                yield execute
                execute("COMMIT", ())
            except BaseException:
                if pipeline is None:  # an interrupt may have come just after the first round trip
                    self._drop("write")
                else:
                    with suppress(psycopg.Error):
                        pipeline.run([("ROLLBACK", ())])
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

    def _start(self, role: str, statements: Sequence[Statement]) -> tuple[Pipeline, Rows]:
        """Run statements that are safe to repeat, on a new connection if the last has died since its last use."""
        key = (os.getpid(), role)
        if pipeline := self._pipelines.get(key):
            with suppress(psycopg.Error):
                return pipeline, pipeline.run(statements)
        pipeline = self._pipelines[key] = Pipeline(self._connect())
        return pipeline, pipeline.run(statements)

    def _drop(self, role: str) -> None:
        if pipeline := self._pipelines.pop((os.getpid(), role), None):
            pipeline.close()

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
