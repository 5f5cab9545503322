"""Connects to MCP servers, and keeps a registry of their tools."""

from __future__ import annotations

import logging
import os
import re
import weakref
from collections.abc import Callable, Mapping, Sequence
from concurrent import futures
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, Self

from toolhaft import ToolRegistry, ToolSpec, current_context
from toolhaft.errors import ConfigError, IntegrationError, ToolError, ToolhaftError
from toolhaft.integrations.mcp.connection import Connection
from toolhaft.integrations.mcp.credentials import credential_of, credentials_by_server
from toolhaft.integrations.mcp.endpoint import Endpoint
from toolhaft.integrations.mcp.nesting import marks_for
from toolhaft.integrations.mcp.pool import Pool
from toolhaft.integrations.mcp.redaction import secrets_in
from toolhaft.integrations.mcp.sdk import httpx
from toolhaft.integrations.mcp.session import CLOSE_SECONDS, submit
from toolhaft.integrations.mcp.sources import OPENAPI_KEY, OPENAPI_OPTIONS
from toolhaft.integrations.mcp.specs import ServerTools, specs_of

_OPTIONS = (
    "confirm",
    "connect_timeout",
    "credentials",
    "cwd",
    "env",
    "headers",
    "max_connections",
    "max_tools",
    "notify",
    "timeout",
)
_TIMEOUT_SECONDS = 300
_CONNECT_SECONDS = 60
_PROBE_SECONDS = 10
_MAX_CONNECTIONS = 32


class ImportedTools(ToolRegistry):
    """The tools of one or more servers, as each listed them at its latest start.

    The connections also end when no tool is left in use, and at exit.
    """

    def __init__(self, servers: Sequence[ServerTools], prefixed: bool) -> None:
        self._servers, self._prefixed = servers, prefixed
        self._imported: list[ToolSpec] = specs_of(servers, prefixed)
        super().__init__(self._imported)
        # Held weakly, or the connections would keep their own tools in use.
        refresh = weakref.WeakMethod(self._refresh)
        for server in servers:
            server.connection.on_change = lambda: (refresh() or _nothing)()

    def _refresh(self) -> None:
        added = {spec.name: spec for spec in self if spec not in self._imported}
        self._imported = [spec for spec in specs_of(self._servers, self._prefixed) if spec.name not in added]
        # In one step, since other threads may be reading.
        vars(self).update(vars(ToolRegistry([*self._imported, *added.values()])))

    def close(self) -> None:
        """Disconnect, and stop the servers that were started. A later call connects again."""
        _close([server.pool for server in self._servers])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *raised: object) -> None:
        self.close()


def _nothing() -> None:
    pass


def _close(pools: Sequence[Pool]) -> None:
    futures.wait([submit(pool.close()) for pool in pools], CLOSE_SECONDS)


def import_tools(endpoints: Sequence[Endpoint], options: Mapping[str, Any]) -> ImportedTools | None:
    """Connect to each server and list its tools. None if the one URL turns out to be an OpenAPI document."""
    if unknown := options.keys() - _OPTIONS - OPENAPI_OPTIONS:  # a command gives those to each of its sources
        raise ConfigError(f"an MCP server takes no option {min(unknown)!r}; its options are {', '.join(_OPTIONS)}")
    notify: Callable[[str], object] = options.get("notify") or logging.getLogger("toolhaft").warning
    timeout = options.get("timeout", _TIMEOUT_SECONDS)
    # A call that waits for a hung server to be replaced keeps half of its time.
    probe = min(_PROBE_SECONDS, (timeout or _TIMEOUT_SECONDS) / 2)
    connect = partial(Connection, connect_timeout=options.get("connect_timeout", _CONNECT_SECONDS), probe_timeout=probe)
    if type(limit := options.get("max_connections", _MAX_CONNECTIONS)) is not int or limit < 1:
        raise ConfigError("max_connections must be a whole number above 0")
    credentials = credentials_by_server(options.get("credentials"), endpoints)
    pools: list[Pool] = []
    failures: list[ToolhaftError] = []
    for endpoint in endpoints:
        try:
            ready = _with_options(endpoint, options)
            pools.append(Pool(ready, credential_of(ready, credentials.get(ready.name)), connect, limit))
        except ConfigError as error:
            failures.append(error)
    try:
        servers = []
        for pool, connecting in [(each, submit(each.list_tools(current_context()))) for each in pools]:
            try:
                connecting.result()
                servers.append(ServerTools(pool, timeout, notify))
            except ToolError as error:
                failures.append(IntegrationError(str(error)))
        if not servers:
            if _is_openapi(endpoints[0]):
                return None
            raise type(failures[0])(" ".join(dict.fromkeys(map(str, failures))))
        for failure in failures:
            notify(f"Skipped a server and its tools. {failure}")
        # A tool's name does not depend on which of the other servers is up.
        return ImportedTools(servers, prefixed=len(endpoints) > 1)
    except BaseException:
        _close(pools)
        raise


def _with_options(endpoint: Endpoint, options: Mapping[str, Any]) -> Endpoint:
    if endpoint.problem:
        raise ConfigError(endpoint.problem)
    confirm = options.get("confirm", endpoint.confirm)
    chosen = "confirm" in options or confirm is not None
    if chosen and not (isinstance(confirm, bool) or confirm == "writes" or callable(confirm)):
        raise ConfigError(f"MCP server {endpoint.name!r}: confirm is true, false, 'writes' or a rule")
    headers = _sendable({**endpoint.headers, **options.get("headers", {})}, endpoint.name)
    endpoint = replace(
        endpoint,
        env={**endpoint.env, **options.get("env", {})},
        headers=headers,
        secrets=secrets_in(headers),
        cwd=os.path.abspath(options.get("cwd") or endpoint.cwd or "."),  # a restart may follow a chdir
        confirm=confirm,
    )
    return replace(endpoint, env={**endpoint.env, **marks_for(endpoint)})


def _sendable(headers: Mapping[str, Any], server: str) -> dict[str, str]:
    """A pasted token often ends in a line break. The HTTP client's own error would quote the value."""
    stripped = {name: str(value).strip() for name, value in headers.items()}
    for name, value in stripped.items():
        if found := re.search(r"[^\t -~]", name + value):
            raise ConfigError(
                f"MCP server {server!r}: the header {name!r} holds U+{ord(found[0]):04X}, which HTTP cannot send"
            )
    return stripped


def _is_openapi(endpoint: Endpoint) -> bool:
    if endpoint.guessed:
        with suppress(httpx.HTTPError, httpx.InvalidURL), httpx.stream("GET", endpoint.url) as response:
            if "event-stream" not in response.headers.get("content-type", ""):
                return bool(OPENAPI_KEY.search(next(response.iter_text(1 << 24), "")))
    return False
