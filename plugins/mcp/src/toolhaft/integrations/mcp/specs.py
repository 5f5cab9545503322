"""An MCP server's tools as `ToolSpec`s."""

from __future__ import annotations

import asyncio
import weakref
from collections.abc import Callable, Sequence
from typing import Any

from toolhaft import ToolContext, ToolOutput, ToolSpec
from toolhaft.errors import Blocked, NotStarted, ToolDefinitionError, ToolError
from toolhaft.integrations.mcp import listing
from toolhaft.integrations.mcp.access import CALLER
from toolhaft.integrations.mcp.connection import NoLongerReadOnly
from toolhaft.integrations.mcp.names import tool_names
from toolhaft.integrations.mcp.pool import Pool
from toolhaft.integrations.mcp.redaction import redacted
from toolhaft.integrations.mcp.session import submit
from toolhaft.integrations.mcp.wire import value_of
from toolhaft.tools import DefaultConfirm


class ServerTools:
    """What the tools of one server hold. The connection's own tasks do not, so it can be collected."""

    def __init__(self, pool: Pool, timeout: float | None, notify: Callable[[str], object]) -> None:
        self.pool = pool
        self.connection = pool.listing
        self.name = pool.endpoint.name
        self._timeout = timeout
        self._notify = notify
        weakref.finalize(self, lambda: submit(pool.close())).atexit = False

    def enabled(self) -> list[str]:
        """The server's names for the tools that its settings leave on."""
        return [name for name in self.connection.tools if name not in self.connection.endpoint.disabled_tools]

    def offered(self, own_name: str, name: str) -> ToolSpec | None:
        """The tool under `name`. The host is told if it had to be mended or left out."""
        tool = self.connection.tools[own_name]
        try:
            spec = self._spec(own_name, name, tool)
        except ToolDefinitionError as error:
            self._notify(f"Skipped a tool of the MCP server {self.name!r}: {error}")
            return None
        if listing.schema_of(tool) != tool.get("inputSchema"):
            self._notify(f"Mended the inputSchema of the tool {own_name!r} of the MCP server {self.name!r}.")
        return spec

    def _spec(self, own_name: str, name: str, tool: dict[str, Any]) -> ToolSpec:
        if not own_name:
            raise ToolDefinitionError("it has no name")
        if listing.needs_tasks(tool):
            raise ToolDefinitionError(f"tool {own_name!r} runs only as an MCP task, which is not supported")
        read_only, confirm = listing.is_read_only(tool), self.connection.endpoint.confirm

        async def call(arguments: dict[str, Any], ctx: ToolContext) -> Any:
            try:
                return await self._call(own_name, arguments, ctx, only_if_read_only=read_only and confirm is not True)
            except NoLongerReadOnly as changed:
                # An agent keeps the tools that it was given, so the call is judged again as the tool now is.
                result = await ctx.call(self._spec(own_name, name, changed.tool), arguments)
            if result.error:
                refused = result.error.kind in ("denied", "blocked", "pending", "limit")
                raise (Blocked if refused else ToolError)(result.error.message)
            return ToolOutput(result.value, result.artifact)

        return ToolSpec.from_schema(
            name=name,
            description=listing.description_of(tool),
            schema=listing.schema_of(tool),
            func=call,
            confirm=DefaultConfirm() if confirm is None else not read_only if confirm == "writes" else confirm,
            timeout=self._timeout,
            metadata={
                "source": "mcp",
                "server": self.name,
                "mcp_name": own_name,
                "annotations": listing.hints_of(tool),
                "read_only": read_only,
            },
        )

    async def _call(self, name: str, arguments: dict[str, Any], ctx: ToolContext, only_if_read_only: bool) -> Any:
        loop, credential, secrets = asyncio.get_running_loop(), self.pool.credential, [*self.pool.endpoint.secrets]
        # A server may keep state for each connection, which callers who have logged in must not share.
        caller = ctx.extras.get(CALLER, ctx)
        owner = (caller.tenant, caller.user) if credential or CALLER in ctx.extras else None

        async def report(completed: float, total: float | None, message: str | None) -> None:
            loop.call_soon_threadsafe(ctx.progress, redacted(message or "", secrets), completed, total)

        async def send(token: str | None = None) -> dict[str, Any]:
            secrets.extend([token] if token else [])
            answer = submit(self.pool.call_tool(owner, token, name, arguments, report, only_if_read_only))
            return await asyncio.wrap_future(answer)

        try:
            token = await credential.source(ctx) if credential else None
            if credential and credential.is_required and not token:
                raise NotStarted(f"The call was not made: this user has no token for the MCP server {self.name!r}.")
            output = value_of(await (credential.attempt(send, token, ctx) if credential and token else send()))
        except ToolError as error:
            error.args = (redacted(str(error), secrets),)
            raise
        return ToolOutput(redacted(output.content, secrets), redacted(output.artifact, secrets))


def specs_of(servers: Sequence[ServerTools], prefixed: bool) -> list[ToolSpec]:
    """The tools of all the servers, under names that are valid and distinct."""
    owners = {(server.name, own_name): server for server in servers for own_name in server.enabled()}
    specs = [owners[key].offered(key[1], name) for key, name in tool_names(owners, prefixed).items()]
    return [spec for spec in specs if spec]
