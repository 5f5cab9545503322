"""A client's request, and the way back to whoever sent it."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from typing import Any, Protocol

from toolhaft import ToolContext
from toolhaft.integrations.mcp.gateway.messages import VERSION_KEY, Answer, Message, object_at, response


class Channel(Protocol):
    """Carries what belongs to one message of the client: standard output, or the response to one POST."""

    def send(self, message: Message) -> bool:
        """Send a message ahead of the reply. False if it can no longer be delivered this way."""

    def finish(self, reply: Message | list[Message] | None) -> None:
        """Called once. A notification, and a request that was cancelled, have no reply."""


class Batch:
    """The channel of each message in a batch. Their replies go back as one list."""

    def __init__(self, channel: Channel, size: int) -> None:
        self._channel, self._unfinished = channel, size
        self._replies: list[Any] = []

    def send(self, message: Message) -> bool:
        return self._channel.send(message)

    def finish(self, reply: Message | list[Message] | None) -> None:
        self._replies += [reply] if reply else []
        self._unfinished -= 1
        if not self._unfinished:
            self._channel.finish(self._replies or None)


HeaderCheck = Callable[[Any, Any], None]
"""Takes a tool's schema and a call's arguments, and raises `RpcError` if the request's headers say otherwise."""


class Exchange:
    """One request, from its arrival until it is answered or cancelled."""

    task: asyncio.Task[None]
    """Works out the answer."""
    cancel_reason: object = None

    def __init__(self, request: Message, channel: Channel, caller: ToolContext, check: HeaderCheck | None) -> None:
        self.id = request["id"]
        self.method: str = request["method"]
        self.has_params = "params" in request
        self.params = object_at(request, "params")
        self.meta = object_at(self.params, "_meta")
        self.caller = caller
        self.check_headers = check
        self._channel: Channel | None = channel

    @property
    def is_stateless(self) -> bool:
        """Whether it speaks the 2026 protocol."""
        return VERSION_KEY in self.meta

    def send(self, message: Message) -> bool:
        return self._channel is not None and self._channel.send(message)

    def finish(self, answer: Answer | None) -> None:
        channel, self._channel = self._channel, None
        if channel:
            channel.finish(answer and response(self.id, answer))
