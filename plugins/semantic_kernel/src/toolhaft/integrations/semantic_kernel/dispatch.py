"""A wrapper around `Kernel.invoke_function_call`.

The kernel answers wrong arguments and invented names before any filter sees them, and tells a function neither its
call nor its conversation.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import Any

from semantic_kernel import Kernel
from semantic_kernel.contents import (
    ChatHistory,
    FunctionCallContent,
    FunctionResultContent,
    StreamingChatMessageContent,
)
from semantic_kernel.exceptions import KernelFunctionNotFoundError, KernelPluginNotFoundError
from semantic_kernel.filters import AutoFunctionInvocationContext
from semantic_kernel.functions import KernelArguments, KernelFunction
from toolhaft.execution import Executor, require_members, wrap_member
from toolhaft.integrations.semantic_kernel.calls import SUPPORTED, ModelCall, current_call, locate
from toolhaft.integrations.semantic_kernel.plugins import add_plugin
from toolhaft.integrations.semantic_kernel.replies import check_call, watch_responses_agent


class _Admitted(FunctionCallContent):
    """The model's call, with arguments that the kernel lets through to the executor."""

    for_kernel: dict[str, Any]

    def to_kernel_arguments(self) -> KernelArguments:
        arguments = KernelArguments()
        arguments.update(self.for_kernel)
        return arguments


@cache
def hand_calls_to(function_class: type[KernelFunction]) -> None:
    """Let every call of a function of this class reach it. A kernel that has no such function sees no change."""
    require_members(KernelFunction, "_invoke_internal", "_invoke_internal_stream", supported=SUPPORTED)
    watch_responses_agent(function_class)

    async def invoke_function_call(
        invoke: Callable[..., Any],
        kernel: Kernel,
        function_call: FunctionCallContent,
        chat_history: ChatHistory,
        **options: Any,
    ) -> Any:
        plugin, name = kernel.plugins.get(function_call.plugin_name or ""), function_call.function_name
        try:
            function = (plugin is not None and plugin.functions.get(name)) or kernel.get_function(
                function_call.plugin_name, name
            )
        except (KernelFunctionNotFoundError, KernelPluginNotFoundError):
            ours: Any = next(
                (each for plugin in kernel.plugins.values() for each in plugin if isinstance(each, function_class)),
                None,
            )
            if ours:
                return _refuse(
                    ours.bridge.executor, kernel, function_call, chat_history, options.get("function_behavior")
                )
            function = None
        if not isinstance(function, function_class):
            return await invoke(kernel, function_call, chat_history, **options)

        check_call(function_call, chat_history)
        call = ModelCall(function, function_call, chat_history, options.get("arguments"))
        if not call.passes_kernel:
            function_call = _Admitted.model_construct(**vars(function_call), for_kernel=call.for_kernel)
        token = current_call.set(call)
        try:
            ending = await invoke(kernel, function_call, chat_history, **options)
        finally:
            current_call.reset(token)
        if call.host_error:
            raise call.host_error
        if ending is None and call.result and call.result.return_direct and call.result.ok:
            return AutoFunctionInvocationContext(
                function=function,
                kernel=kernel,
                arguments=KernelArguments(),
                chat_history=chat_history,
                function_call_content=call.content,
                function_result=chat_history.messages[-1].items[0].inner_content,
                terminate=True,
            )
        return ending

    wrap_member(Kernel, "invoke_function_call", invoke_function_call, supported=SUPPORTED)
    wrap_member(Kernel, "add_plugin", partial(add_plugin, function_class), supported=SUPPORTED)


def _refuse(executor: Executor, kernel: Kernel, call: FunctionCallContent, history: ChatHistory, behavior: Any) -> None:
    check_call(call, history)
    locate(call, history)
    offered = (
        behavior.get_config(kernel).available_functions if behavior else kernel.get_full_list_of_function_metadata()
    )
    text = executor.unknown_tool(call.name or "", [each.fully_qualified_name for each in offered or ()]).text
    answer = FunctionResultContent.from_function_call_content_and_result(call, text)
    streamed = any(isinstance(message, StreamingChatMessageContent) for message in history.messages)
    history.add_message(answer.to_streaming_chat_message_content() if streamed else answer.to_chat_message_content())
