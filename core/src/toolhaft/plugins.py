"""Finds plugins by their entry points, and sends each hook call to the one that is named."""

from __future__ import annotations

import os
import shlex
from collections.abc import Awaitable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

import pluggy

from toolhaft import hookspecs
from toolhaft.errors import ApprovalPending, IntegrationError, MissingDependency, PluginError, ToolUsageError
from toolhaft.hookspecs import hookimpl

if TYPE_CHECKING:
    from importlib_metadata import EntryPoint, EntryPoints

    from toolhaft.approval import ApprovalPort
    from toolhaft.execution import Executor
    from toolhaft.tools import ToolContext, ToolLike, ToolRegistry, ToolSpec

__all__ = [
    "AgentRun",
    "IntegrationBase",
    "PluginInfo",
    "bind_approval",
    "bind_context",
    "call_hook",
    "compile_flow",
    "export_tools",
    "hookimpl",
    "install_command",
    "list_plugins",
    "load_tools",
    "plugin_hooks",
    "plugin_names",
    "register_plugin",
    "require",
    "run_agent",
]

_PLUGINS = "toolhaft"
_SOURCES = "toolhaft.sources"
# What a distribution or an extra of this name needs of ours, besides the core.
_SIBLINGS = {
    "claude-agent": ("mcp",),
    "compression": ("compression",),
    "conformance": ("compression", "openapi"),
    "langchain": ("langchain",),
    "langgraph": ("langchain", "langgraph"),
}
_loaded: dict[tuple[str, str], pluggy.HookRelay] = {}


@dataclass(frozen=True, kw_only=True)
class AgentRun:
    """One run of a framework's agent on an OpenAI Chat Completions endpoint."""

    registry: ToolRegistry
    prompt: str
    model: str
    model_url: str | None = None
    api_key: str | None = field(default=None, repr=False)
    executor: Executor | None = None
    system: str | None = None
    max_turns: int = 25
    compression: Any = None
    """A `CompressionPolicy` for what is sent to the model."""
    stream: bool = False
    sync: bool = False
    """Use the framework's blocking entry point."""

    def out_of_turns(self) -> IntegrationError:
        """The error for a run that reaches `max_turns`."""
        return IntegrationError(f"the model gave no answer in {self.max_turns} turns")

    async def paused_on(self, request_id: str) -> ApprovalPending:
        """The error for a run that has paused for an approval."""
        executor = self.executor or import_module("toolhaft.execution").default_executor()
        return ApprovalPending(await executor.store.aget(request_id))


class IntegrationBase:
    """A framework's plugin. Override what the framework supports."""

    def export_tool(self, spec: ToolSpec, *, executor: Executor | None = None) -> Any:
        """The framework's own tool for `spec`."""

    def bind_context(self, native: Any) -> ToolContext | None:
        """What the framework knows about one call."""

    def bind_approval(self, port: ApprovalPort) -> Any:
        """The framework's own gate, backed by `port`."""

    def compile_flow(self, flow: Any, *, executor: Executor | None = None, **options: Any) -> Any:
        """The framework's own graph for `flow`."""

    def run_agent(self, run: AgentRun) -> Awaitable[str] | None:
        """Drive the framework's agent loop, and give its final answer."""

    def message_format(self) -> Any:
        """How history compression reads the framework's messages."""

    # pluggy passes no parameter that has a default, so the hooks call the methods above.
    @hookimpl(specname="export_tool")
    def _export_tool(self, spec: ToolSpec, executor: Executor | None) -> Any:
        return self.export_tool(spec, executor=executor)

    @hookimpl(specname="bind_context")
    def _bind_context(self, native: Any) -> Any:
        return self.bind_context(native)

    @hookimpl(specname="bind_approval")
    def _bind_approval(self, port: ApprovalPort) -> Any:
        return self.bind_approval(port)

    @hookimpl(specname="compile_flow")
    def _compile_flow(self, flow: Any, executor: Executor | None, options: Mapping[str, Any]) -> Any:
        return self.compile_flow(flow, executor=executor, **options)

    @hookimpl(specname="run_agent")
    def _run_agent(self, run: AgentRun) -> Any:
        return self.run_agent(run)

    @hookimpl(specname="message_format")
    def _message_format(self) -> Any:
        return self.message_format()


@dataclass(frozen=True)
class PluginInfo:
    """An installed plugin, as its metadata describes it."""

    name: str
    distribution: str
    version: str
    problem: str | None
    """Why it cannot be used with this core, if it cannot."""


def list_plugins() -> list[PluginInfo]:
    """The installed plugins. None of them is imported."""
    return [
        PluginInfo(point.name, point.dist.name, point.dist.version, _core_mismatch(point))
        for point in sorted(_entry_points().select(group=_PLUGINS), key=lambda point: point.name)
        if point.dist
    ]


