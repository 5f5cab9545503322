"""Semantic Kernel's dispatcher is `Kernel.invoke_function_call`, which a chat service calls for each of its calls."""

from semantic_kernel import Kernel
from semantic_kernel.contents import ChatHistory, ChatMessageContent, FunctionCallContent

# Taken before Toolhaft wraps it, so that native functions do not pay for the wrapper.
UNWRAPPED = Kernel.invoke_function_call


def dispatching(plugins, native):
    kernel = Kernel(plugins=plugins)
    invoke = UNWRAPPED if native else Kernel.invoke_function_call
    call = FunctionCallContent(id="call_1", name="tools-add", arguments='{"a": 1, "b": 2}')
    message = ChatMessageContent(role="assistant", items=[call])
    history = ChatHistory(messages=[message])

    async def step():
        message.metadata.clear()  # as for a message that has just arrived
        await invoke(kernel, call, history)
        return history.messages.pop().items[0].result

    return step
