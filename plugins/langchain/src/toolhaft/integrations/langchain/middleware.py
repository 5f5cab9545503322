"""Middleware for `create_agent`. This module needs the `langchain` package."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from langchain_core.messages import ToolMessage
from langchain_core.runnables import ensure_config
from langchain_core.utils.function_calling import convert_to_openai_tool

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ToolCallRequest, hook_config
from toolhaft.approval import ApprovalPort
from toolhaft.execution import Executor, default_executor, run_blocking
from toolhaft.integrations.langchain.context import TARGET, ambient_context, context_of
from toolhaft.integrations.langchain.results import tool_message
from toolhaft.integrations.langchain.tools import BridgedTool, langchain_tools
from toolhaft.tools import ToolLike

if TYPE_CHECKING:
    from toolhaft.compression import Compressor

Handler = Callable[[Any], Any]


class ToolMiddleware(AgentMiddleware[Any, Any, Any]):
    """Gives an agent these tools, and does for them what a tool alone cannot.

    It answers an invented name with `unknown_tool`, and lets the model read the error of a `return_direct` tool.
    """

    def __init__(self, registry: Iterable[ToolLike], *, executor: Executor | None = None) -> None:
        self._tools = {tool.name: tool for tool in langchain_tools(registry, executor=executor)}
        self.tools = list(self._tools.values())

    def wrap_tool_call(self, request: ToolCallRequest, handler: Handler) -> Any:
        return handler(request) if request.tool else self._unknown(request, handler(request))

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Handler) -> Any:
        return await handler(request) if request.tool else self._unknown(request, await handler(request))

    def _unknown(self, request: ToolCallRequest, answer: Any) -> Any:
        """Later middleware may know the name, so only a failure is reworded."""
        if not (isinstance(answer, ToolMessage) and answer.status == "error"):
            return answer
        executor = next((tool.bridge.executor for tool in self._tools.values()), default_executor())
        offered = [tool.name for tool in request.runtime.tools]
        result = executor.unknown_tool(request.tool_call["name"], offered, context_of(TARGET, request.runtime))
        return tool_message(result, answer.name, answer.tool_call_id)

    @hook_config(can_jump_to=["model"])
    def after_agent(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        for message in reversed(state["messages"]):
            if not isinstance(message, ToolMessage):
                break
            if message.status == "error" and (tool := self._tools.get(message.name or "")) and tool.return_direct:
                return {"jump_to": "model"}
        return None

    @hook_config(can_jump_to=["model"])
    async def aafter_agent(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        return self.after_agent(state, runtime)


class ApprovalMiddleware(AgentMiddleware[Any, Any, Any]):
    """Asks `port`, in place of the executor's own, before each exported or governed tool that needs approval."""

    def __init__(self, port: ApprovalPort) -> None:
        self.port = port

    def wrap_tool_call(self, request: ToolCallRequest, handler: Handler) -> Any:
        return run_blocking(self._refusal(request)) or handler(request)

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Handler) -> Any:
        return await self._refusal(request) or await handler(request)

    async def _refusal(self, request: ToolCallRequest) -> ToolMessage | None:
        if not isinstance(tool := request.tool, BridgedTool):
            return None
        call = tool.from_model(request.tool_call)
        native = tool.native_call(call, ensure_config(request.runtime.config))
        if task := native.scope.task:
            await task.take_answers(tool.bridge.executor, self.port)
        verdict = await tool.bridge.review(native.scope.arguments_of(call), native, self.port)
        if verdict.result is None:
            return None
        await native.pause_if_pending(verdict.result)
        return native.message(verdict.result)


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
