"""Describes whatever an Agent's `tools=` takes, for `govern` and `import_tools`."""

from __future__ import annotations

import inspect
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from types import NoneType
from typing import Any, get_args

from strands import tool as strands_tool
from strands.agent.base import AgentBase
from strands.interrupt import InterruptException
from strands.middleware import ToolResultEvent
from strands.tools import ToolProvider
from strands.tools.decorator import DecoratedFunctionTool
from strands.tools.registry import ToolRegistry
from strands.tools.tools import PythonAgentTool
from strands.types.tools import AgentTool, ToolUse
from toolhaft import ToolContext, ToolError, ToolUsageError
from toolhaft.execution import Bridge, HostedTool, NativeTool, NativeToolset, Reading, mint_id
from toolhaft.integrations.strands.governed import GovernedAgent, GovernedProvider, GovernedTool, result_of
from toolhaft.integrations.strands.internals import AgentAsTool
from toolhaft.integrations.strands.results import reading
from toolhaft.integrations.strands.tools import BridgedTool

_IMPORTER = "toolhaft"
_NULL = {"type": "null"}


def adopt(tool: Any) -> NativeTool | NativeToolset | HostedTool | Bridge:
    if isinstance(tool, BridgedTool):
        return tool.bridge
    if isinstance(tool, AgentTool):
        return _described(tool)
    if isinstance(tool, ToolProvider):
        return NativeToolset(partial(_governed_provider, tool), partial(_tools_of, tool))
    if isinstance(tool, Mapping) and "path" not in tool:
        if "type" not in tool:
            raise ToolUsageError("a dict among Strands' tools needs the `path` of a tool's module")
        return HostedTool(str(tool.get("name") or tool["type"]))
    if inspect.isroutine(tool):
        return _described(strands_tool(tool))
    members = _members(tool)
    return NativeToolset(lambda govern: govern(members), lambda: members)


def _members(source: Any) -> list[Any]:
    """The tools of a module, a path, an agent or a nested collection."""
    if isinstance(source, Iterable) and not isinstance(source, str | bytes | Mapping):
        return list(source)
    if not (isinstance(source, str | Mapping | AgentBase) or inspect.ismodule(source)):
        raise ToolUsageError(f"a {type(source).__name__} is not one of Strands' tools")
    registry = ToolRegistry()
    try:
        registry.process_tools([source])
    except ValueError as error:
        raise ToolUsageError(str(error)) from error
    if not registry.registry:
        raise ToolUsageError(f"Strands finds no tool in a {type(source).__name__}")
    return list(registry.registry.values())


def _is_mcp(value: Any, name: str) -> bool:
    module = sys.modules.get("strands.tools.mcp")
    return module is not None and isinstance(value, getattr(module, name))


def _governed_provider(provider: ToolProvider, govern: Callable[[Any], Any]) -> GovernedProvider:
    if _is_mcp(provider, "MCPClient"):
        from toolhaft.integrations.strands.mcp import GovernedMCPClient

        return GovernedMCPClient(provider, govern)
    return GovernedProvider(provider, govern)


async def _tools_of(provider: Any) -> Any:
    # Without a consumer of its own, the import would lose the server when the last agent on it is cleaned up.
    provider.add_consumer(_IMPORTER)
    if _is_mcp(provider, "MCPClient") and provider._is_session_active():  # loading would start it a second time
        return provider._list_all_tools_sync()
    return await provider.load_tools()


def _described(tool: AgentTool) -> NativeTool:
    shown = tool.tool_spec["inputSchema"]
    schema = _with_nulls(shown.get("json", shown), tool)
    is_mcp, is_agent = _is_mcp(tool, "MCPAgentTool"), isinstance(tool, AgentAsTool)
    needs = [] if is_mcp or is_agent else _needs(tool)

    def read(event: ToolResultEvent) -> Reading:
        if (is_mcp or is_agent) and (fault := _fault_in(event.tool_result)):
            raise RuntimeError(fault)
        # A tool that holds its agent may have stopped it or set its state, which no result records.
        return reading(event)._replace(effect="change to the agent, if it made one,") if needs else reading(event)

    async def run(arguments: dict[str, Any], ctx: ToolContext) -> ToolResultEvent:
        use: ToolUse = {"toolUseId": ctx.call_id or mint_id(), "name": tool.tool_name, "input": arguments}
        try:
            return await result_of(tool.stream(use, {}))
        except InterruptException:
            raise ToolError("The tool stopped to ask a question, which only a Strands agent can answer.") from None

    return NativeTool(
        name=tool.tool_name,
        description=tool.tool_spec["description"],
        schema={"additionalProperties": True, **schema} if is_mcp else schema,
        governed=partial(GovernedAgent if tool.tool_type == "agent" else GovernedTool, tool),
        run=run,
        read=read,
        needs=needs,
        return_direct=is_agent and tool.delegate,  # type: ignore[attr-defined]
    )


def _fault_in(result: Any) -> str | None:
    """Strands turns an exception of an MCP client or of an agent into an error result that quotes it."""
    if result["status"] != "error" or "isError" in result:
        return None
    text: str = next((block.get("text", "") for block in result["content"]), "")
    return text if text.startswith(("Tool execution failed: ", "Agent error: ")) else None


def _with_nulls(schema: dict[str, Any], tool: AgentTool) -> dict[str, Any]:
    """Strands leaves null out of an optional parameter's type. A null would then be read as the default."""
    if not isinstance(tool, DecoratedFunctionTool):
        return schema
    properties = dict(schema.get("properties", {}))
    for name, field in tool._metadata.input_model.model_fields.items():
        is_lost = NoneType in get_args(field.annotation) and field.default is not None and not field.is_required()
        if is_lost and (shape := properties.get(name)) and "anyOf" not in shape:
            notes = {key: shape[key] for key in ("default", "description") if key in shape}
            properties[name] = {"anyOf": [{key: shape[key] for key in shape if key not in notes}, _NULL], **notes}
    return {**schema, "properties": properties}


def _needs(tool: AgentTool) -> list[str]:
    """What the tool takes from its agent: injected parameters, or keys of the invocation state."""
    if isinstance(tool, DecoratedFunctionTool):
        metadata = tool._metadata
        return [name for name in metadata.signature.parameters if name in ("agent", metadata._context_param)]
    if not isinstance(tool, PythonAgentTool):
        return _keys_read(tool.stream, "invocation_state") + _keys_read(tool.stream, "kwargs")
    needs = []
    for parameter in list(inspect.signature(tool._tool_func).parameters.values())[1:]:
        if parameter.kind is parameter.VAR_KEYWORD:
            needs += _keys_read(tool._tool_func, parameter.name)
        elif parameter.kind is not parameter.VAR_POSITIONAL:
            needs.append(parameter.name)
    return needs


def _keys_read(function: Callable[..., Any], mapping: str) -> list[str]:
    """The invocation state arrives as one mapping, so only the function's source shows what it takes from it."""
    try:
        source = inspect.getsource(function)
    except (OSError, TypeError):
        return []
    return list(dict.fromkeys(re.findall(rf"\b{mapping}(?:\[|\.(?:get|pop|setdefault)\()\s*[\"'](\w+)", source)))
