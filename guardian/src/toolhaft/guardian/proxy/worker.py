"""The thread that does all of a running proxy's work on its database, so that a lock never stops the event loop."""

import asyncio
import logging
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")

DEADLINE = 10.0
"""Seconds that a request waits for the database, its time in the queue included."""
_COURTESY = 1.0

logger = logging.getLogger("toolhaft.guardian")


class DatabaseWorker:
    """It owns the connection, which must allow use from another thread."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._thread = ThreadPoolExecutor(1, "guardian-database")

    async def run(self, work: Callable[..., T], *arguments: Any) -> T:
        """The work's result. Work that has not started by the deadline, or when its caller leaves, never does."""
        try:
            async with asyncio.timeout(DEADLINE):
                return await asyncio.wrap_future(self._thread.submit(work, *arguments))
        except TimeoutError:
            raise sqlite3.OperationalError(f"the database has been busy for {DEADLINE:g} seconds") from None

    async def write_behind(self, write: Callable[[], object], what: str) -> None:
        """Queue a write that must not hold up an answer for long, nor be cancelled with it."""

        def attempt() -> None:
            try:
                write()
            except sqlite3.Error as error:
                logger.error("%s is not in the log: %s", what, error)

        await asyncio.wait([asyncio.wrap_future(self._thread.submit(attempt))], timeout=_COURTESY)

    async def close(self) -> None:
        """Finish what is queued, if that can be done by the deadline."""
        try:
            await self.run(self._db.close)
        except sqlite3.Error as error:
            logger.error("the last entries are not in the log: %s", error)
        finally:
            self._thread.shutdown(wait=False, cancel_futures=True)
