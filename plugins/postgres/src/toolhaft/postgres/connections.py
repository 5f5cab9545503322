"""Opens connections, and keeps a pool of them for as long as the server answers."""

from __future__ import annotations

import atexit
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any, TypeAlias
from weakref import WeakSet

import psycopg
from psycopg.pq import TransactionStatus
from psycopg_pool import ConnectionPool, PoolClosed, PoolTimeout

from toolhaft.postgres.deadlines import NoAnswer, TimedCursor
from toolhaft.postgres.settings import Settings

Connection: TypeAlias = psycopg.Connection[tuple[Any, ...]]

_MOST_CONNECTIONS = 4
# SQL_ASCII keeps whatever bytes it is given. Every other encoding lacks characters that a model or a user may write.
_ENCODINGS = ("UTF8", "SQL_ASCII")


@contextmanager
def connect(settings: Settings) -> Iterator[tuple[TimedCursor, bool]]:
    """A connection outside the pool, and whether it leads straight to the server, with no pooler between."""
    with (
        psycopg.connect(**settings.connect) as connection,
        closing(TimedCursor(connection, settings.timeout)) as cursor,
    ):
        ((encoding, backend),) = cursor.run("SELECT current_setting('server_encoding'), pg_backend_pid()")
        if encoding not in _ENCODINGS:
            raise psycopg.NotSupportedError(
                f"its encoding is {encoding}, which cannot hold all text; use a database made with ENCODING 'UTF8', "
                "and copy any toolhaft_* tables there with pg_dump"
            )
        # A pooler makes up the process id that it reports to its clients.
        yield cursor, backend == connection.info.backend_pid


class _Pool(ConnectionPool[Connection]):
    def __init__(self, settings: Settings) -> None:
        self.process = os.getpid()
        self.timed_out: NoAnswer | None = None
        # A pool connects in the background, and would report a wrong password as a timeout.
        with connect(settings) as (_, is_direct):
            # A pooler may send each transaction to another session, which lacks the prepared statements.
            options = {"prepare_threshold": 0 if is_direct else None}
        super().__init__(
            kwargs=settings.connect | options,
            min_size=1,
            max_size=_MOST_CONNECTIONS,
            timeout=settings.timeout,
            num_workers=1,
            open=True,
        )

    def __del__(self) -> None:
        if self.process == os.getpid():  # a forked child has none of its threads
            super().__del__()


class Connections:
    """One pool for each process, made on first need and dropped when a connection breaks.

    One broken connection usually means that all are. With no pool, each caller tries the server for itself, so it
    learns the true cause at once, and succeeds as soon as the server is back.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        # By process id: a child leaves its parent's sockets alone, even after a fork that ran no Python hooks.
        self._pools: dict[int, _Pool] = {}
        _all.add(self)

    @contextmanager
    def borrow(self) -> Iterator[TimedCursor]:
        """A connection for the block. A transaction that is left open is rolled back."""
        pool, connection = self._take()
        try:
            with closing(TimedCursor(connection, self._settings.timeout)) as cursor:
                try:
                    yield cursor
                finally:
                    _roll_back(cursor)
        except NoAnswer as error:
            pool.timed_out = error
            raise
        finally:
            if connection.closed:
                self._drop(pool)
            pool.putconn(connection)

    def close(self) -> None:
        if pool := self._pools.pop(os.getpid(), None):
            pool.close(timeout=1)

    def _take(self) -> tuple[_Pool, Connection]:
        while True:
            pool = self._pools.get(os.getpid()) or self._open()
            try:
                return pool, pool.getconn()
            except PoolTimeout:
                pool.timed_out = NoAnswer(f"no connection in {self._settings.timeout:g} s")
                self._drop(pool)
            except PoolClosed:
                pass
            # Those who were queued share the timeout, and do not each wait for one of their own.
            if pool.timed_out:
                raise NoAnswer(*pool.timed_out.args)

    def _open(self) -> _Pool:
        made = _Pool(self._settings)
        if (pool := self._pools.setdefault(os.getpid(), made)) is not made:
            made.close(timeout=1)
        return pool

    def _drop(self, pool: _Pool) -> None:
        if self._pools.get(os.getpid()) is pool:
            self.close()


def _roll_back(cursor: TimedCursor) -> None:
    """The pool would do this with no deadline."""
    if cursor.connection.info.transaction_status != TransactionStatus.IDLE:
        try:
            cursor.run("ROLLBACK")
        except psycopg.Error:
            cursor.connection.close()


_all: WeakSet[Connections] = WeakSet()


@atexit.register
def _close_all() -> None:
    """A pool that is still open when Python shuts down waits for threads that can no longer run."""
    for connections in list(_all):
        connections.close()
