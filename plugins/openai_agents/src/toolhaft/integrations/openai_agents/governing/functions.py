"""A `FunctionTool`, which is also what an agent used as a tool and an MCP server's tool are."""

from __future__ import annotations

import asyncio
import inspect
import json
from collections.abc import Mapping
from copy import copy
from functools import partial
from typing import Any

from agents import FunctionTool, RunContextWrapper
from agents.function_schema import function_schema
from agents.tool_context import ToolContext as NativeContext

from toolhaft import ToolError
from toolhaft.execution import NativeBridge, NativeTool, PauseSignal, mint_id
from toolhaft.integrations.openai_agents.context import UpcomingCall
from toolhaft.integrations.openai_agents.cut_off import watch_models
from toolhaft.integrations.openai_agents.governing import internals
from toolhaft.integrations.openai_agents.governing.approval import needs_approval
from toolhaft.integrations.openai_agents.governing.outputs import Output, read
from toolhaft.integrations.openai_agents.internals import is_agent_tool
from toolhaft.integrations.openai_agents.open_calls import note_export, watch_open_calls
from toolhaft.integrations.openai_agents.tools import Invoker, native_output

_CONTEXT_READERS = ("tool_input_guardrails", "tool_output_guardrails")


class _AgentPaused(PauseSignal):
    """An agent used as a tool has paused. The SDK calls the tool again to resume it, so its approval must be kept."""


def adopt(tool: FunctionTool) -> NativeTool:
    is_mcp = internals.mcp_server_of(tool) is not None
    schema = _as_accepted(tool.params_json_schema) if tool.strict_json_schema else tool.params_json_schema
    if tool.strict_json_schema and (function := getattr(tool, "__wrapped__", None)) and "required" in schema:
        parameters = inspect.signature(function).parameters.values()  # a strict schema drops a default of None
        optional = {each.name for each in parameters if each.default is None}
        schema["required"] = [name for name in schema["required"] if name not in optional]
    return NativeTool(
        name=tool.name,
        description=tool.description,
        schema={"additionalProperties": True, **schema} if is_mcp else schema,
        governed=partial(governed, tool),
        run=partial(run_alone, tool),
        read=read,
        needs=_needs(tool, is_mcp),
        confirm=tool.needs_approval is True,
    )


def governed(tool: FunctionTool, bridge: NativeBridge) -> FunctionTool:
    watch_models()
    watch_open_calls()
    note_export(bridge)
    own = partial(internals.own_approval, tool)
    twin = copy(tool)
    twin.on_invoke_tool = GovernedInvoker(bridge, tool)
    twin.needs_approval = needs_approval(bridge, tool.needs_approval, own, dict, is_timed=bool(tool.timeout_seconds))
    vars(twin)["spec"] = bridge.spec
    return twin


class GovernedInvoker(Invoker):
    """The callback of one governed tool."""

    bridge: NativeBridge

    def __init__(self, bridge: NativeBridge, tool: FunctionTool) -> None:
        super().__init__(bridge)
        self.has_own_approval = tool.needs_approval is not False
        self._tool, self._invoke = tool, internals.unhandled_invoker(tool)
        self._is_agent = is_agent_tool(tool)

    async def __call__(self, context: NativeContext[Any], arguments: str) -> Any:
        if self._is_agent:  # its requests add to the run's count, from which a call's turn is read
            self.bridge.context(UpcomingCall(context, context.tool_call_id))
        try:
            result, output, is_unchanged = await self.bridge.call(arguments, context, partial(self._proceed, context))
        except _AgentPaused:
            return None
        if is_unchanged:
            return output.value
        if output is None:
            internals.replace_custom_data(context, result.artifact)
        if self._tool.output_json_schema is None:
            return native_output(result)
        # The SDK holds an output to the tool's schema, which a failure, a note or a redacted value may not fit.
        if result.ok and not result.notes and internals.fits_output_schema(self._tool, context, result.text):
            return result.text
        internals.skip_output_schema(context)
        return result.text

    async def _proceed(self, context: NativeContext[Any], arguments: dict[str, Any]) -> Output:
        text = context.tool_arguments = json.dumps(arguments, ensure_ascii=False)
        output = await _output_of(self._tool, self._invoke, context, text)
        if self._is_agent and internals.has_paused_agent(context):
            raise _AgentPaused
        return output


async def run_alone(tool: FunctionTool, arguments: dict[str, Any], ctx: object = None) -> Output:
    text = json.dumps(arguments, ensure_ascii=False)
    context = NativeContext.from_agent_context(
        RunContextWrapper(None), mint_id(), tool_name=tool.name, tool_arguments=text
    )
    try:
        async with asyncio.timeout(tool.timeout_seconds) as limit:
            return await _output_of(tool, internals.unhandled_invoker(tool), context, text)
    except TimeoutError:
        if limit.expired():
            raise ToolError(f"The tool did not answer within {tool.timeout_seconds:g} seconds.") from None
        raise


async def _output_of(tool: FunctionTool, invoke: Any, context: NativeContext[Any], arguments: str) -> Output:
    try:
        value = await invoke(context, arguments)
    except Exception as error:
        if (text := await internals.own_failure_text(tool, context, error, arguments)) is None:
            raise
        return Output(text, failed=True)
    return Output(value, internals.custom_data(context))


def _needs(tool: FunctionTool, is_mcp: bool) -> list[str]:
    """Those of a tool's parameters and settings that are given a run's context."""
    settings = [name for name in ("is_enabled", "needs_approval") if callable(getattr(tool, name))]
    settings += [name for name in _CONTEXT_READERS if getattr(tool, name)]
    if tool.is_enabled is False:
        settings.append("is_enabled")
    if is_mcp:
        return settings + ["tool_meta_resolver"] * bool(internals.mcp_server_of(tool).tool_meta_resolver)
    if (function := getattr(tool, "__wrapped__", None)) is None:  # its own `on_invoke_tool` takes the context first
        return [next(iter(inspect.signature(tool.on_invoke_tool).parameters), "context"), *settings]
    names = list(inspect.signature(function).parameters)[:1]
    if names and names[0] not in tool.params_json_schema.get("properties", ()) and _takes_context(function):
        return names + settings
    return settings


def _takes_context(function: Any) -> bool:
    target = function if inspect.isroutine(function) else function.__call__
    return function_schema(target, use_docstring_info=False, strict_json_schema=False).takes_context


def _as_accepted(schema: Any) -> Any:
    """A strict schema requires every property, though the tool takes a call that leaves an optional one out."""
    if isinstance(schema, list):
        return list(map(_as_accepted, schema))
    if not isinstance(schema, Mapping):
        return schema
    accepted = {key: _as_accepted(value) for key, value in schema.items()}
    if isinstance(required := schema.get("required"), list) and isinstance(given := schema.get("properties"), Mapping):
        accepted["required"] = [name for name in required if not _is_optional(given.get(name))]
    return accepted


def _is_optional(schema: Any) -> bool:
    return isinstance(schema, Mapping) and ("default" in schema or {"type": "null"} in schema.get("anyOf", ()))
