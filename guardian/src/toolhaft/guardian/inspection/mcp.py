"""LangChain's MCP tools, and the server behind one."""

import os
import re
from itertools import pairwise
from types import FunctionType
from typing import Any
from urllib.parse import urlsplit

from toolhaft.guardian.canonical import Json
from toolhaft.guardian.inspection.holdings import captured
from toolhaft.guardian.inspection.types import is_a

_MAKERS = ("langchain.mcp.tools", "langchain_mcp_adapters.tools")
# Options of python, npx, uvx and docker, after which comes the name of the server's program.
_NO_SECRET_FOLLOWS = frozenset({"-m", "-y", "--yes", "--from", "-i", "--rm", "--init", "--"})
_ADDRESS = re.compile(r"[\w+]+://")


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
        server["url"] = _without_credentials(str(place["url"]))
    elif place.get("command"):
        words = [str(each) for each in (place["command"], *(place.get("args") or ()))]
        server["command"] = [_argument(before, word) for before, word in pairwise(["", *words])]
    return server


def _without_credentials(address: str) -> str:
    url = urlsplit(address)
    return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}"


def _argument(before: str, word: str) -> str:
    """A word of a server's command. The value of an option or of a variable is where a token would be."""
    if before.startswith("-") and "=" not in before and before not in _NO_SECRET_FOLLOWS and not word.startswith("--"):
        return word if word in _NO_SECRET_FOLLOWS else "..."
    if _ADDRESS.match(word):
        return _without_credentials(word)
    name, equals, _ = word.partition("=")
    if equals:
        return f"{name}=..."
    return os.path.basename(word) if os.path.isabs(word) else word
