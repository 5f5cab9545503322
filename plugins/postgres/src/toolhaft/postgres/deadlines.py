"""Ends waits on a server that has stopped answering.

psycopg has no timeout for a statement. The server's own timeouts need a server that runs, and TCP's need a host that
is gone, so a frozen server or pooler would hold a caller for good.
"""

from __future__ import annotations

import socket
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import psycopg

from toolhaft.execution import PerProcess

_TICK_SECONDS = 0.25


class NoAnswer(psycopg.OperationalError):
    """The server took too long."""


class _Watchdog:
    """Shuts down the sockets whose time is up. Its thread runs only while any is watched."""

    def __init__(self) -> None:
        self._deadlines: dict[socket.socket, float] = {}
        self._lock = threading.Lock()
        self._is_running = False

    def watch(self, channel: socket.socket, deadline: float) -> None:
        with self._lock:
            if not self._is_running:
                threading.Thread(target=self._run, name="toolhaft-postgres-deadlines", daemon=True).start()
                self._is_running = True
            self._deadlines[channel] = deadline

    def forget(self, channel: socket.socket) -> None:
        with self._lock:
            self._deadlines.pop(channel, None)

    def _run(self) -> None:
        while True:
            time.sleep(_TICK_SECONDS)
            with self._lock:
                if not self._deadlines:
                    self._is_running = False
                    return
                for channel, deadline in self._deadlines.items():
                    if deadline <= time.monotonic():
                        with suppress(OSError):
                            channel.shutdown(socket.SHUT_RDWR)


_watchdog = PerProcess(_Watchdog)


class TimedCursor:
    """Runs statements on a connection, and breaks it if one of them is not answered in time. Close it after use."""

    def __init__(self, connection: psycopg.Connection[tuple[Any, ...]], seconds: float) -> None:
        self.connection = connection
        self._seconds = seconds
        self._cursor = psycopg.RawCursor(connection)
        self._watchdog = _watchdog.get()
        # A duplicate, because libpq may close its descriptor, whose number then goes to some other file.
        self._channel = socket.fromfd(connection.fileno(), socket.AF_INET, socket.SOCK_STREAM)

    def run(self, sql: str, values: Sequence[Any] | None = None) -> list[tuple[Any, ...]]:
        """The rows of a statement with `$1` placeholders. With no `values`, the text may hold several statements."""
        deadline = time.monotonic() + self._seconds
        try:
            self._watchdog.watch(self._channel, deadline)
            self._cursor.execute(sql, values, prepare=False if values is None else None)
        except psycopg.OperationalError:
            if time.monotonic() >= deadline:
                raise NoAnswer(f"no answer in {self._seconds:g} s") from None
            raise
        finally:
            self._watchdog.forget(self._channel)
        return [] if self._cursor.rownumber is None else self._cursor.fetchall()

    def close(self) -> None:
        self._channel.close()
        self._cursor.close()
