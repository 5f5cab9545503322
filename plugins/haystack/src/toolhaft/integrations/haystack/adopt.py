"""Describes whatever an Agent's `tools=` takes, for `govern` and `import_tools`."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from functools import partial
from typing import Any

from haystack.tools import Toolset, warm_up_tools
from haystack.tools.errors import ToolInvocationError
from haystack.tools.from_function import create_tool_from_function
from haystack.tools.tool import Tool
from toolhaft import ToolContext, ToolUsageError
from toolhaft.execution import Bridge, HostedTool, NativeTool, NativeToolset
from toolhaft.integrations.haystack.governed import GovernedTool, GovernedToolset
from toolhaft.integrations.haystack.native import Output, invoke, invoke_async, needed_parameters, reading, schema_of
from toolhaft.integrations.haystack.tools import ToolhaftTool


def adopt(tool: Any) -> NativeTool | NativeToolset | HostedTool | Bridge:
    if isinstance(tool, ToolhaftTool):
        return tool.bridge
    if isinstance(tool, Tool):
        return _described(tool)
    if isinstance(tool, Toolset):
        return NativeToolset(partial(GovernedToolset, tool), partial(_tools_of, tool))
    if isinstance(tool, Mapping) and "type" in tool:  # the Responses generator sends such a dict as it is
        return HostedTool(str(tool.get("name") or tool["type"]))
    if inspect.isroutine(tool):
        return _described(create_tool_from_function(tool))
    raise ToolUsageError(f"a {type(tool).__name__} is not a Haystack tool; give a Tool, such as a ComponentTool")


def _tools_of(toolset: Toolset) -> list[Tool]:
    warm_up_tools(toolset)
    return toolset.get_selectable_tools()


def _described(tool: Tool) -> NativeTool:
    def run(arguments: dict[str, Any], ctx: ToolContext) -> Output:
        return _with_state_outputs(tool, invoke(tool, arguments, {}, None))

    async def run_async(arguments: dict[str, Any], ctx: ToolContext) -> Output:
        return _with_state_outputs(tool, await invoke_async(tool, arguments, {}, None))

    return NativeTool(
        name=tool.name,
        description=tool.description,
        schema=partial(schema_of, tool),
        governed=partial(GovernedTool, tool),
        run=run if tool.function else run_async,
        read=reading,
        signals=(ToolInvocationError,),
        needs=needed_parameters(tool),
    )


def _with_state_outputs(tool: Tool, output: Output) -> Output:
    """With no Agent there is no state to write to, so the host gets those outputs as the artifact."""
    if not (tool.outputs_to_state and isinstance(value := output.value, dict)):
        return output
    sources = {key: config.get("source") for key, config in tool.outputs_to_state.items()}
    kept = {key: value[source] if source else value for key, source in sources.items() if not source or source in value}
    return output._replace(artifact=kept)
