"""One forked worker. It makes calls that need approval, and reviews those of its neighbour.

What it sees goes to a diary that all workers append to, so that the store is checked against something other than
itself.
"""

import asyncio
import itertools
import json
import logging
import os
import random
import time
from collections.abc import Awaitable
from contextlib import suppress
from pathlib import Path

import psutil

from toolhaft import ApprovalAlreadyDecided, ApprovalDecision, Executor, StoreApproval, StoreError, ToolContext, tool
from toolhaft.store import Store

WORKERS = 4
CALLS_AT_ONCE = 16
WAIT_SECONDS = 2
CANCELLED_SHARE = 0.03
RACED_SHARE = 0.25
DIARY = Path("diary")


def note(kind: str, value: object) -> None:
    with DIARY.open("ab", buffering=0) as diary:
        # A kill may tear a line, so each starts on a new one.
        diary.write(f"\n{json.dumps([kind, value])}".encode())


@tool(confirm=True)
async def pay(payment: str) -> str:
    """Make a payment."""
    note("ran", payment)
    await asyncio.sleep(0.001)
    return payment


class Worker:
    def __init__(self, store: Store, slot: int) -> None:
        self._store = store
        self._slot = slot
        self._executor = Executor(StoreApproval(store, wait=WAIT_SECONDS, pause=False))
        self._waiting_since: dict[object, float] = {}
        self._longest_wait = 0.0
        self._payments = (f"{os.getpid()}-{time.time_ns()}-{number}" for number in itertools.count())

    def run(self) -> None:
        logging.disable()
        asyncio.run(self._run())

    async def _run(self) -> None:
        await asyncio.gather(self._report(), self._review(), *(self._call() for _ in range(CALLS_AT_ONCE)))

    async def _timed(self, work: Awaitable):
        self._waiting_since[work] = time.monotonic()
        try:
            return await work
        finally:
            self._longest_wait = max(self._longest_wait, time.monotonic() - self._waiting_since.pop(work))

    async def _call(self) -> None:
        for payment in self._payments:
            ctx = ToolContext(tenant=str(self._slot), run_id=payment, call_id="1")
            call = asyncio.create_task(self._executor.run(pay, {"payment": payment}, ctx))
            if random.random() < CANCELLED_SHARE:
                asyncio.get_running_loop().call_later(random.uniform(0, 0.1), call.cancel)
            await self._timed(asyncio.wait([call]))
            if call.cancelled():
                note("cancelled", payment)
            elif (result := call.result()).ok:
                note("succeeded", payment)
            elif result.error.kind == "pending":
                note("pending", payment)
            else:
                note("failed", result.error.kind)
                await asyncio.sleep(0.1)

    async def _review(self) -> None:
        store, tenant = self._store, str((self._slot + 1) % WORKERS)
        while True:
            try:
                position = await self._timed(store.database.offload(store.feed_position))
                requests = await self._timed(store.apending(tenant=tenant))
                await asyncio.gather(*map(self._approve, requests))
                await self._timed(store.afeed(position, tenant=tenant, wait=WAIT_SECONDS))
            except StoreError:
                await asyncio.sleep(0.1)

    async def _approve(self, request) -> None:
        with suppress(ApprovalAlreadyDecided, StoreError):
            await self._timed(self._store.adecide(request.id, ApprovalDecision.approve()))
            note("approved", request.arguments["payment"])
            # The call's own worker wakes at the same moment, so the two compete for one approval.
            if random.random() < RACED_SHARE:
                await self._timed(self._executor.resume([pay], request.id))

    async def _report(self) -> None:
        process, last = psutil.Process(), time.monotonic()
        while True:
            await asyncio.sleep(0.5)
            now = time.monotonic()
            longest = max(self._longest_wait, now - min(self._waiting_since.values(), default=last))
            usage = {"memory": process.memory_info().rss / 1e6, "threads": process.num_threads()}
            note("sample", {"slot": self._slot, "at": now, "wait": longest, "descriptors": process.num_fds(), **usage})
            last = now
