"""Tells apart all that an agent's `tools=` and `toolsets=` take."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from pydantic_ai import AbstractToolset, RunContext, Tool
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.capabilities import NativeTool as ProviderCapability
from pydantic_ai.native_tools import AbstractNativeTool
from pydantic_ai.tools import ToolDefinition
from toolhaft.errors import ToolUsageError
from toolhaft.execution import Bridge, HostedTool, NativeTool, NativeToolset
from toolhaft.integrations.pydantic_ai.governing import tools, toolsets
from toolhaft.integrations.pydantic_ai.tools import bridge_of


def adopt(tool: Any) -> NativeTool | NativeToolset | HostedTool | Bridge:
    match tool:
        case Bridge():
            return tool
        case Tool():
            return bridge_of(tool.function_schema.validator) or tools.adopt(tool)
        case toolsets.Member():
            return tool.adopt()
        case AbstractToolset():
            return toolsets.adopt(tool)
        case ToolDefinition(name=name) | AbstractNativeTool(kind=name):
            return HostedTool(name)
        case ProviderCapability(tool=AbstractNativeTool(kind=name)):
            return HostedTool(name)
        case AbstractCapability():
            return HostedTool(type(tool).__name__)
    if not (callable(tool) and hasattr(tool, "__name__")):
        raise ToolUsageError(f"a {type(tool).__name__} is not a Pydantic AI tool, function or toolset")
    return _adopt_function(tool)


class _ToolOrBuilder(Tool[Any]):
    """A function of the context alone is a tool in `tools=`, and builds a toolset in `toolsets=`. This serves both."""

    build: Callable[[RunContext[Any]], Any]

    def __call__(self, ctx: RunContext[Any]) -> Any:
        return self.build(ctx)


def _adopt_function(function: Callable[..., Any]) -> NativeTool | NativeToolset:
    signature = inspect.signature(function)
    if len(signature.parameters) != 1:
        return tools.adopt(Tool(function))
    builder = toolsets.adopt_function(function)
    if function.__name__ == "<lambda>" or "Toolset" in str(signature.return_annotation):
        return builder
    tool = _ToolOrBuilder(function)
    [parameter] = signature.parameters.values()
    if not (tool.takes_ctx or parameter.annotation is parameter.empty):
        return tools.adopt(Tool(function, function_schema=tool.function_schema))

    def governed(govern: toolsets.Govern) -> Any:
        both = govern(tool)
        both.build = builder.governed(govern)
        return both

    return NativeToolset(governed, lambda: [tool])
