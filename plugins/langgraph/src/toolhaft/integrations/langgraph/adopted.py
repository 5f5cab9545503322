"""Describes whatever LangGraph's `ToolNode` takes, and such a node itself, for `govern` and `import_tools`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from langgraph import prebuilt
from toolhaft.errors import ToolUsageError
from toolhaft.execution import NativeToolset
from toolhaft.integrations import langchain
from toolhaft.integrations.langgraph.tools import ToolNode

_PRIVATE_OPTIONS = ("handle_tool_errors", "messages_key", "wrap_tool_call", "awrap_tool_call")


def adopt(tool: Any) -> Any:
    if isinstance(tool, ToolNode):  # ours is no tool, so its tools take its place in the list
        return NativeToolset(lambda govern: govern(tool.as_tools()), tool.as_tools)
    if isinstance(tool, prebuilt.ToolNode):
        return NativeToolset(partial(_governed_node, tool), tool.tools_by_name.values)
    return langchain.adopt(tool)


def _governed_node(node: prebuilt.ToolNode, govern: Callable[[Any], Any]) -> prebuilt.ToolNode:
    if type(node) is not prebuilt.ToolNode:
        raise ToolUsageError(f"a {type(node).__name__} cannot be rebuilt; govern the tools that it is built from")
    options = {name: getattr(node, f"_{name}") for name in _PRIVATE_OPTIONS}
    tools = govern(node.tools_by_name.values())
    return prebuilt.ToolNode(tools, name=node.get_name(), tags=list(node.tags or ()), **options)
