"""An exported tool beside a native one, in Semantic Kernel."""

from _dispatch import compare  # isort: skip

import asyncio
import functools
import inspect

from dispatchers.semantic_kernel import dispatching
from semantic_kernel.functions import KernelPlugin, kernel_function

from toolhaft import tool
from toolhaft.integrations.semantic_kernel import kernel_plugin


def in_a_thread(function):
    """The kernel would run a sync function on the event loop."""

    @functools.wraps(function)
    async def awaited(**arguments):
        return await asyncio.to_thread(function, **arguments)

    return function if inspect.iscoroutinefunction(function) else awaited


def ours(plain):
    return dispatching([kernel_plugin(map(tool, plain))], native=False)


def native(plain):
    functions = [kernel_function(in_a_thread(each)) for each in plain]
    return dispatching([KernelPlugin(name="tools", functions=functions)], native=True)


compare("Semantic Kernel", ours, native)
