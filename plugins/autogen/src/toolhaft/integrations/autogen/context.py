"""What a tool cannot mend from inside its own call."""

from __future__ import annotations

from collections.abc import Iterable

from autogen_core import FunctionCall
from autogen_core.model_context import ChatCompletionContext
from autogen_core.models import AssistantMessage, FunctionExecutionResult, FunctionExecutionResultMessage, LLMMessage
from autogen_core.tools import Tool

from toolhaft import ToolResult, default_executor
from toolhaft.execution import mint_id
from toolhaft.integrations.autogen.tools import ToolhaftTool


class ToolhaftContext(ChatCompletionContext):
    """A `model_context` that keeps every message, and answers an invented tool name with `unknown_tool`."""

    def __init__(self, tools: Iterable[Tool] = (), initial_messages: list[LLMMessage] | None = None) -> None:
        super().__init__(initial_messages)
        self._tools = {tool.name: tool for tool in tools}
        self._calls: list[FunctionCall] = []

    async def add_message(self, message: LLMMessage) -> None:
        if isinstance(message, AssistantMessage) and isinstance(message.content, list):
            self._calls = message.content
            for call in self._calls:
                # AssistantAgent runs a call that has no id, and then waits for ever.
                call.id = call.id or f"call_{mint_id()}"
        elif isinstance(message, FunctionExecutionResultMessage):
            for call, result in zip(self._calls, message.content, strict=False):
                if result.is_error and result.call_id == call.id and (failure := self._failure(call, result)):
                    result.content = failure.text
        await super().add_message(message)

    async def get_messages(self) -> list[LLMMessage]:
        return self._messages

    def _failure(self, call: FunctionCall, result: FunctionExecutionResult) -> ToolResult | None:
        if self._tools and result.content == f"Error: tool '{call.name}' not found in any workbench":
            ours = (tool.bridge.executor for tool in self._tools.values() if isinstance(tool, ToolhaftTool))
            return next(ours, default_executor()).unknown_tool(call.name, list(self._tools))
        return None
