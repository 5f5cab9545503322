"""What a tool cannot do alone in Agent Framework's loop, and history compression."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, TypeAlias

from agent_framework import (
    ChatContext,
    ChatMiddleware,
    Content,
    FunctionInvocationContext,
    FunctionMiddleware,
    FunctionTool,
    MiddlewareTermination,
)
from toolhaft import ToolContext, current_context, default_executor
from toolhaft.integrations.agent_framework.context import REFUSALS, noted
from toolhaft.integrations.agent_framework.loop import in_sub_agent
from toolhaft.integrations.agent_framework.tools import RESULT, BridgedTool
from toolhaft.plugins import OptionalCompression

if TYPE_CHECKING:
    from toolhaft.compression import CompressionPolicy

Next: TypeAlias = Callable[[], Awaitable[None]]
COMPRESSION = OptionalCompression(
    "toolhaft.integrations.agent_framework.format:AgentFrameworkFormat", "toolhaft-agent-framework[compression]"
)
_REJECTED = "Error: Tool call invocation was rejected by user."


def agent_framework_middleware() -> list[FunctionMiddleware | ChatMiddleware]:
    """Ends the run at a `return_direct` result or a pending call, and words the framework's own refusals as errors.

    The model then reads why `resolve_approvals` rejected a call, and `unknown_tool` for an invented name.
    """
    return [_EndsTheRun(), _WordsRefusals()]


def agent_framework_compression(
    policy: CompressionPolicy, *, pinned: Callable[[Any], bool] | None = None, model_max_tokens: int | None = None
) -> ChatMiddleware:
    """A middleware that compresses the messages of each request. The session's history stays whole."""
    return _Compresses(COMPRESSION.compressor(policy, pinned, model_max_tokens))


class _EndsTheRun(FunctionMiddleware):
    async def process(self, context: FunctionInvocationContext, call_next: Next) -> None:
        await call_next()
        # A sub-agent goes on, since only its answer can tell the agent above that a call is pending.
        if (result := context.metadata.get(RESULT)) and (result.return_direct or (result.pause and not in_sub_agent())):
            raise MiddlewareTermination


class _WordsRefusals(ChatMiddleware):
    async def process(self, context: ChatContext, call_next: Next) -> None:
        for content in context.messages[-1].contents if context.messages else ():
            if content.type == "function_result" and (text := _refusal(content, context)):
                content.result, content.items = text, [Content.from_text(text)]
        await call_next()


def _refusal(result: Content, context: ChatContext) -> str | None:
    # The framework records the text of a KeyError: 'Function "name" not found.'
    error = result.exception or ""
    if error.startswith("'Function \"") and error.endswith("\" not found.'"):
        name = error.partition('"')[2].rpartition('"')[0]
        ours = (tool.bridge.executor for tool in _tools(context) if isinstance(tool, BridgedTool))
        return next(ours, default_executor()).unknown_tool(name, [tool.name for tool in _tools(context)]).text
    text: str | None = noted(context.session, REFUSALS, result.id) if result.result == _REJECTED else None
    return text


class _Compresses(ChatMiddleware):
    def __init__(self, compressor: Any) -> None:
        self._compressor = compressor

    async def process(self, context: ChatContext, call_next: Next) -> None:
        ctx = current_context().over(ToolContext(thread_id=context.session.session_id if context.session else None))
        context.messages = await self._compressor(
            context.messages,
            ctx,
            system=(context.options or {}).get("instructions"),
            tools=[tool.to_json_schema_spec() for tool in _tools(context)] or None,
        )
        await call_next()


def _tools(context: ChatContext) -> list[FunctionTool]:
    return [tool for tool in (context.options or {}).get("tools") or () if isinstance(tool, FunctionTool)]
