"""Several statements in one round trip, on libpq's pipeline mode.

psycopg's own `Connection.pipeline()` spends in Python much of what it saves, and sends a statement at a time.
"""

from __future__ import annotations

import itertools
import re
import selectors
from collections.abc import Sequence
from typing import Any, TypeAlias

import psycopg
from psycopg.adapt import PyFormat, Transformer
from psycopg.pq import DiagnosticField, ExecStatus
from psycopg.pq.abc import PGresult

Statement: TypeAlias = tuple[str, Sequence[Any]]
Rows: TypeAlias = list[tuple[Any, ...]]

# Filters can be combined without end, and the server keeps each prepared statement in memory.
_MOST_PREPARED = 200
# libpq sends 8 kB at a time, and the server times out a client that freezes between two sends only after a sync.
_GROUP_CHARACTERS = 4000


class Pipeline:
    """Owns a connection, for one thread at a time. Any failure closes it, which rolls back its transaction."""

    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self._connection = connection
        self._pgconn = connection.pgconn
        self._transformer = Transformer(connection)
        self._encoding = connection.info.encoding
        self._prepared: dict[tuple[str, tuple[int, ...] | None], bytes] = {}
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._pgconn.socket, selectors.EVENT_READ)
        self._pgconn.enter_pipeline_mode()

    def run(self, statements: Sequence[Statement]) -> Rows:
        """Run one statement, or several of a transaction that has a BEGIN, and give the rows of the last."""
        try:
            groups = _grouped(statements)
            for group in groups:
                for sql, parameters in group:
                    self._send(sql, parameters)
                self._pgconn.pipeline_sync()
            self._flush()
            for _ in groups:
                last = self._receive()
            if not last.ntuples:
                return []
            self._transformer.set_pgresult(last)
            return self._transformer.load_rows(0, last.ntuples, tuple)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._selector.close()
        self._connection.close()

    def _send(self, sql: str, parameters: Sequence[Any]) -> None:
        # PostgreSQL's text cannot hold NUL, which a model can put in a call id or a summary. JSON has it escaped.
        storable = [each.replace("\0", "\ufffd") if isinstance(each, str) else each for each in parameters]
        values = self._transformer.dump_sequence(storable, [PyFormat.TEXT] * len(storable))
        types = self._transformer.types
        if not (name := self._prepared.get((sql, types), b"")):
            # With no name, it lasts until the next one.
            if len(self._prepared) < _MOST_PREPARED:
                name = self._prepared[sql, types] = b"toolhaft_%d" % len(self._prepared)
            numbers = itertools.count(1)
            numbered = re.sub(r"\?", lambda _: f"${next(numbers)}", sql)
            self._pgconn.send_prepare(name, numbered.encode(self._encoding), types)
        self._pgconn.send_query_prepared(name, values)

    def _flush(self) -> None:
        while self._pgconn.flush():
            # The server may read no more until its replies are taken.
            self._selector.modify(self._pgconn.socket, selectors.EVENT_READ | selectors.EVENT_WRITE)
            self._wait()
            self._selector.modify(self._pgconn.socket, selectors.EVENT_READ)

    def _receive(self) -> PGresult:
        """The last result, once the server has answered every statement up to a sync."""
        results: list[PGresult] = []
        while True:
            while self._pgconn.is_busy():
                self._wait()
            if (result := self._pgconn.get_result()) is None:  # between two statements
                continue
            if (status := result.status) == ExecStatus.PIPELINE_SYNC:
                return results[-1]
            if status == ExecStatus.FATAL_ERROR:
                message = result.error_field(DiagnosticField.MESSAGE_PRIMARY) or result.error_message
                raise psycopg.DatabaseError(message.decode(self._encoding, "replace"))
            results.append(result)

    def _wait(self) -> None:
        self._selector.select()
        self._pgconn.consume_input()


def _grouped(statements: Sequence[Statement]) -> list[list[Statement]]:
    """Neighbours that are small enough to share a sync. A large statement is alone."""
    groups: list[list[Statement]] = []
    room = 0
    for sql, parameters in statements:
        size = len(sql) + sum(len(each) for each in parameters if isinstance(each, str))
        if size >= room:
            groups.append([])
            room = _GROUP_CHARACTERS
        groups[-1].append((sql, parameters))
        room -= size
    return groups
