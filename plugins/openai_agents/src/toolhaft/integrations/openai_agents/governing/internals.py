"""The SDK's private members by which it calls a tool, which a governed tool must call alike."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from copy import copy
from typing import Any

from agents import FunctionTool, Handoff, ItemHelpers, RunContextWrapper, UserError
from agents import tool as sdk
from agents.agent_tool_state import get_agent_tool_state_scope, peek_agent_tool_run_result
from agents.run_internal import tool_execution
from agents.tool_context import ToolContext as NativeContext
from agents.util import _approvals

evaluate_setting = _approvals.evaluate_needs_approval_setting
patch_result = tool_execution.normalize_apply_patch_result
structured_output = ItemHelpers._maybe_get_output_as_structured_function_output


def unhandled_invoker(tool: FunctionTool) -> Callable[[NativeContext[Any], str], Awaitable[Any]]:
    """Calls the tool, and lets its exceptions out."""
    invoker = tool.on_invoke_tool
    if isinstance(invoker, sdk._FailureHandlingFunctionToolInvoker):
        return invoker._invoke_tool_impl
    return lambda context, arguments: invoker(sdk._get_function_tool_invoke_context(tool, context), arguments)  # type: ignore[arg-type]


async def own_failure_text(
    tool: FunctionTool, context: NativeContext[Any], error: Exception, arguments: str
) -> str | None:
    """What the host's `failure_error_function` or `tool_error_formatter` has the model read, if it has set one."""
    invoker = tool.on_invoke_tool
    if not isinstance(invoker, sdk._FailureHandlingFunctionToolInvoker):
        return None
    text = await sdk.maybe_invoke_function_tool_failure_error_function(function_tool=tool, context=context, error=error)
    invoker._on_handled_error(tool, error, arguments, context)
    return None if text == sdk.default_tool_error_function(context, error) else text


async def own_approval(tool: FunctionTool, run: RunContextWrapper[Any], arguments: Any, call_id: str) -> bool:
    """Whether the SDK would pause this call of the native tool."""
    if isinstance(tool.needs_approval, bool):
        return tool.needs_approval
    evaluation = await _approvals.evaluate_function_tool_approval(tool, run, json.dumps(arguments), call_id)
    return evaluation.outcome == "require_approval"


def custom_data(context: NativeContext[Any]) -> dict[str, Any] | None:
    return context._custom_data


def replace_custom_data(context: NativeContext[Any], data: dict[str, Any] | None) -> None:
    context._custom_data = data


def fits_output_schema(tool: FunctionTool, context: NativeContext[Any], text: str) -> bool:
    assert context.tool_call, "a run gives each call its item"
    try:
        ItemHelpers.tool_call_output_item(
            context.tool_call,
            text,
            output_json_schema=tool.output_json_schema,
            output_type_adapter=tool._output_type_adapter,
        )
    except UserError:
        return False
    return True


def skip_output_schema(context: NativeContext[Any]) -> None:
    """Have the SDK send the output as it does its own error messages."""
    setattr(context, sdk._DEFAULT_FAILURE_HANDLED_ATTR, True)


def has_paused_agent(context: NativeContext[Any]) -> bool:
    scope = get_agent_tool_state_scope(context)
    nested = context.tool_call and peek_agent_tool_run_result(context.tool_call, scope_id=scope)
    return bool(tool_execution._questions_to_offer(nested))  # type: ignore[attr-defined]


def target_of(handoff: Handoff[Any, Any]) -> Any:
    """The agent of a handoff that `agents.handoff` made."""
    return handoff._agent_ref and handoff._agent_ref()


def mcp_server_of(tool: FunctionTool) -> Any:
    return tool._mcp_server_ref and tool._mcp_server_ref()


def unconnected_twin(server: Any) -> Any:
    """A copy that can open a connection of its own, or None if the server is not one of the SDK's classes."""
    if not hasattr(server, "exit_stack"):
        return None
    twin = copy(server)
    vars(twin).update(
        session=None, exit_stack=AsyncExitStack(), _cleanup_lock=asyncio.Lock(), _request_lock=asyncio.Lock()
    )
    return twin
