"""Statements, transactions and notifications. The store's logic and SQL are the core's."""

from __future__ import annotations

import itertools
import re
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial
from typing import Any, TypeAlias

import psycopg
from psycopg.errors import ConnectionTimeout
from psycopg.pq import TransactionStatus

from toolhaft.postgres.connections import Connections, connect
from toolhaft.postgres.deadlines import NoAnswer, TimedCursor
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
        with self._translating(), self._started(lambda cursor: _execute(cursor, sql, parameters)) as (_, rows):
            return rows

    @contextmanager
    def transaction(self) -> Iterator[Execute]:
        with self._translating(), self._started(lambda cursor: cursor.run(self._begin)) as (cursor, _):
            yield partial(_execute, cursor)
            # COMMIT would roll back, and report no error.
            if cursor.connection.info.transaction_status == TransactionStatus.INERROR:
                raise psycopg.DatabaseError("a statement failed, so nothing was committed")
            # Never sent again: if its answer is lost, the caller must not act as though it had won a claim.
            cursor.run("COMMIT")

    def changes(self) -> Generator[bool, None, None]:
        with self._translating(), connect(self._settings) as (cursor, is_direct):
            # Behind a pooler, LISTEN succeeds on a session that then serves others.
            if is_direct:
                cursor.run("LISTEN toolhaft")
                yield True
                while True:
                    yield bool(list(cursor.connection.notifies(timeout=_LISTEN_SECONDS, stop_after=1)))
                    # On a busy store, one look then serves many commits.
                    time.sleep(_GATHER_SECONDS)
        yield from super().changes()

    def close(self) -> None:
        self._connections.close()

    @contextmanager
    def _started(self, first: Callable[[TimedCursor], Rows]) -> Iterator[tuple[TimedCursor, Rows]]:
        """A connection that has run `first`, which must be safe to repeat: it may have died since its last use."""
        for is_last_try in (False, True):
            with self._connections.borrow() as cursor:
                try:
                    rows = first(cursor)
                except psycopg.Error as error:
                    if is_last_try or isinstance(error, NoAnswer) or not cursor.connection.closed:
                        raise
                    continue
                yield cursor, rows
                return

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


def _execute(cursor: TimedCursor, sql: str, parameters: Sequence[Any]) -> Rows:
    # PostgreSQL's text cannot hold NUL, which a model can put in a call id or a summary. JSON has it escaped.
    values = [each.replace("\0", "\ufffd") if isinstance(each, str) else each for each in parameters]
    return cursor.run(_numbered(sql), values)


@lru_cache(maxsize=256)
def _numbered(sql: str) -> str:
    numbers = itertools.count(1)
    return re.sub(r"\?", lambda _: f"${next(numbers)}", sql)
