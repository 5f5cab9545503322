"""The plugin's hooks."""

from __future__ import annotations

from typing import Any

from semantic_kernel import Kernel
from semantic_kernel.connectors.ai import FunctionChoiceBehavior, PromptExecutionSettings
from semantic_kernel.contents import ChatHistory, FunctionCallContent
from toolhaft.approval import ApprovalPort
from toolhaft.errors import ToolUsageError
from toolhaft.execution import Executor
from toolhaft.integrations.semantic_kernel.adopt import adopt
from toolhaft.integrations.semantic_kernel.approval import Filter, approval_filter
from toolhaft.integrations.semantic_kernel.calls import TARGET, current_call
from toolhaft.integrations.semantic_kernel.functions import ToolhaftFunction, kernel_function, kernel_plugin
from toolhaft.integrations.semantic_kernel.services import (
    COMPRESSION,
    kernel_compress_service,
    kernel_image_service,
)
from toolhaft.plugins import AgentRun, IntegrationBase, require
from toolhaft.tools import ToolContext, ToolSpec

_RUN = "toolhaft-semantic-kernel[run]"


async def _final_answer(run: AgentRun, service: Any) -> str:
    kernel, history = Kernel(), ChatHistory()
    kernel.add_plugin(kernel_plugin(run.registry, executor=run.executor))
    if run.system:
        history.add_system_message(run.system)
    history.add_user_message(run.prompt)
    behavior = FunctionChoiceBehavior.Auto(maximum_auto_invoke_attempts=run.max_turns)
    settings = PromptExecutionSettings(function_choice_behavior=behavior)
    if run.stream:
        stream = service.get_streaming_chat_message_content(history, settings, kernel=kernel)
        chunks = [chunk async for chunk in stream if chunk]
        replies = [chunk for chunk in chunks if chunk.function_invoke_attempt == chunks[-1].function_invoke_attempt]
    else:
        replies = [await service.get_chat_message_content(history, settings, kernel=kernel)]
    items = [item for reply in replies for item in reply.items]
    for item in items:
        if item.metadata.get("return_direct"):
            return str(item.result)
    if any(isinstance(item, FunctionCallContent) for item in items):
        raise run.out_of_turns()
    return "".join(reply.content for reply in replies)


class SemanticKernelIntegration(IntegrationBase):
    """Exports kernel functions, and runs them in a chat service's function-calling loop."""

    optional_compression = COMPRESSION

    def export_tool(self, spec: ToolSpec, *, executor: Executor | None = None) -> ToolhaftFunction:
        return kernel_function(spec, executor=executor)

    def adopt_tool(self, tool: Any) -> Any:
        return adopt(tool)

    def bind_context(self, native: Any) -> ToolContext | None:
        """The context for `(spec, arguments)`: that of the model's call of that tool, if one is being invoked."""
        if native is None:
            return None
        if not (isinstance(native, tuple) and len(native) == 2):
            raise ToolUsageError(f"expected (spec, arguments), got a {type(native).__name__}")
        call, context = native
        if isinstance(call, ToolSpec):
            running = current_call.get()
            return running.context({}) if running and getattr(running.function, "spec", None) is call else None
        return call.context({TARGET: context}) if call else ToolContext(extras={TARGET: context})

    def bind_approval(self, port: ApprovalPort) -> Filter:
        """An auto-function-invocation filter that asks `port` about the kernel's Toolhaft functions."""
        return approval_filter(port, None, plugin=None)

    async def run_agent(self, run: AgentRun) -> str:
        connector = require("semantic_kernel.connectors.ai.open_ai", _RUN)
        async with require("openai", _RUN).AsyncOpenAI(base_url=run.model_url, api_key=run.api_key) as client:
            service = kernel_image_service(connector.OpenAIChatCompletion(run.model, async_client=client))
            if run.compression is not None:
                service = kernel_compress_service(service, run.compression)
            return await _final_answer(run, service)


INTEGRATION = SemanticKernelIntegration()
"""The plugin's hooks, which its entry point names."""
