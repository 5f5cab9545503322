"""Statements, transactions and notifications. The store's logic and SQL are the core's."""

from __future__ import annotations

import itertools
import re
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache, partial
from typing import Any, TypeAlias

import psycopg
from psycopg.errors import ConnectionTimeout
from psycopg.pq import TransactionStatus

from toolhaft.postgres.connections import Connection, Connections, connect
from toolhaft.postgres.deadlines import NoAnswer, answered_within
from toolhaft.postgres.settings import read_url
from toolhaft.store import Database, Execute

Rows: TypeAlias = list[tuple[Any, ...]]

_LISTEN_SECONDS = 0.5
_GATHER_SECONDS = 0.02


class PostgresDatabase(Database):
    """A store's database on PostgreSQL, reached directly or through a pooler. It connects on first use."""

    poll_seconds = 0.1

    def __init__(self, url: str) -> None:
        self._settings = read_url(url)
        super().__init__(self._settings.name)
        self._connections = Connections(self._settings)
        self._begin = _begin(self._settings.timeout)

    def query(self, sql: str, parameters: Sequence[Any]) -> Rows:
        with self._translating(), self._started(sql, parameters) as (_, rows):
            return rows

    @contextmanager
    def transaction(self) -> Iterator[Execute]:
        with self._translating(), self._started(self._begin, None) as (connection, _):
            yield partial(self._run, connection)
            # COMMIT would roll back, and report no error.
            if connection.info.transaction_status == TransactionStatus.INERROR:
                raise psycopg.DatabaseError("a statement failed, so nothing was committed")
            # Never sent again: if its answer is lost, the caller must not act as though it had won a claim.
            self._run(connection, "COMMIT", None)

    def changes(self) -> Generator[bool, None, None]:
        with self._translating(), connect(self._settings) as (connection, is_direct):
            # Behind a pooler, LISTEN succeeds on a session that then serves others.
            if is_direct:
                self._run(connection, "LISTEN toolhaft", None)
                yield True
                while True:
                    yield bool(list(connection.notifies(timeout=_LISTEN_SECONDS, stop_after=1)))
                    # On a busy store, one look then serves many commits.
                    time.sleep(_GATHER_SECONDS)
        yield from super().changes()

    def close(self) -> None:
        self._connections.close()

    @contextmanager
    def _started(self, sql: str, parameters: Sequence[Any] | None) -> Iterator[tuple[Connection, Rows]]:
        """A connection that has run a statement which is safe to repeat, as it may have died since its last use."""
        for is_last_try in (False, True):
            with ExitStack() as stack:
                connection = stack.enter_context(self._connections.borrow())
                stack.callback(self._roll_back, connection)
                try:
                    rows = self._run(connection, sql, parameters)
                except psycopg.Error as error:
                    if is_last_try or isinstance(error, NoAnswer) or not connection.closed:
                        raise
                    continue
                yield connection, rows
                return

    def _run(self, connection: Connection, sql: str, parameters: Sequence[Any] | None) -> Rows:
        """With None for `parameters`, the text is sent as it is, and may hold several statements."""
        with answered_within(self._settings.timeout, connection):
            if parameters is None:
                connection.execute(sql, prepare=False)
                return []
            # PostgreSQL's text cannot hold NUL, which a model can put in a call id or a summary. JSON has it escaped.
            values = [each.replace("\0", "\ufffd") if isinstance(each, str) else each for each in parameters]
            cursor = connection.execute(_numbered(sql), values)
        return [] if cursor.rownumber is None else cursor.fetchall()

    def _roll_back(self, connection: Connection) -> None:
        if not connection.closed and connection.info.transaction_status != TransactionStatus.IDLE:
            with suppress(psycopg.Error):
                self._run(connection, "ROLLBACK", None)
            # The pool would try to roll it back, with no deadline.
            if connection.info.transaction_status != TransactionStatus.IDLE:
                connection.close()

    @contextmanager
    def _translating(self) -> Iterator[None]:
        try:
            yield
        except (psycopg.Error, OSError) as error:
            cause = str(error).strip().partition("\n")[0]
            # Not chained: psycopg's error keeps the connection, and with it the password.
            raise self.failure(cause, timed_out=isinstance(error, NoAnswer | ConnectionTimeout)) from None


def _begin(timeout: float) -> str:
    """Opens a transaction. Nothing in it outlasts the transaction, since a pooler lends a session no longer."""
    milliseconds = int(timeout * 1000)
    return (
        # Writers take turns, as in SQLite, and each sees what the one before it wrote.
        "BEGIN ISOLATION LEVEL READ COMMITTED;"
        # A host that freezes in its turn loses it before those behind it give up.
        f"SET LOCAL idle_in_transaction_session_timeout = {milliseconds * 2 // 3};"
        # A session whose client has given up leaves the queue.
        f"SET LOCAL lock_timeout = {milliseconds + 1000};"
        # Listeners are notified only by the commit.
        f"SELECT pg_advisory_xact_lock({int.from_bytes(b'toolhaft')}), pg_notify('toolhaft', ''),"
        # An approval that a crash could forget might be claimed twice.
        "CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END"
    )


@lru_cache(maxsize=256)
def _numbered(sql: str) -> str:
    numbers = itertools.count(1)
    return re.sub(r"\?", lambda _: f"${next(numbers)}", sql)