def plugin_names(group: str = _PLUGINS) -> list[str]:
    """The names in an entry point group, with those registered in this process."""
    registered = {name for its_group, name in _loaded if its_group == group}
    return sorted(_entry_points().select(group=group).names | registered)


def register_plugin(name: str, plugin: object, group: str = _PLUGINS) -> pluggy.HookRelay:
    """Make `plugin` available in this process, without an entry point."""
    manager = pluggy.PluginManager("toolhaft")
    manager.add_hookspecs(hookspecs)
    manager.register(plugin, name)
    manager.check_pending()
    _loaded[group, name] = manager.hook
    return manager.hook


def plugin_hooks(name: str, group: str = _PLUGINS) -> pluggy.HookRelay:
    """The hooks of one plugin, which is imported on first use."""
    if (hooks := _loaded.get((group, name))) is not None:
        return hooks
    points = list(_entry_points().select(group=group, name=name))
    if not points:
        raise MissingDependency(
            f"no plugin named {name!r} is installed (installed: {', '.join(plugin_names(group)) or 'none'}). "
            f"If it is one of Toolhaft's own, {install_command(f'toolhaft-{name}')}"
        )
    if len({point.value for point in points}) > 1:
        owners = " and ".join(sorted(point.dist.name for point in points if point.dist))
        raise PluginError(f"{owners} each provide a plugin named {name!r}; uninstall one")
    if problem := _core_mismatch(points[0]):
        raise PluginError(f"plugin {name!r} {problem}")
    try:
        return register_plugin(name, points[0].load(), group)
    except MissingDependency:
        raise
    except (Exception, SystemExit) as error:
        raise PluginError(f"plugin {name!r} failed to load: {type(error).__name__}: {error}") from error


def call_hook(target: str, hook: str, /, **arguments: Any) -> Any:
    """Call one hook of one plugin, which must implement it."""
    result = getattr(plugin_hooks(target), hook)(**arguments)
    if result is None:
        raise IntegrationError(f"plugin {target!r} does not implement {hook}")
    return result


def export_tools(registry: Iterable[ToolLike], target: str, *, executor: Executor | None = None) -> list[Any]:
    """The framework's own tools, for each tool whose `targets` allow it."""
    plugin_hooks(target)
    specs = import_module("toolhaft.tools").ToolRegistry(registry).for_target(target)
    return [call_hook(target, "export_tool", spec=spec, executor=executor) for spec in specs]


def bind_context(target: str, native: Any) -> ToolContext:
    """The context of a call, from the framework's own objects."""
    hook = plugin_hooks(target).bind_context
    ctx: Any
    match hook.get_hookimpls():
        # This runs for every tool call, and pluggy's loop costs more than the usual lone implementation.
        case [only] if only.argnames == ("native",) and not (only.wrapper or only.hookwrapper):
            ctx = only.function(native)
        case _:
            ctx = hook(native=native)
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


def install_command(requirement: str) -> str:
    """How to install `requirement`. Toolhaft's own come from a checkout, as an index's would be a stranger's."""
    if not requirement.startswith("toolhaft-"):
        return f"run: pip install '{requirement}'"
    name, bracket, extras = requirement.removeprefix("toolhaft-").replace("_", "-").partition("[")
    siblings = [each for part in (name, *extras.rstrip("]").split(",")) for each in _SIBLINGS.get(part, ())]
    folders = dict.fromkeys(["core", *(_folder(each) for each in siblings if each != name)])
    paths = " ".join(shlex.quote(f"./{path}") for path in (*folders, _folder(name) + bracket + extras))
    return f"install {requirement} from a Toolhaft checkout: pip install {paths}"


def _folder(name: str) -> str:
    return name if name in ("openapi", "compression", "guardian") else f"plugins/{name.replace('-', '_')}"


def require(module: str, install: str) -> ModuleType:
    """Import `module`, or raise `MissingDependency` saying how to install the requirement `install`."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingDependency(f"{error.name or module} is not installed; {install_command(install)}") from error


@cache
def _entry_points() -> EntryPoints:
    from importlib_metadata import entry_points

    return entry_points()


def _core_mismatch(point: EntryPoint) -> str | None:
    from importlib_metadata import version
    from packaging.requirements import Requirement

    lines = (point.dist.requires if point.dist else None) or ()
    for wanted in (Requirement(line) for line in lines if line.startswith("toolhaft")):
        if wanted.name == "toolhaft" and not wanted.specifier.contains(core := version("toolhaft"), prereleases=True):
            return f"was made for toolhaft{wanted.specifier}, and {core} is installed; upgrade the older of them"
    return None
