"""Carries lists of tools and the results of calls past the SDK as the server wrote them.

The SDK refuses a whole list for one odd tool, and a call that ran for a result that strays from its output schema.
So it is handed a result that always passes, with the real one in `_meta`.
"""

from __future__ import annotations

import json
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import anyio
from anyio.abc import ObjectReceiveStream
from pydantic import ValidationError

from toolhaft.integrations.mcp import sdk

_ORIGINAL = "toolhaft/original"
_OF_A_CALL = ("content", "structuredContent", "isError")


class Replies(ObjectReceiveStream[Any]):
    """Stands in for a transport's read stream. `ended` is called when the server closes it."""

    def __init__(self, stream: Any, ended: Callable[[], None]) -> None:
        self._stream = stream
        self._ended = ended
        self._inserted: deque[Any] = deque()
        self._waiting: anyio.CancelScope | None = None

    def insert(self, message: dict[str, Any]) -> None:
        """Deliver a message as if the server had sent it."""
        self._inserted.append(sdk.message_from(json.dumps(message)))
        if self._waiting:
            self._waiting.cancel()

    async def receive(self) -> Any:
        while not self._inserted:
            with anyio.CancelScope() as self._waiting:
                return await self._from_server()
        return self._inserted.popleft()

    async def _from_server(self) -> Any:
        try:
            received = await self._stream.receive()
        except anyio.EndOfStream:
            self._ended()
            raise
        if isinstance(received, ValidationError):
            received = _without_lone_surrogates(received)
        if isinstance(result := sdk.result_in(received), dict):
            _make_passable(result)
        return received

    async def aclose(self) -> None:
        await self._stream.aclose()


def as_written(result: Any) -> dict[str, Any]:
    """What the server sent, from the SDK's model of it."""
    return (result.meta or {}).get(_ORIGINAL) or {}


def _without_lone_surrogates(error: ValidationError) -> Any:
    """JavaScript servers cut text in mid-emoji. The SDK drops such a reply, and the call would wait out its timeout."""
    with suppress(ValueError, TypeError, RecursionError):
        text = json.dumps(json.loads(error.errors()[0]["input"]), ensure_ascii=False)
        return sdk.message_from(text.encode(errors="replace").decode())
    return error


def _make_passable(result: dict[str, Any]) -> None:
    original = dict(result)
    if not result or not result.keys().isdisjoint(_OF_A_CALL):  # a tool with nothing to say may answer {}
        if not isinstance(result.get("content"), list | dict | str | None):
            return
        result.pop("structuredContent", None)
        result.update(content=[], isError=False)
    elif isinstance(result.get("tools", ()), list | None):
        result.pop("nextCursor", None)
        result["tools"] = [_outline(tool) for tool in result["tools"] or () if name_of(tool)]
    else:
        return
    result["_meta"] = {_ORIGINAL: original}


def name_of(tool: Any) -> str:
    """The name in an entry of a list of tools, or nothing if it has none."""
    return tool["name"] if isinstance(tool, dict) and isinstance(tool.get("name"), str) else ""


def _outline(tool: dict[str, Any]) -> dict[str, Any]:
    """The SDK needs a tool's properties, since the 2026 protocol repeats some arguments in HTTP headers."""
    schema = tool.get("inputSchema")
    properties = schema.get("properties") if isinstance(schema, dict) else None
    pairs = properties.items() if isinstance(properties, dict) else ()
    kept = {name: each for name, each in pairs if isinstance(each, dict)}
    return {"name": tool["name"], "inputSchema": {"type": "object", "properties": kept}}
