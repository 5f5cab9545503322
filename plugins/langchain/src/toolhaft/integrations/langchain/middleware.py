"""Middleware for `create_agent`. This module needs the `langchain` package."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from langchain_core.messages import ToolMessage
from langchain_core.runnables import ensure_config
from langchain_core.utils.function_calling import convert_to_openai_tool

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ToolCallRequest, hook_config
from toolhaft.approval import ApprovalPort
from toolhaft.execution import Executor
from toolhaft.integrations.langchain.context import TARGET, NativeCall, ambient_context
from toolhaft.integrations.langchain.results import tool_message
from toolhaft.integrations.langchain.tools import ToolhaftTool, langchain_tools
from toolhaft.tools import ToolLike, ToolResult

if TYPE_CHECKING:
    from toolhaft.compression import Compressor

Handler = Callable[[Any], Any]


class ToolMiddleware(AgentMiddleware[Any, Any, Any]):
    """Gives an agent these tools, and does for them what a tool alone cannot.

    It answers an invented name with `unknown_tool`, and lets the model read the error of a `return_direct` tool.
    """

    def __init__(self, registry: Iterable[ToolLike], *, executor: Executor | None = None) -> None:
        self.tools = langchain_tools(registry, executor=executor)
        self._direct = {tool.name for tool in self.tools if tool.return_direct}

    def wrap_tool_call(self, request: ToolCallRequest, handler: Handler) -> Any:
        return handler(request) if request.tool else self._unknown(request, handler(request))

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Handler) -> Any:
        return await handler(request) if request.tool else self._unknown(request, await handler(request))

    def _unknown(self, request: ToolCallRequest, answer: Any) -> Any:
        """Later middleware may know the name, so only a failure is reworded."""
        if not (isinstance(answer, ToolMessage) and answer.status == "error"):
            return answer
        return tool_message(ToolResult.failure("unknown_tool", str(answer.text)), answer.name, answer.tool_call_id)

    @hook_config(can_jump_to=["model"])
    def after_agent(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        for message in reversed(state["messages"]):
            if not isinstance(message, ToolMessage):
                break
            if message.status == "error" and message.name in self._direct:
                return {"jump_to": "model"}
        return None

    @hook_config(can_jump_to=["model"])
    async def aafter_agent(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        return self.after_agent(state, runtime)


class ApprovalMiddleware(AgentMiddleware[Any, Any, Any]):
    """Asks `port`, in place of the executor's own, before each of the agent's Toolhaft tools that needs approval."""

    def __init__(self, port: ApprovalPort) -> None:
        self.port = port

    def wrap_tool_call(self, request: ToolCallRequest, handler: Handler) -> Any:
        if not isinstance(tool := request.tool, ToolhaftTool):
            return handler(request)
        native = _native_call(tool, request)
        if task := native.scope.task:
            task.take_answers_sync(tool.bridge.executor, self.port)
        verdict = tool.bridge.review_sync(native.scope.arguments_of(request.tool_call), native, self.port)
        if verdict.result is None:
            return handler(request)
        native.pause_if_pending_sync(verdict.result)
        return native.message(verdict.result)

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Handler) -> Any:
        if not isinstance(tool := request.tool, ToolhaftTool):
            return await handler(request)
        native = _native_call(tool, request)
        if task := native.scope.task:
            await task.take_answers(tool.bridge.executor, self.port)
        verdict = await tool.bridge.review(native.scope.arguments_of(request.tool_call), native, self.port)
        if verdict.result is None:
            return await handler(request)
        await native.pause_if_pending(verdict.result)
        return native.message(verdict.result)


def _native_call(tool: ToolhaftTool, request: ToolCallRequest) -> NativeCall:
    return tool.native_call(request.tool_call, ensure_config(request.runtime.config))


class CompressionMiddleware(AgentMiddleware[Any, Any, Any]):
    """Compresses what is sent to the model. The agent's state keeps the whole history."""

    def __init__(self, compressor: Compressor) -> None:
        self._compressor = compressor

    def wrap_model_call(self, request: ModelRequest[Any], handler: Handler) -> Any:
        messages = self._compressor.sync(request.messages, ambient_context(TARGET), **_beside(request))
        return handler(request.override(messages=messages))

    async def awrap_model_call(self, request: ModelRequest[Any], handler: Handler) -> Any:
        messages = await self._compressor(request.messages, ambient_context(TARGET), **_beside(request))
        return await handler(request.override(messages=messages))


def _beside(request: ModelRequest[Any]) -> dict[str, Any]:
    """What is sent beside the messages, and counts against the budget."""
    tools = [each if isinstance(each, dict) else convert_to_openai_tool(each) for each in request.tools]
    return {"system": request.system_message and request.system_message.content, "tools": tools}
