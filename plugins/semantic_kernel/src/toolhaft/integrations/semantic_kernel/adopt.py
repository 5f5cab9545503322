"""Describes whatever a kernel takes as a plugin or a function, for `govern` and `import_tools`."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Callable, Coroutine, Mapping
from functools import partial, update_wrapper
from typing import Any

from semantic_kernel import Kernel
from semantic_kernel.filters import FunctionInvocationContext
from semantic_kernel.filters.kernel_filters_extension import _rebuild_function_invocation_context
from semantic_kernel.functions import KernelArguments, KernelFunction, KernelPlugin, kernel_function
from toolhaft import ToolContext, ToolUsageError
from toolhaft.errors import NotStarted
from toolhaft.execution import Bridge, HostedTool, NativeTool, NativeToolset, in_thread
from toolhaft.integrations.semantic_kernel.dispatch import hand_calls_to
from toolhaft.integrations.semantic_kernel.functions import BridgedFunction
from toolhaft.integrations.semantic_kernel.governed import PLUGIN_ARGUMENT, GovernedFunction
from toolhaft.integrations.semantic_kernel.native import Refusal, invoke, needed_parameters, reading, schema_of
from toolhaft.integrations.semantic_kernel.plugins import GovernedPlugin

Govern = Callable[[Any], Any]

_BUSY_LOOP_SECONDS = 10


def adopt(tool: Any) -> NativeTool | NativeToolset | HostedTool | Bridge:
    if isinstance(tool, NativeTool):  # one of those below, on its way back through `govern`
        return tool
    if isinstance(tool, BridgedFunction):
        return tool.bridge  # type: ignore[no-any-return]
    if isinstance(tool, KernelFunction) or inspect.isroutine(tool) or hasattr(tool, "__kernel_function__"):
        function = _function(tool)
        return NativeToolset(lambda govern: govern(_for_governing(function)), lambda: [_described(function)])
    if isinstance(tool, Kernel):
        return NativeToolset(partial(_governed_kernel, tool), tool.plugins.values)
    if isinstance(tool, Mapping):
        if isinstance(tool.get("type"), str):  # as an agent's `tools=` takes them
            return HostedTool(str(tool.get("name") or tool["type"]))
        return NativeToolset(lambda govern: {name: govern(each) for name, each in tool.items()}, tool.values)
    return NativeToolset(partial(_governed_plugin, tool), partial(_functions_of, tool))


def _function(tool: Any) -> KernelFunction:
    if isinstance(tool, KernelFunction):
        return tool
    if not hasattr(tool, "__kernel_function__"):
        tool = kernel_function(update_wrapper(partial(tool), tool))  # the decorator would mark the host's function
    return KernelFunction.from_method(tool)


def _plugin(source: Any, name: str | None = None, description: str | None = None) -> KernelPlugin:
    """The plugin that `Kernel.add_plugin` would make."""
    if isinstance(source, KernelPlugin):
        return source
    own_name = getattr(source, "name", type(source).__name__)
    plugin = KernelPlugin.from_object(name or own_name, source, description) if isinstance(own_name, str) else None
    if plugin is None or not (plugin.functions or hasattr(source, "added_to_kernel")):
        raise ToolUsageError(f"a {type(source).__name__} is no plugin: it has no method under @kernel_function")
    return plugin


def _governed_plugin(source: Any, govern: Govern, name: str | None = None, description: str | None = None) -> Any:
    native = _plugin(source, name, description)
    functions = {
        key: govern(each if isinstance(each, BridgedFunction) else _for_governing(each))
        for key, each in native.functions.items()
    }
    hand_calls_to(BridgedFunction)  # an MCP plugin that is not connected has no function that would see to it
    plugin = GovernedPlugin(name=native.name, description=native.description, functions=functions)
    if isinstance(source, GovernedPlugin) and source.made_from:
        plugin.made_from = source.made_from[0], lambda *naming: govern(source.made_from[1](*naming))
    elif not isinstance(source, KernelPlugin):
        plugin.made_from = source, partial(_governed_plugin, source, govern)
    return plugin


def _governed_kernel(kernel: Kernel, govern: Govern) -> Kernel:
    return kernel.model_copy(update={"plugins": govern(kernel.plugins)})


def _functions_of(source: Any) -> list[Any]:
    if not (functions := list(_plugin(source))) and not isinstance(source, KernelPlugin):
        raise ToolUsageError(f"the {type(source).__name__} has no functions yet; connect it first")
    return [each if isinstance(each, BridgedFunction) else _described(each) for each in functions]


def _for_governing(function: KernelFunction) -> NativeTool:
    plugin = {"type": "string", "description": "Set by Toolhaft where two plugins have a function of this name."}
    own = {"const": function.plugin_name} if function.plugin_name else {}
    return _described(function, {PLUGIN_ARGUMENT: plugin | own})


def _described(function: KernelFunction, more_properties: Mapping[str, Any] | None = None) -> NativeTool:
    async def run(arguments: dict[str, Any], ctx: ToolContext) -> Any:
        given = KernelArguments()
        given.update(arguments)
        _rebuild_function_invocation_context()
        work = invoke(function, FunctionInvocationContext(function=function, kernel=Kernel(), arguments=given))
        if session := _mcp_session_task(function):
            return await _on_loop(session.get_loop(), work)
        # The kernel would run a sync function on the event loop.
        return await (work if function.metadata.is_asynchronous else in_thread(asyncio.run, work))

    return NativeTool(
        name=function.name,
        description=function.description or "",
        schema=partial(schema_of, function, more_properties or {}),
        governed=partial(GovernedFunction.of, function),
        run=run,
        read=reading,
        signals=(Refusal,),
        needs=needed_parameters(function),
    )


def _mcp_session_task(function: KernelFunction) -> asyncio.Task[Any] | None:
    method = getattr(function, "method", None)
    plugin = getattr(method.func, "__self__", None) if isinstance(method, partial) else None
    return getattr(plugin, "_current_task", None) if hasattr(plugin, "get_mcp_client") else None


async def _on_loop(loop: asyncio.AbstractEventLoop, work: Coroutine[Any, Any, Any]) -> Any:
    """An MCP plugin's session works only on the event loop that connected it."""
    if loop is asyncio.get_running_loop():
        return await work
    try:
        is_free = asyncio.run_coroutine_threadsafe(asyncio.sleep(0), loop)
        await asyncio.wait_for(asyncio.wrap_future(is_free), _BUSY_LOOP_SECONDS)
    except TimeoutError:
        work.close()
        raise NotStarted("The event loop of the tool's MCP session is blocked, so the tool was not run.") from None
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, loop))
