"""The connections to one server: one that is shared, or a bounded number that each serve one user and token."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable, Hashable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any

from toolhaft import NotStarted, ToolContext
from toolhaft.execution import PerProcess
from toolhaft.integrations.mcp.connection import Connection, Unauthorized
from toolhaft.integrations.mcp.credentials import Credential
from toolhaft.integrations.mcp.endpoint import Endpoint
from toolhaft.integrations.mcp.session import submit

IDLE_SECONDS = 30 * 60


@dataclass
class _Slot:
    connection: Connection
    calls: int = 0
    is_refused: bool = False
    expiry: asyncio.TimerHandle | None = None


@dataclass
class _Slots:
    by_key: dict[Hashable, _Slot] = field(default_factory=dict)
    """The one that has been idle longest comes first."""
    freed: asyncio.Event = field(default_factory=asyncio.Event)


class Pool:
    """Its coroutines run through `submit`."""

    def __init__(
        self, endpoint: Endpoint, credential: Credential | None, connect: Callable[[Endpoint], Connection], limit: int
    ) -> None:
        self.endpoint = endpoint
        self.credential = credential
        self.listing = connect(endpoint)
        """Gives the list of tools, and serves the calls that are nobody's own. Users' connections change no list."""
        self._connect = connect
        self._limit = limit
        self._slots = PerProcess(_Slots)

    async def list_tools(self, ctx: ToolContext) -> None:
        """With the token of `ctx`, if it has one."""
        if self.credential is None:
            await self.listing.connect()
            return

        async def list_with(token: str | None) -> None:
            self.listing = self._connect(self._endpoint_with(token))
            await self.listing.connect()
            await self.listing.close()

        token = None
        with suppress(NotStarted):  # the server may list its tools to anyone
            token = await self.credential.source(ctx)
        await (self.credential.attempt(list_with, token, ctx) if token else list_with(None))

    async def call_tool(self, owner: Hashable, token: str | None, *call: Any) -> dict[str, Any]:
        """`Connection.call_tool`, on the connection of `owner` and `token`."""
        if owner is None:
            return await self.listing.call_tool(*call)
        async with self._held((owner, token), self._endpoint_with(token)) as slot:
            try:
                return await slot.connection.call_tool(*call)
            except Unauthorized:
                slot.is_refused = True
                raise

    async def close(self) -> None:
        await asyncio.gather(self.listing.close(), *[self._drop(key) for key in list(self._slots.get().by_key)])

    def _endpoint_with(self, token: str | None) -> Endpoint:
        # Always a copy, since a connection knows its sessions by their endpoint.
        return self.credential.put_into(self.endpoint, token) if self.credential and token else replace(self.endpoint)

    @asynccontextmanager
    async def _held(self, key: Hashable, endpoint: Endpoint) -> AsyncIterator[_Slot]:
        slots, leaving = self._slots.get(), None
        while key not in slots.by_key and len(slots.by_key) >= self._limit:
            if idle := next((other for other, each in slots.by_key.items() if not each.calls), None):
                leaving = self._drop(idle)
            else:
                slots.freed.clear()
                await slots.freed.wait()
        slot = slots.by_key.get(key) or slots.by_key.setdefault(key, _Slot(self._connect(endpoint)))
        slot.calls += 1
        if slot.expiry:
            slot.expiry.cancel()
        try:
            if leaving:
                await leaving
            yield slot
        finally:
            slot.calls -= 1
            if not slot.calls:
                self._release(key, slot)

    def _release(self, key: Hashable, slot: _Slot) -> None:
        slots = self._slots.get()
        slots.freed.set()
        if slots.by_key.get(key) is not slot:  # the pool was closed during the call
            submit(slot.connection.close())
        elif slot.is_refused:
            self._drop(key)
        else:
            slots.by_key[key] = slots.by_key.pop(key)
            slot.expiry = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._drop, key)

    def _drop(self, key: Hashable) -> asyncio.Future[None]:
        slot = self._slots.get().by_key.pop(key)
        if slot.expiry:
            slot.expiry.cancel()
        return asyncio.shield(asyncio.wrap_future(submit(slot.connection.close())))
