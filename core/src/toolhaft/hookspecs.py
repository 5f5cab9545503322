"""All that a plugin can implement. Each call goes to one named plugin; None means "not implemented"."""

from __future__ import annotations

from collections.abc import Awaitable, Mapping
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
"""Marks a function as a plugin's implementation of the hook of the same name."""
hookspec = pluggy.HookspecMarker("toolhaft")(firstresult=True)


@hookspec
def export_tool(spec: ToolSpec, executor: Executor | None) -> Any:
    """The framework's own tool for `spec`, showing its portable name and schema.

    Each call must reach a `Bridge` once, with its raw arguments. `executor` is None for the default at call time.
    """


@hookspec
def adopt_tool(tool: Any) -> Any:
    """One of whatever the framework's `tools=` takes, described for `govern` and `import_tools`. It runs no tool.

    Give a `NativeTool`, a `NativeToolset`, a `HostedTool`, or the `Bridge` of a tool that was exported or governed
    already. Raise `ToolUsageError` for anything else.
    """


@hookspec
def bind_context(native: Any) -> ToolContext | None:
    """The ids of one call, read from the framework's own objects. It may run many times, and must change nothing.

    The ids must be the same after a resume. It never sets `roles` or `prompt`. With None, every call is a new one.
    """


@hookspec
def bind_approval(port: ApprovalPort) -> Any:
    """The framework's own gate, which asks `port` ahead of each call. Leaving it out never lets a call run unasked."""


@hookspec
def compile_flow(flow: Any, executor: Executor | None, options: Mapping[str, Any]) -> Any:
    """The framework's own graph for a `toolhaft.flow.Flow`, or `FlowCompileError` if it cannot express it."""


@hookspec
def run_agent(run: AgentRun) -> Awaitable[str] | None:
    """Drive the framework's own agent loop under every field of `run`, and give the model's last message."""


@hookspec
def load_tools(source: Any, options: Mapping[str, Any]) -> ToolRegistry | None:
    """The tools in `source`. Each plugin in `toolhaft.sources` is asked, so give None quickly for another kind."""


@hookspec
def message_format() -> Any:
    """A `toolhaft.compression.MessageFormat`, which reads and rebuilds the framework's messages and changes none."""


@hookspec
def describe_agent(agent: Any) -> Any:
    """The `toolhaft.guardian.Definition` of `agent`, the same in every process. It must call no model."""


@hookspec
def open_store(url: str) -> Database | None:
    """The database at `url`, not yet connected. It is listed in `toolhaft.stores` under its URL scheme."""


@hookspec
def register_commands(cli: click.Group) -> None:
    """Add to `cli` the command under whose name it is listed in `toolhaft.commands`. It runs when that is typed."""
