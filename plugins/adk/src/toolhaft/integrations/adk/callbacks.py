"""Callbacks for an `LlmAgent`."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

from google.adk.agents import LlmAgent
from google.adk.agents.context import Context
from google.adk.models.llm_request import LlmRequest
from google.adk.tools.base_tool import BaseTool
from google.genai import types
from pydantic_core import to_jsonable_python

from toolhaft import ApprovalPort, ToolContext, current_context, default_executor
from toolhaft.integrations.adk.confirmations import is_declined
from toolhaft.integrations.adk.context import bind_context
from toolhaft.integrations.adk.cut_off import unless_cut_off
from toolhaft.integrations.adk.governing.tools import GovernedTool
from toolhaft.integrations.adk.responses import respond
from toolhaft.integrations.adk.tools import ToolhaftTool
from toolhaft.plugins import OptionalCompression

if TYPE_CHECKING:
    from toolhaft.compression import CompressionPolicy

_WITH_A_BRIDGE = (ToolhaftTool, GovernedTool)
COMPRESSION = OptionalCompression("toolhaft.integrations.adk.format:AdkFormat", "toolhaft-adk[compression]")


def adk_approval_callback(
    port: ApprovalPort,
) -> Callable[[BaseTool, dict[str, Any], Context], Awaitable[dict[str, Any] | None]]:
    """A `before_tool_callback` that asks `port` about Toolhaft tools, in place of the executor's own port."""

    async def ask(tool: BaseTool, args: dict[str, Any], tool_context: Context) -> dict[str, Any] | None:
        if not isinstance(tool, _WITH_A_BRIDGE) or not tool.bridge.may_ask or is_declined(tool_context):
            return None
        refusal = (await tool.bridge.review(unless_cut_off(args, tool_context), tool_context, port)).result
        return respond(refusal, tool_context) if refusal else None

    return ask


async def unknown_tool_callback(
    tool: BaseTool, args: dict[str, Any], tool_context: Context, error: Exception
) -> dict[str, Any] | None:
    """An `on_tool_error_callback` that answers an invented name with `unknown_tool`, as other frameworks do."""
    if type(tool) is not BaseTool:  # ADK stands in a bare one for a name that it does not know
        return None
    agent = tool_context.get_invocation_context().agent
    offered = await agent.canonical_tools(tool_context) if isinstance(agent, LlmAgent) else []
    executor = next((each.bridge.executor for each in offered if isinstance(each, _WITH_A_BRIDGE)), default_executor())
    failure = executor.unknown_tool(tool.name, [each.name for each in offered], bind_context(tool_context))
    return respond(failure, tool_context)


def adk_compress_callback(
    policy: CompressionPolicy,
    *,
    pinned: Callable[[types.Content], bool] | None = None,
    model_max_tokens: int | None = None,
) -> Callable[[Context, LlmRequest], Awaitable[None]]:
    """A `before_model_callback` that compresses what is sent to the model. The session's events stay whole."""
    compressor = COMPRESSION.compressor(policy, pinned, model_max_tokens)

    async def compress(callback_context: Context, llm_request: LlmRequest) -> None:
        ctx = current_context().over(ToolContext(thread_id=callback_context.session.id, user=callback_context.user_id))
        system, tools = (
            to_jsonable_python(each, exclude_none=True, fallback=str)
            for each in (llm_request.config.system_instruction, llm_request.config.tools)
        )
        llm_request.contents = await compressor(llm_request.contents, ctx, system=system, tools=tools)

    return compress
