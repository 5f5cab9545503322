"""LangChain's MCP tools, and the server behind one."""

import os
from types import FunctionType
from typing import Any
from urllib.parse import urlsplit

from toolhaft.guardian.canonical import Json
from toolhaft.guardian.inspection.holdings import captured
from toolhaft.guardian.inspection.types import is_a

_MAKERS = ("langchain.mcp.tools", "langchain_mcp_adapters.tools")


def mcp_call(tool: Any) -> FunctionType | None:
    """The function by which an MCP tool calls its server; None for any other value."""
    call = vars(tool).get("coroutine") if is_a(tool, "langchain_core.StructuredTool") else None
    return call if type(call) is FunctionType and call.__globals__.get("__name__") in _MAKERS else None


def mcp_server(tool: Any) -> Json | None:
    """What the server calls itself and where it is. Credentials and install folders are left out."""
    said = (tool.metadata or {}).get("mcp")
    said = said.get("server") if isinstance(said, dict) else None
    server = {key: said[key] for key in ("name", "version") if key in said} if isinstance(said, dict) else {}
    if (call := mcp_call(tool)) is None:
        return server or None
    held = dict(captured(call))
    if held.get("server_name"):
        server.setdefault("name", held["server_name"])
    place = held.get("connection") or getattr(getattr(held.get("client"), "transport", None), "__dict__", {})
    if place.get("url"):
        url = urlsplit(str(place["url"]))
        server["url"] = f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}"
    elif place.get("command"):
        # Options and their values are where a token would be.
        words = [str(each) for each in (place["command"], *(place.get("args") or ()))]
        end = next((index for index, word in enumerate(words) if word.startswith("--")), len(words))
        server["command"] = [os.path.basename(word) if os.path.isabs(word) else word for word in words[:end]]
    return server
