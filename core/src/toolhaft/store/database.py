"""What a database must offer to hold a store. The store's logic and SQL are the same on each."""

from __future__ import annotations

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine, Generator, Sequence
from contextlib import AbstractContextManager
from functools import wraps
from typing import Any, ParamSpec, TypeAlias, TypeVar

from toolhaft.concurrency import PerProcess, Workers, is_blocking
from toolhaft.errors import StoreError

P = ParamSpec("P")
T = TypeVar("T")
Execute: TypeAlias = Callable[[str, Sequence[Any]], list[tuple[Any, ...]]]
"""Runs one statement, written with `?` placeholders, and gives its rows."""


class Database(ABC):
    """A thread-safe SQL database. Every failure is a `StoreError` that holds no password."""

    poll_seconds = 0.01
    """How often `changes` yields where nothing announces a commit."""

    def __init__(self, name: str) -> None:
        self.name = name
        """Names the database in messages."""
        self._threads = PerProcess(lambda: Workers(4))
        self._last_timeout: tuple[float, str] = (float("-inf"), "")

    def exists(self) -> bool:
        """False if it certainly holds nothing, so that a look-up need not create it."""
        return True

    @abstractmethod
    def query(self, sql: str, parameters: Sequence[Any]) -> list[tuple[Any, ...]]:
        """Run one statement that only reads."""

    def query_at_once(self, sql: str, parameters: Sequence[Any]) -> list[tuple[Any, ...]] | None:
        """`query` for a read by key, on an event loop. None if it would have to wait, or fails."""
        return None

    @abstractmethod
    def transaction(self) -> AbstractContextManager[Execute]:
        """A durable transaction. Only one runs at a time, across all processes, and a failure commits nothing."""

    def write(self, sql: str, parameters: Sequence[Any]) -> bool:
        """Run one statement as a transaction of its own, and say whether it changed a row."""
        with self.transaction() as execute:
            return bool(execute(f"{sql} RETURNING 1", parameters))

    def changes(self) -> Generator[bool, None, None]:
        """Yield True once listening, and then a few times a second whether anything may have been committed."""
        while True:
            yield True
            time.sleep(self.poll_seconds)

    @abstractmethod
    def close(self) -> None:
        """Drop the connections. The next use opens new ones."""

    def failure(self, cause: object, *, timed_out: bool = False) -> StoreError:
        """The error to raise. After a timeout, the work queued by `offload` fails too, and does not wait in turn."""
        message = f"cannot use the store at {self.name}: {cause}"
        if timed_out:
            self._last_timeout = (time.monotonic(), message)
        return StoreError(message)

    async def offload(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Do blocking store work on this database's own few threads, so that no tool or other store holds it up."""
        queued_at = time.monotonic()

        def work() -> T:
            timed_out_at, message = self._last_timeout
            if timed_out_at > queued_at:
                raise StoreError(message)
            return function(*args, **kwargs)

        return work() if is_blocking() else await asyncio.wrap_future(self._threads.get().submit(work))


def threaded(method: Callable[P, T]) -> Callable[P, Coroutine[Any, Any, T]]:
    """The async twin of a blocking method, of an object that has a `database`."""

    @wraps(method)
    async def twin(*args: P.args, **kwargs: P.kwargs) -> T:
        owner: Any = args[0]
        database: Database = owner.database
        return await database.offload(method, *args, **kwargs)

    return twin
