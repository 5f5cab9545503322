"""Middleware for `create_agent`. This module needs the `langchain` package."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.runnables import ensure_config
from langchain_core.utils.function_calling import convert_to_openai_tool

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ToolCallRequest, hook_config
from toolhaft.approval import ApprovalPort
from toolhaft.execution import ASYNC, BLOCKING, Driver, Executor, Verdict, drive
from toolhaft.integrations.langchain.calls import pause_if_pending, take_answers
from toolhaft.integrations.langchain.context import ambient_context
from toolhaft.integrations.langchain.results import for_chat_completions, tool_message, with_call_ids
from toolhaft.integrations.langchain.tools import TARGET, ToolhaftTool, langchain_tools
from toolhaft.tools import ToolLike, ToolResult

if TYPE_CHECKING:
    from toolhaft.compression import Compressor

Handler = Callable[[Any], Any]


class ToolMiddleware(AgentMiddleware[Any, Any, Any]):
    """Gives an agent these tools, and keeps its run going where `create_agent` alone would end it.

    That is after arguments that are not JSON, and after a `return_direct` tool that failed. It also gives missing
    call ids, answers an invented name with `unknown_tool`, and sends images where Chat Completions takes them.
    """

    def __init__(self, registry: Iterable[ToolLike], *, executor: Executor | None = None) -> None:
        self._tools = {tool.name: tool for tool in langchain_tools(registry, executor=executor)}
        self.tools = list(self._tools.values())

    def wrap_model_call(self, request: ModelRequest[Any], handler: Handler) -> Any:
        return _identified(handler(_sendable(request)))

    async def awrap_model_call(self, request: ModelRequest[Any], handler: Handler) -> Any:
        return _identified(await handler(_sendable(request)))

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
    def after_model(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        return drive(self._answer_malformed(state["messages"][-1], BLOCKING))

    @hook_config(can_jump_to=["model"])
    async def aafter_model(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        return await self._answer_malformed(state["messages"][-1], ASYNC)

    async def _answer_malformed(self, reply: Any, driver: Driver) -> dict[str, Any] | None:
        if not isinstance(reply, AIMessage):
            return None
        answers = []
        for call in reply.invalid_tool_calls:
            if tool := self._tools.get(call["name"] or ""):
                answers.append(tool.invoke(call) if driver is BLOCKING else await tool.ainvoke(call))
        if not answers:
            return None
        return {"messages": answers} if reply.tool_calls else {"messages": answers, "jump_to": "model"}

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


def _sendable(request: ModelRequest[Any]) -> ModelRequest[Any]:
    # Only OpenAI's models, and those built on them, have this setting.
    if getattr(request.model, "use_responses_api", True):
        return request
    return request.override(messages=for_chat_completions(request.messages))


def _identified(response: Any) -> Any:
    response.result = [with_call_ids(each) if isinstance(each, AIMessage) else each for each in response.result]
    return response


class ApprovalMiddleware(AgentMiddleware[Any, Any, Any]):
    """Asks `port`, in place of the executor's own, before each of the agent's Toolhaft tools that needs approval."""

    def __init__(self, port: ApprovalPort) -> None:
        self.port = port

    def wrap_tool_call(self, request: ToolCallRequest, handler: Handler) -> Any:
        return drive(self._refusal(request, BLOCKING)) or handler(request)

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Handler) -> Any:
        return await self._refusal(request, ASYNC) or await handler(request)

    async def _refusal(self, request: ToolCallRequest, driver: Driver) -> ToolMessage | None:
        tool, call = request.tool, request.tool_call
        if not isinstance(tool, ToolhaftTool):
            return None
        native = tool.native_call(call, ensure_config(request.runtime.config))
        await take_answers(native.scope.task, tool.bridge.executor, self.port, driver)
        review: Any = tool.bridge.review_sync if driver is BLOCKING else tool.bridge.review
        verdict: Verdict = await ASYNC.settle(review(native.scope.arguments_of(call), native, self.port))
        if verdict.result is None:
            return None
        await pause_if_pending(verdict.result, native, driver)
        return tool_message(verdict.result, tool.name, call["id"])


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
