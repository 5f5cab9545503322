"""An MCP server. The SDK makes new function tools from it in each turn, and each is governed as it is made."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from agents import FunctionTool
from agents.mcp import MCPServer, MCPUtil

from toolhaft.errors import ToolDefinitionError, ToolUsageError
from toolhaft.execution import NativeBridge, NativeTool, NativeToolset, run_blocking, settle, wrap_member
from toolhaft.integrations.openai_agents.governing import functions
from toolhaft.integrations.openai_agents.governing.internals import unconnected_twin
from toolhaft.integrations.openai_agents.internals import SUPPORTED


class GovernedServer(MCPServer):
    """Shares the connection and the settings of `server`."""

    def __init__(self, server: MCPServer, govern: Callable[[Any], Any]) -> None:
        self.server, self._govern = server, govern
        self._bridges: dict[str, tuple[Any, NativeBridge]] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "server"), name)

    async def __aenter__(self) -> GovernedServer:
        await self.connect()
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.cleanup()

    @property
    def name(self) -> str:
        return self.server.name

    @property
    def cached_tools(self) -> Any:
        return self.server.cached_tools

    @property
    def governed_tools(self) -> list[NativeBridge]:
        """For `Executor.resume`: the tools that can be listed outside a run."""
        try:
            members = run_blocking(settle(_members(self.server)))
        except ToolDefinitionError:
            return []
        return [self._govern(replace(member, governed=lambda bridge: bridge)) for member in members]

    async def call_tool(self, tool_name: str, arguments: Any, meta: Any = None) -> Any:
        raise ToolUsageError(f"a direct call of {tool_name!r} would skip the executor; make it on the original server")

    def governed(self, tool: FunctionTool) -> FunctionTool:
        if (inner := getattr(tool.on_invoke_tool, "bridge", None)) and self._govern(inner) is inner:
            return tool
        shown = (tool.description, tool.params_json_schema)
        if (known := self._bridges.get(tool.name)) is None or known[0] != shown:
            member = replace(functions.adopt(tool), governed=lambda bridge: bridge)
            known = self._bridges[tool.name] = (shown, self._govern(member))
        return functions.governed(tool, known[1])

    async def connect(self) -> None:
        await self.server.connect()  # type: ignore[no-untyped-call]

    async def cleanup(self) -> None:
        await self.server.cleanup()  # type: ignore[no-untyped-call]

    async def list_tools(self, run_context: Any = None, agent: Any = None) -> Any:
        return await self.server.list_tools(run_context, agent)

    async def list_prompts(self) -> Any:
        return await self.server.list_prompts()

    async def get_prompt(self, name: str, arguments: dict[str, Any] | None = None) -> Any:
        return await self.server.get_prompt(name, arguments)

    async def list_resources(self, cursor: str | None = None) -> Any:
        return await self.server.list_resources(cursor)

    async def list_resource_templates(self, cursor: str | None = None) -> Any:
        return await self.server.list_resource_templates(cursor)

    async def read_resource(self, uri: str) -> Any:
        return await self.server.read_resource(uri)


def adopt(server: MCPServer) -> NativeToolset:
    wrap_member(MCPUtil, "to_function_tool", _to_function_tool, supported=SUPPORTED)
    return NativeToolset(partial(GovernedServer, server), partial(_members, server))


def _to_function_tool(
    original: Callable[..., Any], util: Any, tool: Any, server: Any, *args: Any, **kwargs: Any
) -> Any:
    if not isinstance(server, GovernedServer):
        return original(util, tool, server, *args, **kwargs)
    return server.governed(_to_function_tool(original, util, tool, server.server, *args, **kwargs))


async def _members(server: MCPServer) -> list[NativeTool]:
    while isinstance(server, GovernedServer):
        server = server.server
    if callable(getattr(server, "tool_filter", None)):
        raise ToolDefinitionError(f"server {server.name!r} gives its 'tool_filter' a run's context; use govern")
    # An import blocks its caller, and with it any connection that the caller's event loop holds.
    async with _own_connection(server) as connected:
        listed = await connected.list_tools()

    async def run(listing: Any, arguments: dict[str, Any], ctx: object) -> Any:
        if getattr(server, "session", True):
            return await functions.run_alone(MCPUtil.to_function_tool(listing, server, False), arguments)
        async with _own_connection(server) as connected:
            return await functions.run_alone(MCPUtil.to_function_tool(listing, connected, False), arguments)

    tools = [functions.adopt(MCPUtil.to_function_tool(listing, server, False)) for listing in listed]
    return [replace(tool, run=partial(run, listing)) for tool, listing in zip(tools, listed, strict=True)]


@asynccontextmanager
async def _own_connection(server: MCPServer) -> AsyncIterator[MCPServer]:
    if (twin := unconnected_twin(server)) is None:
        yield server
    else:
        async with twin:
            yield twin
