"""The hooks that must not import the SDK until they have work: the source, and the command."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from toolhaft.integrations.mcp.sources import endpoints_in
from toolhaft.plugins import hookimpl

if TYPE_CHECKING:
    import click

    from toolhaft.tools import ToolRegistry


@hookimpl
def load_tools(source: Any, options: Mapping[str, Any]) -> ToolRegistry | None:
    if not (endpoints := endpoints_in(source, options)):
        return None
    from toolhaft.integrations.mcp.imported import import_tools

    return import_tools(endpoints, options)


@hookimpl
def register_commands(cli: click.Group) -> None:
    from toolhaft.integrations.mcp.cli import mcp

    cli.add_command(mcp)
