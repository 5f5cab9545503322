"""What a framework's plugin subclasses, and the run that it is asked to drive."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from importlib import import_module
from typing import TYPE_CHECKING, Any

from toolhaft.errors import ApprovalPending, IntegrationError
from toolhaft.hookspecs import hookimpl

if TYPE_CHECKING:
    from toolhaft.approval import ApprovalPort
    from toolhaft.execution import Executor
    from toolhaft.plugins.missing import OptionalCompression
    from toolhaft.tools import ToolContext, ToolRegistry, ToolSpec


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

    optional_compression: OptionalCompression | None = None
    """Where `message_format` finds the format, unless it is overridden."""

    def export_tool(self, spec: ToolSpec, *, executor: Executor | None = None) -> Any:
        """The framework's own tool for `spec`."""

    def adopt_tool(self, tool: Any) -> Any:
        """One of the framework's own tools or toolsets, described for `govern` and `import_tools`."""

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
        return self.optional_compression and self.optional_compression.message_format()

    # pluggy passes no parameter that has a default, so the hooks call the methods above.
    @hookimpl(specname="export_tool")
    def _export_tool(self, spec: ToolSpec, executor: Executor | None) -> Any:
        return self.export_tool(spec, executor=executor)

    @hookimpl(specname="adopt_tool")
    def _adopt_tool(self, tool: Any) -> Any:
        return self.adopt_tool(tool)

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


def problem_with(integration: IntegrationBase) -> str | None:
    """Why the hooks could not call one of its methods."""
    methods = {
        name: each for name, each in vars(IntegrationBase).items() if callable(each) and not name.startswith("_")
    }
    own = {name: each for name, each in methods.items() if getattr(type(integration), name) is not each}
    for name in (name for name in dir(integration) if name not in methods and not name.startswith("_")):
        if meant := get_close_matches(name, methods.keys() - own.keys(), 1, cutoff=0.85):
            return f"has a method {name}, which no hook calls; did you mean {meant[0]}?"
    for name, model in own.items():
        wanted = list(inspect.signature(model).parameters.values())[1:]
        positional = [None for each in wanted if each.kind is each.POSITIONAL_OR_KEYWORD]
        keywords = {each.name: None for each in wanted if each.kind is each.KEYWORD_ONLY}
        try:
            inspect.signature(getattr(integration, name)).bind(*positional, **keywords)
        except TypeError as error:
            return f"has a method {name} that does not take what IntegrationBase.{name} does: {error}"
    return None
