"""Tells apart all that an `LlmAgent`'s `tools=` takes."""

from __future__ import annotations

from typing import Any

from google.adk.agents.llm_agent import _wrap_base_node_as_tool
from google.adk.tools.base_tool import BaseTool
from google.adk.tools.base_toolset import BaseToolset
from google.adk.tools.function_tool import FunctionTool
from google.adk.workflow import BaseNode

from toolhaft.errors import ToolUsageError
from toolhaft.execution import Bridge, HostedTool, NativeTool, NativeToolset
from toolhaft.integrations.adk.governing import tools, toolsets
from toolhaft.integrations.adk.supported import require_supported_adk

# By name, as some of their modules need packages that may be missing.
_OUT_OF_REACH = frozenset([
    # The provider runs these.
    "EnterpriseWebSearchTool", "GoogleMapsGroundingTool", "GoogleSearchTool", "RemoteMcpServer", "UrlContextTool",
    "VertexAiRagRetrieval", "VertexAiSearchTool",
    # Gemini's model class builds further tools from a computer's functions, and takes no answer but a screenshot.
    "ComputerUseTool", "ComputerUseToolset",
    # ADK starts the task from the model's call, whatever the tool does.
    "_TaskAgentTool",
])  # fmt: skip


def adopt(tool: Any) -> NativeTool | NativeToolset | HostedTool | Bridge:
    require_supported_adk()
    if isinstance(bridge := getattr(tool, "bridge", None), Bridge):
        return bridge
    if tools.kinds_of(tool) & _OUT_OF_REACH:
        return HostedTool(getattr(tool, "name", None) or type(tool).__name__)
    if isinstance(tool, BaseToolset):
        return toolsets.adopt(tool)
    if isinstance(tool, BaseNode):
        return tools.adopt(_wrap_base_node_as_tool(tool))
    if isinstance(tool, BaseTool):
        return tools.adopt(tool)
    if callable(tool):
        return tools.adopt(FunctionTool(tool))
    raise ToolUsageError(f"a {type(tool).__name__} is not an ADK tool, function or toolset")
