"""What differs between versions of the SDK's client. Some frameworks pin 1.x, and their users import tools too."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module
from typing import Any

import anyio

_mcp: Any = import_module("mcp")
IS_V2 = hasattr(_mcp, "Client")
httpx: Any = import_module("httpx2" if IS_V2 else "httpx")
ProtocolError: Any = _mcp.MCPError if IS_V2 else _mcp.McpError


@asynccontextmanager
async def connected(transport: Any) -> AsyncIterator[tuple[Any, bool]]:
    """A client that has `list_tools` and `call_tool`, and whether its server has tools."""
    if IS_V2:
        async with _mcp.Client(transport, cache=None) as client:
            yield client, client.server_capabilities.tools is not None
    else:
        async with transport as streams, _mcp.ClientSession(*streams[:2]) as session:
            yield session, (await session.initialize()).capabilities.tools is not None


def message_from(text: str) -> Any:
    """An item of a transport's stream, from its JSON."""
    parse = _mcp.types.jsonrpc_message_adapter.validate_json if IS_V2 else _mcp.types.JSONRPCMessage.model_validate_json
    return import_module("mcp.shared.message").SessionMessage(parse(text))


def result_in(received: Any) -> Any:
    """The result that an item of a transport's stream carries, if it is a response."""
    message = getattr(received, "message", None)
    return getattr(getattr(message, "root", message), "result", None)


def message_of(error: BaseException) -> str | None:
    """The message of a JSON-RPC error."""
    return str(error.error.message) if isinstance(error, ProtocolError) else None


def is_disconnection(error: BaseException) -> bool:
    # The code for a closed connection is also the one that servers use for any error of their own.
    closed = (anyio.ClosedResourceError, anyio.BrokenResourceError, getattr(_mcp, "ConnectionClosedError", ()))
    return isinstance(error, closed) or message_of(error) == "Connection closed"


def is_unknown_session(error: BaseException) -> bool:
    """Whether an HTTP server turned the request away because it no longer has the session."""
    return isinstance(error, getattr(_mcp, "SessionNotFoundError", ())) or message_of(error) == "Session terminated"
