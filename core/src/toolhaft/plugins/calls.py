"""The public callers of the hooks."""

from __future__ import annotations

import os
from collections.abc import Iterable
from importlib import import_module
from typing import TYPE_CHECKING, Any

from toolhaft.errors import IntegrationError, ToolUsageError
from toolhaft.plugins.discovery import plugin_hooks, plugin_names
from toolhaft.plugins.integration import AgentRun
from toolhaft.plugins.missing import install_command

if TYPE_CHECKING:
    from toolhaft.approval import ApprovalPort
    from toolhaft.execution import Executor
    from toolhaft.tools import ToolContext, ToolLike, ToolRegistry

_SOURCES = "toolhaft.sources"


def call_hook(target: str, hook: str, /, **arguments: Any) -> Any:
    """Call one hook of one plugin, which must implement it."""
    result = getattr(plugin_hooks(target), hook)(**arguments)
    if result is None:
        raise IntegrationError(f"plugin {target!r} does not implement {hook}")
    return result


def export_tools(
    registry: Iterable[ToolLike], target: str, *, executor: Executor | None = None, context: ToolContext | None = None
) -> list[Any]:
    """The framework's own tools, for each tool whose `targets` allow it.

    With `context`, every call of these tools has that tenant, user and settings; see `Executor.bind`.
    """
    plugin_hooks(target)
    if context is not None:
        executor = (executor or import_module("toolhaft.execution").default_executor()).bind(context)
    specs = import_module("toolhaft.tools").ToolRegistry(registry).for_target(target)
    return [call_hook(target, "export_tool", spec=spec, executor=executor) for spec in specs]


def bind_context(target: str, native: Any) -> ToolContext:
    """The context of a call, from the framework's own objects."""
    ctx = plugin_hooks(target).bind_context(native=native)
    bound: ToolContext = ctx or import_module("toolhaft.tools").ToolContext()
    return bound


def bind_approval(target: str, port: ApprovalPort) -> Any:
    """The framework's own gate, backed by `port`."""
    return call_hook(target, "bind_approval", port=port)


def compile_flow(flow: Any, target: str, *, executor: Executor | None = None, **options: Any) -> Any:
    """The framework's own graph for `flow`."""
    return call_hook(target, "compile_flow", flow=flow, executor=executor, options=options)


async def run_agent(target: str, run: AgentRun) -> str:
    """Run the framework's own agent loop, and give its final answer."""
    import_module("toolhaft.schema").check_tool_count(len(run.registry.for_target(target)), "openai_chat")
    answer: str = await call_hook(target, "run_agent", run=run)
    return answer


def load_tools(source: Any, **options: Any) -> ToolRegistry:
    """The tools in a Python file, in `module:name`, or in whatever an installed plugin reads."""
    if isinstance(source, os.PathLike):
        source = os.fspath(source)
    broken = []
    # Python goes first, so that a file of tools imports no other plugin.
    for name in sorted(plugin_names(_SOURCES), key=lambda name: name != "python"):
        try:
            hooks = plugin_hooks(name, _SOURCES)
        except IntegrationError as error:
            broken.append(f" ({error})")
            continue
        registry: ToolRegistry | None = hooks.load_tools(source=source, options=options)
        if registry is not None:
            return registry
    # A URL may hold a password or a key, so it is not repeated.
    shown = repr(source) if isinstance(source, str) and "://" not in source else "this source"
    hint = "" if "openapi" in plugin_names(_SOURCES) else f" For OpenAPI, {install_command('toolhaft-openapi')}"
    raise ToolUsageError(
        f"no installed plugin reads {shown}{''.join(broken)}. Give a .py file, module:name, "
        f"or a source of one of: {', '.join(plugin_names(_SOURCES))}.{hint}"
    )
