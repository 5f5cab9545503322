"""Tools on the SDK's low-level server, which leaves validation to the executor."""

from __future__ import annotations

import asyncio
import json
import math
from collections.abc import AsyncIterator, Iterable
from contextlib import aclosing, asynccontextmanager
from functools import cache
from hashlib import sha256
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, Protocol

from mcp import types
from mcp.server import Server
from toolhaft import (
    Executor,
    IntegrationBase,
    IntegrationError,
    ToolContext,
    ToolRegistry,
    ToolResult,
    ToolSpec,
)
from toolhaft.execution import Bridge, mint_id
from toolhaft.integrations.mcp.access import CALLER
from toolhaft.integrations.mcp.elicitation import ServedCall, current_served_call
from toolhaft.integrations.mcp.forms import pending_message
from toolhaft.integrations.mcp.sdk import IS_V2, ProtocolError
from toolhaft.integrations.mcp.wire import answer_of, definition_of
from toolhaft.tools import ToolLike

if TYPE_CHECKING:
    from mcp.server import HandlerResult, ServerRequestContext

TARGET = "mcp"
# Claude Code puts a longer result in a file, unless its tool declares a size. It allows no more than this.
_SIZE_FIELD, _MAX_DECLARED_CHARS = "anthropic/maxResultSizeChars", 500_000
_ROOM_FOR_NOTES = 2_000


class Served(Protocol):
    @property
    def spec(self) -> ToolSpec: ...

    async def call(self, request: ServerRequestContext[Any], params: types.CallToolRequestParams) -> HandlerResult: ...


class MCPTool:
    """A tool for a low-level `Server`: list its `definition`, and hand its calls to `call`."""

    def __init__(self, spec: ToolLike, executor: Executor | None = None) -> None:
        self._bridge = Bridge(TARGET, spec, executor)
        self.spec = self._bridge.spec

    @property
    def executor(self) -> Executor:
        return self._bridge.executor

    @property
    def definition(self) -> types.Tool:
        limit = (self.spec.max_result_chars or self.executor.max_result_chars) + _ROOM_FOR_NOTES
        return definition_of(self.spec).model_copy(update={"meta": {_SIZE_FIELD: int(min(limit, _MAX_DECLARED_CHARS))}})

    def is_offered(self, ctx: ToolContext) -> bool:
        """False if a policy denies this caller the tool, whatever the arguments."""
        return not self.executor.policies or bool(
            self.executor.offered([self.spec], self.executor.host_context().over(ctx))
        )

    async def call(self, request: ServerRequestContext[Any], params: types.CallToolRequestParams) -> HandlerResult:
        served_call = ServedCall(request, params.input_responses or {}, asyncio.get_running_loop(), {})
        token = current_served_call.set(served_call)
        try:
            result = await self._run(request, params.arguments or {})
        finally:
            current_served_call.reset(token)
        if result.request and result.error and result.error.kind == "pending":
            if question := served_call.questions.get(result.request.id):
                return types.InputRequiredResult(input_requests={result.request.id: question})
            result = ToolResult.failure("pending", pending_message(result.request.id))
        return answer_of(result)

    async def _run(self, request: ServerRequestContext[Any], arguments: dict[str, Any]) -> ToolResult:
        reached = -math.inf
        async with aclosing(self._bridge.stream(arguments, request)) as items:  # type: ignore[type-var]
            async for item in items:
                if isinstance(item, ToolResult):
                    result = item
                else:
                    # MCP's progress must rise with each report, and ours may be only a message.
                    reached = max(_finite(item.completed) or 0, math.nextafter(reached, math.inf))
                    # A lone surrogate, as in an undecodable file name, would end the SDK's writer and so the server.
                    message = str(item.message).encode(errors="replace").decode()
                    await request.session.report_progress(reached, _finite(item.total), message)
        return result


def _finite(number: float | None) -> float | None:
    return number if number is not None and math.isfinite(number) else None


class MCPIntegration(IntegrationBase):
    """Exports `MCPTool`s. MCP has no agent loop of its own."""

    def export_tool(self, spec: ToolSpec, *, executor: Executor | None = None) -> MCPTool:
        return MCPTool(spec, executor)

    def bind_context(self, native: Any) -> ToolContext:
        # A request's id is the client's to reuse, so the executor mints the call's.
        if (caller := _caller(native)) is None:
            return ToolContext(run_id=_run_id(native), extras={TARGET: native})
        return caller.replace(run_id=_run_id(native), extras={TARGET: native, CALLER: caller})


INTEGRATION = MCPIntegration()
"""The plugin's hooks, which its entry point names."""
_process_run = mint_id()


def _caller(request: ServerRequestContext[Any]) -> ToolContext | None:
    return getattr(request.request, "scope", {}).get(CALLER)


def _run_id(request: ServerRequestContext[Any]) -> str:
    """A connection is a run. Over HTTP that is a session, or one caller's calls where the protocol has none."""
    run = request.lifespan_context if isinstance(request.lifespan_context, str) else _process_run
    session = request.request.headers.get("mcp-session-id") if request.request else None
    if caller := _caller(request):
        session = ascii((session, caller.tenant, caller.user))
    # Whoever holds a session's id can use the session, so only a digest reaches the store.
    return sha256(f"{run}{session}".encode()).hexdigest()[:24] if session else run


@asynccontextmanager
async def _new_run(server: Server[str]) -> AsyncIterator[str]:
    yield mint_id()


def server_of(tools: Iterable[Served], name: str) -> Server[str]:
    """A server for objects that have `MCPTool`'s `spec` and `call`. Its lifespan value is a new run id."""
    if not IS_V2:
        raise IntegrationError("serving needs mcp>=2.3, and 1.x is installed; serve from an environment of its own")
    listed = {tool.spec.portable_name: tool for tool in tools}
    by_name = {tool.spec.name: tool for tool in listed.values()} | listed

    @cache
    def definition(name: str) -> types.Tool:
        return tool.definition if isinstance(tool := listed[name], MCPTool) else definition_of(tool.spec)

    def offered(ctx: ToolContext) -> list[str]:
        return [name for name, tool in listed.items() if not isinstance(tool, MCPTool) or tool.is_offered(ctx)]

    async def list_tools(request: ServerRequestContext[str], params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[definition(name) for name in offered(INTEGRATION.bind_context(request))])

    async def call_tool(request: ServerRequestContext[str], params: types.CallToolRequestParams) -> HandlerResult:
        if tool := by_name.get(params.name):
            return await tool.call(request, params)
        # An invented name has no executor of its own, so the first tool's listeners hear of it.
        executor = next((tool.executor for tool in listed.values() if isinstance(tool, MCPTool)), None) or Executor()
        ctx = INTEGRATION.bind_context(request)
        failure = json.loads(executor.unknown_tool(params.name, offered(ctx), ctx).text)
        raise ProtocolError(types.INVALID_PARAMS, failure["error"]["message"], failure)

    server = Server(
        name,
        version=version("toolhaft-mcp"),
        lifespan=_new_run,
        on_list_tools=list_tools,
        # Without it, the SDK lists every tool for each call over HTTP.
        get_tool_input_schema=lambda name: by_name[name].spec.portable_schema if name in by_name else None,
    )
    server.add_request_handler("tools/call", types.CallToolRequestParams, call_tool)
    return server


def mcp_server(
    registry: Iterable[ToolLike], *, executor: Executor | None = None, name: str = "toolhaft"
) -> Server[str]:
    """An MCP server for `registry`. The executor's port decides on confirm tools."""
    return server_of([MCPTool(spec, executor) for spec in ToolRegistry(registry).for_target(TARGET)], name)
