"""Ends waits on a server that has stopped answering.

psycopg has no timeout for a statement. The server's own timeouts need a server that runs, and TCP's need a host that
is gone, so a frozen server or pooler would hold a caller for good.
"""

from __future__ import annotations

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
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


@contextmanager
def answered_within(seconds: float, connection: psycopg.Connection[Any]) -> Iterator[None]:
    """Break the connection, and raise `NoAnswer`, if the block still waits on it after `seconds`."""
    watchdog, deadline = _watchdog.get(), time.monotonic() + seconds
    # A duplicate, because libpq may close its descriptor, whose number then goes to some other file.
    with socket.fromfd(connection.fileno(), socket.AF_INET, socket.SOCK_STREAM) as channel:
        try:
            watchdog.watch(channel, deadline)
            yield
        except psycopg.OperationalError:
            if time.monotonic() >= deadline:
                raise NoAnswer(f"no answer in {seconds:g} s") from None
            raise
        finally:
            watchdog.forget(channel)
