"""All that a plugin can implement. Each call goes to one named plugin; None means "not implemented"."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import pluggy

if TYPE_CHECKING:
    import click

    from toolhaft.approval import ApprovalPort
    from toolhaft.execution import Executor
    from toolhaft.plugins import AgentRun
    from toolhaft.store import Database
    from toolhaft.tools import ToolContext, ToolRegistry, ToolSpec

hookimpl = pluggy.HookimplMarker("toolhaft")
hookspec = pluggy.HookspecMarker("toolhaft")(firstresult=True)


@hookspec
def export_tool(spec: ToolSpec, executor: Executor | None) -> Any:
    """The framework's own tool, running `spec` through `executor` (None: the default one)."""


@hookspec
def bind_context(native: Any) -> ToolContext | None:
    """The context of one call, read from the framework's own objects."""


@hookspec
def bind_approval(port: ApprovalPort) -> Any:
    """The framework's own gate, backed by `port`."""


@hookspec
def compile_flow(flow: Any, executor: Executor | None, options: Mapping[str, Any]) -> Any:
    """The framework's own graph for `flow`."""


@hookspec
def run_agent(run: AgentRun) -> Any:
    """An awaitable that drives the framework's own agent loop and gives the final answer."""


@hookspec
def load_tools(source: Any, options: Mapping[str, Any]) -> ToolRegistry | None:
    """The tools in `source`, or None if it is of another kind. Listed in `toolhaft.sources`."""


@hookspec
def message_format() -> Any:
    """How history compression reads and rebuilds the framework's messages."""


@hookspec
def describe_agent(agent: Any) -> Any:
    """The definition of `agent`."""


@hookspec
def open_store(url: str) -> Database | None:
    """The database at `url`. Listed in `toolhaft.stores` under each URL scheme."""


@hookspec
def register_commands(cli: click.Group) -> None:
    """Add commands to `cli`. Listed in `toolhaft.commands` under each command's name."""
