"""The tools that the model is shown. Their definitions never change, so a provider's prompt cache holds."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import Annotated, Any

from pydantic import Field

from toolhaft import ToolContext, ToolError, ToolRegistry, ToolSpec, UnknownTool, tool
from toolhaft.plugins import require
from toolhaft.toolbox.catalogue import Catalogue
from toolhaft.toolbox.limits import ScriptLimits
from toolhaft.tools import ToolLike


def toolbox(
    registry: Iterable[ToolLike], *, keep: Collection[str] = (), code: bool = False, limits: ScriptLimits | None = None
) -> ToolRegistry:
    """`search_tools`, `describe_tool` and `call_tool` over `registry`, and with `code` also `run_code`.

    Args:
        keep: The names of tools that stay listed beside them.
        limits: What one script may use.
    """
    catalogue = Catalogue(ToolRegistry(registry))

    @tool(dispatcher=True, idempotent=True)
    def search_tools(query: str, ctx: ToolContext, limit: Annotated[int, Field(ge=1, le=50)] = 10) -> str:
        """Find tools for a task. Gives one line for each: its signature, where ? marks an optional argument.

        Args:
            query: What you want to do, in a few words.
        """
        return "\n".join(catalogue.search(query, limit, ctx)) or "No tool matches. Try other words."

    @tool(dispatcher=True, idempotent=True)
    def describe_tool(name: str, ctx: ToolContext) -> dict[str, Any]:
        """Give a tool's whole description and the JSON Schema of its arguments, if its signature is not enough."""
        if (spec := catalogue.find(name, ctx)) is None or not ctx.executor.offered([spec], ctx):
            raise ToolError(_no_such_tool(name))
        return {"name": spec.name, "description": spec.description, "parameters": spec.portable_schema}

    @tool(router=True)
    def call_tool(name: str, ctx: ToolContext, arguments: dict[str, Any] | None = None) -> tuple[ToolSpec, Any]:
        """Call a tool that search_tools has found.

        Args:
            arguments: The tool's own arguments, by name.
        """
        # A tool that is not offered is still reached, so that its policy refuses the call and the refusal is recorded.
        if (spec := catalogue.find(name, ctx)) is None:
            raise UnknownTool(_no_such_tool(name))
        return spec, arguments

    small = ToolRegistry([search_tools, describe_tool, call_tool])
    if code:
        scripts = require("toolhaft.toolbox.scripts", "toolhaft-toolbox[code]")
        small.add(scripts.script_tool(catalogue, limits or ScriptLimits()))
    return small | catalogue.registry.filter(names=[keep] if isinstance(keep, str) else keep)


def _no_such_tool(name: str) -> str:
    return f"There is no tool named {name[:100]!r}. Find one with search_tools."
