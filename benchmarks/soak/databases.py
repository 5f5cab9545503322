"""The two databases, and how each is restarted and frozen."""

import sqlite3
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

from worker import WAIT_SECONDS

from toolhaft.testing.postgres import PostgresServer

# The tiny cache sends what it has not committed to the log, where a faulty recovery would find it.
DIES_WHILE_WRITING = """
import os, sqlite3
connection = sqlite3.connect("store.db", timeout=60, isolation_level=None)
connection.executescript("PRAGMA cache_size=1; BEGIN IMMEDIATE; UPDATE toolhaft_requests SET status = 'approved'")
os._exit(0)
"""


@dataclass(frozen=True)
class Subject:
    url: str
    timeout: float
    """The longest that one use of the store may wait."""
    restart: Callable[[], object]
    freeze: Callable[[float], object]

    @property
    def deadline(self) -> float:
        """A call waits for its decision, and may meet one timeout before that and one after."""
        return WAIT_SECONDS + 2 * self.timeout + 5


@contextmanager
def sqlite() -> Iterator[Subject]:
    """It has no server, so a restart is a writer's death, and a freeze is a writer that keeps its lock."""

    def freeze(seconds: float) -> None:
        with closing(sqlite3.connect("store.db", timeout=60, isolation_level=None)) as connection:
            connection.execute("BEGIN IMMEDIATE")
            time.sleep(seconds)

    yield Subject(
        "store.db", 30, lambda: subprocess.run([sys.executable, "-c", DIES_WHILE_WRITING], check=True), freeze
    )


@contextmanager
def postgres() -> Iterator[Subject]:
    with PostgresServer(fsync=True) as server:

        def restart() -> None:
            server.crash()
            server.start()

        def freeze(seconds: float) -> None:
            with server.frozen():
                time.sleep(seconds)

        yield Subject(f"{server.new_schema()}&timeout=3&connect_timeout=2", 3 + 2, restart, freeze)
