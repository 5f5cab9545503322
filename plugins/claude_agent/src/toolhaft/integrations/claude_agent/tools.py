"""Tools for the SDK's stock server, and a server of our own that leaves validation to the executor."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

from claude_agent_sdk import McpSdkServerConfig, SdkMcpTool

from toolhaft import ConfigError, Executor, Image, ToolContext, ToolRegistry, ToolResult, ToolSpec
from toolhaft.execution import Bridge, mint_id
from toolhaft.integrations.claude_agent.callers import senders_context, unknown_caller_refusal, watch_clients
from toolhaft.integrations.claude_agent.replies import arguments_to_run, session_run_id, watch_replies
from toolhaft.integrations.mcp import content_of, definition_of, server_of
from toolhaft.tools import ToolLike

if TYPE_CHECKING:
    from mcp.server import ServerRequestContext
    from mcp.types import CallToolRequestParams

TARGET = "claude_agent"
DEFAULT_SERVER = "toolhaft"
_TOOL_USE_ID = "claudecode/toolUseId"

Identify: TypeAlias = Callable[[str, str | None, dict[str, Any]], tuple[ToolContext, dict[str, Any]]]
"""From the connection's id, the tool_use_id and the input: the call's identity, and the arguments to run it with."""


def claude_name(server: str, tool: str) -> str:
    return f"mcp__{server}__{tool}"


def check_server_name(name: str) -> None:
    # Claude Code rewrites any other character, and a gate would no longer know its own tools.
    if not re.fullmatch(r"[A-Za-z0-9_-]+", name):
        raise ConfigError(f"a server's name is ASCII letters, digits, underscores or hyphens, not {name!r}")


async def _run_for_sender(bridge: Bridge, arguments: dict[str, Any], ctx: ToolContext) -> ToolResult:
    arguments = arguments_to_run(bridge.spec.portable_name, ctx.call_id, arguments)
    if refusal := unknown_caller_refusal(bridge.executor):
        return refusal
    with senders_context():
        return await bridge.run(arguments, ctx)


def _content(result: ToolResult) -> list[dict[str, Any]]:
    return content_of(result.text, [part for part in result.parts if isinstance(part, Image) and part.widely_accepted])


def claude_sdk_tool(spec: ToolLike, *, executor: Executor | None = None) -> SdkMcpTool[Any]:
    """A tool for `create_sdk_mcp_server`. The executor's own port decides on a confirm tool.

    Each connection to Claude Code is one run.
    """
    watch_clients()
    watch_replies()
    bridge = Bridge(TARGET, spec, executor)

    async def handler(arguments: dict[str, Any]) -> dict[str, Any]:
        result = await _run_for_sender(bridge, arguments, ToolContext(run_id=session_run_id(), place=(mint_id(), 0)))
        return {"content": _content(result), "is_error": not result.ok}

    listed = definition_of(bridge.spec)
    return SdkMcpTool(listed.name, bridge.spec.description, listed.input_schema, handler, listed.annotations)


def claude_sdk_tools(registry: Iterable[ToolLike], *, executor: Executor | None = None) -> list[SdkMcpTool[Any]]:
    """`claude_sdk_tool` for each tool whose targets allow it."""
    return [claude_sdk_tool(spec, executor=executor) for spec in ToolRegistry(registry).for_target(TARGET)]


def bridges_of(registry: Iterable[ToolLike], executor: Executor | None) -> list[Bridge]:
    return [Bridge(TARGET, spec, executor) for spec in ToolRegistry(registry).for_target(TARGET)]


@dataclass
class _ServedTool:
    spec: ToolSpec
    bridge: Bridge
    identify: Identify

    async def call(self, request: ServerRequestContext[Any], params: CallToolRequestParams) -> dict[str, Any]:
        sent = (params.meta or {}).get(_TOOL_USE_ID)
        tool_use_id = sent if isinstance(sent, str) else None
        ctx, arguments = self.identify(request.lifespan_context, tool_use_id, params.arguments or {})
        ctx.extras = {TARGET: request}
        result = await _run_for_sender(self.bridge, arguments, ctx)
        return {"content": _content(result), "isError": not result.ok, "resultType": "complete"}


def server_config(bridges: Iterable[Bridge], name: str, identify: Identify) -> McpSdkServerConfig:
    check_server_name(name)
    watch_clients()
    watch_replies()
    server = server_of([_ServedTool(bridge.spec, bridge, identify) for bridge in bridges], name)
    return McpSdkServerConfig(type="sdk", name=name, instance=server)


def claude_sdk_server(
    registry: Iterable[ToolLike], *, executor: Executor | None = None, name: str = DEFAULT_SERVER
) -> McpSdkServerConfig:
    """A server with no gate: the executor's own port decides on a confirm tool. Each connection is one run."""

    def identify(connection: str, tool_use_id: str | None, arguments: dict[str, Any]) -> tuple[ToolContext, Any]:
        # Nothing is resent in process, so each message is a call of its own, whatever its id.
        return ToolContext(run_id=connection, call_id=tool_use_id, place=(mint_id(), 0)), arguments

    return server_config(bridges_of(registry, executor), name, identify)
