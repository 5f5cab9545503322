"""An MCP server's tools as `ToolSpec`s."""

from __future__ import annotations

import asyncio
import logging
import os
import re
import weakref
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from hashlib import sha256
from typing import Any, Self

from toolhaft import ToolContext, ToolRegistry, ToolSpec
from toolhaft.errors import ConfigError, IntegrationError, ToolDefinitionError, ToolError
from toolhaft.integrations.mcp.connection import Connection, submit
from toolhaft.integrations.mcp.endpoint import Endpoint
from toolhaft.integrations.mcp.sdk import httpx
from toolhaft.integrations.mcp.sources import OPENAPI_KEY
from toolhaft.integrations.mcp.wire import value_of

_OPTIONS = ("confirm", "connect_timeout", "cwd", "env", "headers", "max_tools", "notify", "timeout")
_TIMEOUT_SECONDS = 300
_CONNECT_SECONDS = 60
_MAX_NAME = 64


class ImportedTools(ToolRegistry):
    """The tools of one or more servers. The connections also end when no tool is left in use, and at exit."""

    def __init__(self, tools: Iterable[ToolSpec], connections: Sequence[Connection]) -> None:
        super().__init__(tools)
        self._connections = connections

    def close(self) -> None:
        """Disconnect, and stop the servers that were started. A later call connects again."""
        for closing in [submit(connection.close()) for connection in self._connections]:
            closing.result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *raised: object) -> None:
        self.close()


class _Caller:
    """What the tools of one server hold. The connection's own tasks do not, so it can be collected."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        weakref.finalize(self, lambda: submit(connection.close())).atexit = False

    def function(self, name: str) -> Callable[..., Any]:
        async def call(arguments: dict[str, Any], ctx: ToolContext) -> Any:
            loop = asyncio.get_running_loop()

            async def report(completed: float, total: float | None, message: str | None) -> None:
                loop.call_soon_threadsafe(ctx.progress, message or "", completed, total)

            return value_of(await asyncio.wrap_future(submit(self.connection.call_tool(name, arguments, report))))

        return call


def import_tools(endpoints: Sequence[Endpoint], options: Mapping[str, Any]) -> ImportedTools | None:
    """Connect to each server and list its tools. None if the one URL turns out to be an OpenAPI document."""
    if unknown := options.keys() - _OPTIONS:
        raise ConfigError(f"an MCP server takes no option {min(unknown)!r}; its options are {', '.join(_OPTIONS)}")
    patience = options.get("connect_timeout", _CONNECT_SECONDS)
    connections = [Connection(_with_options(endpoint, options), patience) for endpoint in endpoints]
    listings = [submit(asyncio.wait_for(connection.list_tools(), 2 * patience)) for connection in connections]
    try:
        listed = [
            (_Caller(each), _listed(each, listing.result)) for each, listing in zip(connections, listings, strict=True)
        ]
        return ImportedTools(_specs(listed, options), connections)
    except BaseException as error:
        ImportedTools((), connections).close()
        if isinstance(error, IntegrationError) and _is_openapi(connections[0].endpoint):
            return None
        raise


def _listed(connection: Connection, wait: Callable[[], list[dict[str, Any]]]) -> list[dict[str, Any]]:
    try:
        return wait()
    except ToolError as error:
        raise IntegrationError(str(error)) from None
    except TimeoutError:
        raise IntegrationError(f"The MCP server {connection.endpoint.name!r} did not list its tools in time.") from None


def _with_options(endpoint: Endpoint, options: Mapping[str, Any]) -> Endpoint:
    confirm = options.get("confirm", endpoint.confirm)
    if not (isinstance(confirm, bool) or confirm == "writes" or callable(confirm)):
        raise ConfigError(f"MCP server {endpoint.name!r}: confirm is true, false, 'writes' or a rule")
    return replace(
        endpoint,
        env={**endpoint.env, **options.get("env", {})},
        headers=_sendable({**endpoint.headers, **options.get("headers", {})}, endpoint.name),
        cwd=os.path.abspath(options.get("cwd") or endpoint.cwd or "."),  # a restart may follow a chdir
        confirm=confirm,
    )


def _sendable(headers: Mapping[str, Any], server: str) -> dict[str, str]:
    """A pasted token often ends in a line break. The HTTP client's own error would quote the value."""
    stripped = {name: str(value).strip() for name, value in headers.items()}
    for name, value in stripped.items():
        if found := re.search(r"[^\t -~]", name + value):
            raise ConfigError(
                f"MCP server {server!r}: the header {name!r} holds U+{ord(found[0]):04X}, which HTTP cannot send"
            )
    return stripped


def _specs(listed: Sequence[tuple[_Caller, list[dict[str, Any]]]], options: Mapping[str, Any]) -> Iterator[ToolSpec]:
    notify = options.get("notify") or logging.getLogger("toolhaft").warning
    tools = {(caller.connection.endpoint.name, tool["name"]): (caller, tool) for caller, its in listed for tool in its}
    plain = {key: re.sub(r"[^A-Za-z0-9_-]", "_", "_".join(key) if len(listed) > 1 else key[1]) for key in tools}
    uses = Counter(plain.values())
    for key, (caller, tool) in tools.items():
        name, confirm = plain[key], caller.connection.endpoint.confirm
        if len(name) > _MAX_NAME or (uses[name] > 1 and name != tool["name"]):
            name = f"{name[: _MAX_NAME - 9]}_{sha256(repr(key).encode()).hexdigest()[:8]}"
        hints = tool.get("annotations") or {}
        try:
            spec = ToolSpec.from_schema(
                name=name,
                description=tool.get("description") or tool.get("title") or "",
                schema=tool["inputSchema"],
                func=caller.function(tool["name"]),
                confirm=not hints.get("readOnlyHint") if confirm == "writes" else confirm,
                metadata={"server": key[0], "mcp_name": tool["name"], "annotations": hints},
            )
        except ToolDefinitionError as error:
            notify(f"Skipped a tool of the MCP server {key[0]!r}: {error}")
        else:
            yield spec.replace(timeout=options.get("timeout", _TIMEOUT_SECONDS))


def _is_openapi(endpoint: Endpoint) -> bool:
    if endpoint.guessed:
        with suppress(httpx.HTTPError, httpx.InvalidURL), httpx.stream("GET", endpoint.url) as response:
            if "event-stream" not in response.headers.get("content-type", ""):
                return bool(OPENAPI_KEY.search(next(response.iter_text(1 << 24), "")))
    return False
