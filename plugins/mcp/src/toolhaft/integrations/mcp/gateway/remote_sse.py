"""A server that speaks HTTP+SSE, the transport of the 2024 protocol."""

from __future__ import annotations

import asyncio
from typing import Any

import httpx2

from toolhaft.integrations.mcp.gateway.link import Link
from toolhaft.integrations.mcp.gateway.messages import (
    MAX_FROM_SERVER,
    Message,
    Unanswered,
)
from toolhaft.integrations.mcp.gateway.remote import Remote, body_of, explained, refusal_in


class OldSse(Remote):
    """One stream carries all that the server says. Its first event tells where to post."""

    async def start(self, link: Link) -> None:
        self._link = link
        self._target: asyncio.Future[httpx2.URL] = asyncio.get_running_loop().create_future()
        self._spawn(self._listen())

    async def _listen(self) -> None:
        try:
            with explained():
                async with self._request("GET", self._url, {}) as reply:
                    if not reply.is_success:
                        raise refusal_in(reply)
                    async for event in httpx2.EventSource(reply, max_event_size=MAX_FROM_SERVER):
                        if event.event == "endpoint" and not self._target.done():
                            self._target.set_result(self._within_origin(self._url.join(event.data)))
                        elif event.event == "message" and event.data:
                            await self._take(event.data, None)
            self._link.end("The server has closed its stream.")
        except Unanswered as error:
            self._link.end(str(error))

    async def _post(self, message: Message, schema: Any) -> None:
        async with self._request("POST", await asyncio.shield(self._target), {}, message) as reply:
            await body_of(reply)
            if not reply.is_success:
                raise refusal_in(reply)
