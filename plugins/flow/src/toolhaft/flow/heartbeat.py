"""Tells a process that is still carrying a run on from one that died, on any host and with no shared clock."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from contextlib import suppress

from toolhaft.errors import StoreError
from toolhaft.execution import mint_id, sleep
from toolhaft.store import Store


class Heartbeat:
    """While its `with` block runs, it keeps changing a record in the store, which others find by its `id`."""

    interval = 1.0
    """Seconds between beats."""
    longest_silence = 10.0
    """Seconds without a beat after which the process counts as dead."""

    def __init__(self, store: Store) -> None:
        self.id = mint_id()
        self._store = store
        self._stopped = threading.Event()

    def __enter__(self) -> None:
        # A thread, since a node may block the event loop.
        threading.Thread(target=self._beat, name="toolhaft-heartbeat", daemon=True).start()

    def __exit__(self, *raised: object) -> None:
        self._stopped.set()

    def _beat(self) -> None:
        while not self._stopped.wait(self.interval):
            with suppress(StoreError):
                self._store.records.put(_space(self.id), {"beat": mint_id()})

    @classmethod
    async def has_died(cls, store: Store, heartbeat_id: str, has_moved: Callable[[], object]) -> bool:
        """Watch another process until it beats, the blocking check `has_moved` is true, or it is silent too long."""
        first = await store.records.aget(_space(heartbeat_id), "beat")
        deadline = time.monotonic() + cls.longest_silence
        while True:
            is_last_look = time.monotonic() >= deadline
            if await store.records.aget(_space(heartbeat_id), "beat") != first:
                return False
            if await store.database.offload(has_moved):
                return False
            if is_last_look:
                return True
            await sleep(cls.interval / 10)


def _space(heartbeat_id: str) -> str:
    return f"flow-heartbeat:{heartbeat_id}"
