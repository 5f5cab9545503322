"""What a database must offer to hold a store. The store's logic and SQL are the same on each."""

from __future__ import annotations

import logging
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from typing import Any, TypeAlias

from toolhaft.errors import StoreError

Execute: TypeAlias = Callable[[str, Sequence[Any]], list[tuple[Any, ...]]]
"""Runs one statement, written with `?` placeholders, and gives its rows."""

_RECONNECT_SECONDS = 0.25
logger = logging.getLogger("toolhaft")


class Database(ABC):
    """A thread-safe SQL database. Every failure is a `StoreError` that holds no password."""

    def __init__(self, name: str) -> None:
        self.name = name
        """Names the database in messages."""
        self._subscribers: set[Callable[[], object]] = set()
        self._watcher: threading.Thread | None = None
        self._watch_lock = threading.Lock()

    def exists(self) -> bool:
        """False if it certainly holds nothing, so that a look-up need not create it."""
        return True

    @abstractmethod
    def query(self, sql: str, parameters: Sequence[Any]) -> list[tuple[Any, ...]]:
        """Run one statement that only reads."""

    @abstractmethod
    def transaction(self) -> AbstractContextManager[Execute]:
        """A durable transaction. Only one runs at a time, across all processes.

        It may wait for its turn as late as its first statement. A statement that gives no rows may be sent later, so
        its failure is raised by the end of the block, and nothing is committed.
        """

    def write(self, sql: str, parameters: Sequence[Any]) -> bool:
        """Run one statement as a transaction of its own, and say whether it changed a row."""
        with self.transaction() as execute:
            return bool(execute(f"{sql} RETURNING 1", parameters))

    @abstractmethod
    def changes(self) -> Generator[bool, None, None]:
        """Yield True once listening, and then a few times a second whether anything was committed."""

    @abstractmethod
    def close(self) -> None:
        """Drop the connections. The next use opens new ones."""

    @contextmanager
    def subscribe(self, wake: Callable[[], object]) -> Iterator[None]:
        """Inside the block, call `wake` from another thread whenever something may have changed."""
        with self._watch_lock:
            self._subscribers.add(wake)
            if self._watcher is None or not self._watcher.is_alive():
                self._watcher = threading.Thread(target=self._watch, name="toolhaft-store", daemon=True)
                self._watcher.start()
        try:
            yield
        finally:
            with self._watch_lock:
                self._subscribers.discard(wake)

    def _watch(self) -> None:
        while True:
            try:
                with closing(self.changes()) as changes:
                    for changed in changes:
                        if not self._wake_subscribers(changed):
                            return
            except StoreError as error:
                logger.debug("cannot watch the store: %s", error)
            if not self._wake_subscribers(False):
                return
            time.sleep(_RECONNECT_SECONDS)

    def _wake_subscribers(self, changed: bool) -> bool:
        """Gives False, and retires the watcher, once nobody is left."""
        with self._watch_lock:
            if not self._subscribers:
                self._watcher = None
            elif changed:
                for wake in self._subscribers:
                    wake()
            return bool(self._subscribers)
