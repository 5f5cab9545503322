"""Semantic Kernel's dispatcher is `Kernel.invoke_function_call`, which a chat service calls for each of its calls."""

from _dispatch import compare  # isort: skip

import asyncio
import functools
import inspect

from semantic_kernel import Kernel
from semantic_kernel.contents import ChatHistory, ChatMessageContent, FunctionCallContent
from semantic_kernel.functions import KernelPlugin, kernel_function

from toolhaft import tool
from toolhaft.integrations.semantic_kernel import kernel_plugin

# Taken before the first export wraps it, so that native functions do not pay for the wrapper.
UNWRAPPED = Kernel.invoke_function_call


def dispatching(plugin, invoke):
    kernel = Kernel(plugins=[plugin])
    call = FunctionCallContent(id="call_1", name="tools-add", arguments='{"a": 1, "b": 2}')
    message = ChatMessageContent(role="assistant", items=[call])
    history = ChatHistory(messages=[message])

    async def step():
        message.metadata.clear()  # as for a message that has just arrived
        await invoke(kernel, call, history)
        return history.messages.pop().items[0].result

    return step


def in_a_thread(function):
    """The kernel would run a sync function on the event loop."""

    @functools.wraps(function)
    async def awaited(**arguments):
        return await asyncio.to_thread(function, **arguments)

    return function if inspect.iscoroutinefunction(function) else awaited


def ours(plain):
    plugin = kernel_plugin(map(tool, plain))
    return dispatching(plugin, Kernel.invoke_function_call)


def native(plain):
    functions = [kernel_function(in_a_thread(each)) for each in plain]
    return dispatching(KernelPlugin(name="tools", functions=functions), UNWRAPPED)


compare("Semantic Kernel", ours, native)
