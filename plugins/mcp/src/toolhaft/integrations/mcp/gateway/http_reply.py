"""The response to one HTTP request: a JSON body, or a stream of events."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from toolhaft.integrations.mcp.gateway.messages import MAX_FROM_SERVER, Message, dump

if TYPE_CHECKING:
    from starlette.types import Receive, Send

Headers = list[tuple[bytes, bytes]]

_PING_SECONDS = 15
_MAX_UNREAD = 2 * MAX_FROM_SERVER
_JSON = [(b"content-type", b"application/json")]
_EVENTS = [
    (b"content-type", b"text/event-stream"),
    (b"cache-control", b"no-cache, no-transform"),
    (b"x-accel-buffering", b"no"),
]


async def send_whole(send: Send, status: int, body: bytes = b"", headers: Headers = _JSON) -> None:
    length = (b"content-length", b"%d" % len(body))
    await send({"type": "http.response.start", "status": status, "headers": [*headers, length]})
    await send({"type": "http.response.body", "body": body})


class HttpReply:
    """A channel that keeps its messages until `write` has sent them. With `takes_events` false, only the reply."""

    has_hung_up = False
    reply: Message | list[Message] | None = None

    def __init__(self, *, takes_events: bool) -> None:
        self._takes_events = takes_events
        self._events = bytearray()
        self._is_finished = False
        self._changed = asyncio.Event()

    def send(self, message: Message) -> bool:
        if self._is_finished or self.has_hung_up or not self._takes_events:
            return False
        self._events += _event(message)
        self.has_hung_up = len(self._events) > _MAX_UNREAD
        self._changed.set()
        return True

    def finish(self, reply: Message | list[Message] | None) -> None:
        self.reply, self._is_finished = reply, True
        self._changed.set()

    async def write(
        self,
        receive: Receive,
        send: Send,
        headers: Callable[[], Headers],
        status_of: Callable[[Any], int] | None = None,
        *,
        at_once: bool = False,
    ) -> None:
        """A reply that comes alone is sent whole: as JSON if there is a `status_of` it, and else as one event."""
        watcher = asyncio.create_task(self._notice_hang_up(receive))
        try:
            if not at_once:
                await self._next_change()
            if self._is_finished and not self._events:
                await self._write_whole(send, headers(), status_of)
                return
            await send({"type": "http.response.start", "status": 200, "headers": _EVENTS + headers()})
            while not (self._is_finished or self.has_hung_up):
                # Proxies close a connection that is silent, and some clients wait for a first byte.
                events, self._events = bytes(self._events) or b": ping\n\n", bytearray()
                await send({"type": "http.response.body", "body": events, "more_body": True})
                await self._next_change()
            last = bytes(self._events) + (_event(self.reply) if self.reply else b"")
            await send({"type": "http.response.body", "body": last})
        finally:
            watcher.cancel()

    async def _write_whole(self, send: Send, headers: Headers, status_of: Callable[[Any], int] | None) -> None:
        if self.reply is None:
            await send_whole(send, 202, headers=headers)
        elif status_of or not self._takes_events:
            await send_whole(send, status_of(self.reply) if status_of else 200, dump(self.reply), _JSON + headers)
        else:
            await send_whole(send, 200, _event(self.reply), _EVENTS + headers)

    async def _next_change(self) -> None:
        ping = asyncio.get_running_loop().call_later(_PING_SECONDS if self._takes_events else 1e9, self._changed.set)
        try:
            await self._changed.wait()
        finally:
            ping.cancel()
        self._changed.clear()

    async def _notice_hang_up(self, receive: Receive) -> None:
        while (await receive())["type"] != "http.disconnect":
            pass
        self.has_hung_up = True
        self._changed.set()


def _event(reply: Message | list[Message]) -> bytes:
    messages = reply if isinstance(reply, list) else [reply]
    return b"".join(b"event: message\ndata: %b\n\n" % dump(message) for message in messages)
