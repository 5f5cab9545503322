"""Tells apart all that an agent's `tools=`, `handoffs=` and `mcp_servers=` take."""

from __future__ import annotations

import inspect
from typing import Any, get_args, get_origin

import agents

from toolhaft.errors import ToolUsageError
from toolhaft.execution import Bridge, HostedTool, NativeTool, NativeToolset
from toolhaft.integrations.openai_agents.governing import functions, handoffs, local


def adopt(tool: Any) -> NativeTool | NativeToolset | HostedTool | Bridge:
    for holder in (tool, getattr(tool, "on_invoke_tool", None), getattr(tool, "on_invoke_handoff", None)):
        if isinstance(bridge := getattr(holder, "bridge", holder), Bridge):
            return bridge
    match tool:
        case agents.FunctionTool():
            return functions.adopt(tool)
        case agents.Handoff():
            return handoffs.adopt(tool)
        case agents.Agent():
            return handoffs.adopt(agents.handoff(tool))
        case NativeTool():  # a server's tool, as it is listed
            return tool
        case agents.ShellTool() if tool.executor:
            return local.adopt_shell(tool)
        case agents.LocalShellTool():
            return local.adopt_local_shell(tool)
        case agents.ApplyPatchTool():
            return local.adopt_patch(tool)
        case agents.CustomTool():
            return local.adopt_custom(tool)
    # A computer's calls too: their only possible answer is a screenshot, so the model could not be told of a refusal.
    if any(isinstance(tool, get_origin(kind) or kind) for kind in get_args(agents.Tool)):
        return HostedTool(tool.name)
    if inspect.isroutine(tool):
        return functions.adopt(agents.function_tool(tool))
    from toolhaft.integrations.openai_agents.governing import servers  # the MCP package is slow to import

    if isinstance(tool, agents.mcp.MCPServer):
        return servers.adopt(tool)
    raise ToolUsageError(f"a {type(tool).__name__} is not a tool, handoff or MCP server of the OpenAI Agents SDK")
