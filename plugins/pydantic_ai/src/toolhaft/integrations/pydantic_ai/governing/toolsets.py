"""Toolsets, MCP clients among them, whose tools are known only during a run."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from inspect import isawaitable
from typing import Any

from pydantic_ai import (
    AbstractToolset,
    ApprovalRequiredToolset,
    CombinedToolset,
    ExternalToolset,
    FilteredToolset,
    FunctionToolset,
    PreparedToolset,
    RunContext,
    ToolsetTool,
    WrapperToolset,
)
from toolhaft.errors import ToolDefinitionError
from toolhaft.execution import NativeBridge, NativeTool, NativeToolset, run_blocking, settle
from toolhaft.integrations.pydantic_ai.governing.arguments import GovernedValidator
from toolhaft.integrations.pydantic_ai.governing.calls import GovernedCalls
from toolhaft.integrations.pydantic_ai.governing.tools import context_outside_a_run, context_parameters, described
from toolhaft.integrations.pydantic_ai.internals import function_schema_of
from toolhaft.integrations.pydantic_ai.tools import bridge_of

Govern = Callable[[Any], Any]
_CONTEXT_FUNCTIONS = {
    ApprovalRequiredToolset: "approval_required_func",
    FilteredToolset: "filter_func",
    PreparedToolset: "prepare_func",
}


@dataclass(frozen=True)
class Member:
    """One tool, as its toolset has listed it. Governed, it is just its bridge."""

    toolset: AbstractToolset[Any]
    tool: ToolsetTool[Any]

    def adopt(self) -> NativeTool:
        toolset, tool = self.toolset, self.tool

        async def call(arguments: dict[str, Any], native: RunContext[Any]) -> Any:
            async with toolset:
                return await toolset.call_tool(tool.tool_def.name, arguments, native, tool)

        schema = function_schema_of(tool)
        needs = (context_parameters(schema) if schema else []) + (
            ["args_validator"] if tool.args_validator_func else []
        )
        return described(tool.tool_def, lambda bridge: bridge, tool.args_validator, call, needs, schema)


@dataclass
class GovernedToolset(WrapperToolset[Any]):
    """Has the executor take each call of the toolset that it wraps."""

    govern: Govern = field(repr=False)
    bridges: dict[str, tuple[Any, NativeBridge]] = field(default_factory=dict, repr=False, compare=False)
    """By name, each with the description and schema that it was made for. A run's copy shares them."""

    @property
    def label(self) -> str:
        return self.wrapped.label

    @property
    def governed_tools(self) -> list[Any]:
        """For `Executor.resume`: the tools that can be listed outside a run."""
        try:
            members = run_blocking(settle(_members(self.wrapped)))
        except ToolDefinitionError:
            return []
        return [each for each in self.govern(members) if hasattr(each, "spec")]

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        return {name: self._governed(tool) for name, tool in (await super().get_tools(ctx)).items()}

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        if not isinstance(tool, _GovernedTool):
            return await super().call_tool(name, tool_args, ctx, tool)
        listed = tool.listed if tool.listed.tool_def is tool.tool_def else replace(tool.listed, tool_def=tool.tool_def)
        return await tool.calls.call(tool_args, ctx, partial(self.wrapped.call_tool, name, tool=listed))

    def _governed(self, tool: ToolsetTool[Any]) -> ToolsetTool[Any]:
        definition = tool.tool_def
        if definition.kind == "external":
            self.govern(definition)
            return tool
        if (inner := bridge_of(tool.args_validator)) and self.govern(inner) is inner:
            return tool
        shown = (definition.description, definition.parameters_json_schema)
        if (known := self.bridges.get(definition.name)) is None or known[0] != shown:
            known = self.bridges[definition.name] = (shown, self.govern(Member(self.wrapped, tool)))
        calls = GovernedCalls(known[1], tool.args_validator, tool.args_validator_func)
        return _GovernedTool(
            toolset=tool.toolset,
            tool_def=definition,
            max_retries=tool.max_retries,
            args_validator=GovernedValidator(tool.args_validator, calls.bridge, holds_back=definition.defer),
            args_validator_func=calls.run_check if calls.check else None,
            listed=tool,
            calls=calls,
        )


@dataclass(kw_only=True)
class _GovernedTool(ToolsetTool[Any]):
    listed: ToolsetTool[Any]
    calls: GovernedCalls


def adopt(toolset: AbstractToolset[Any]) -> NativeToolset:
    def governed(govern: Govern) -> AbstractToolset[Any]:
        for each in _layers(toolset):
            if isinstance(each, ExternalToolset):
                govern(each.tool_defs)
        return GovernedToolset(toolset, govern)

    return NativeToolset(governed, partial(_members, toolset))


def adopt_function(function: Callable[..., Any]) -> NativeToolset:
    """A function that builds a toolset for each step of a run."""

    def refuse() -> None:
        raise ToolDefinitionError("a function that builds a toolset needs a run's 'ctx'; import what it returns")

    return NativeToolset(lambda govern: partial(_built, function, govern, {}), refuse)


async def _built(function: Callable[..., Any], govern: Govern, last: dict[str, Any], ctx: RunContext[Any]) -> Any:
    toolset = await built if isawaitable(built := function(ctx)) else built
    if toolset is None:
        return None
    # Pydantic AI keeps a toolset open for as long as the function gives the same object.
    if "toolset" not in last or last["toolset"].wrapped is not toolset:
        last["toolset"] = govern(toolset)
    return last["toolset"]


async def _members(toolset: AbstractToolset[Any]) -> list[Any]:
    while isinstance(toolset, GovernedToolset):
        toolset = toolset.wrapped
    if type(toolset) is FunctionToolset and toolset.timeout is None:
        return list(toolset.tools.values())
    for each in _layers(toolset):
        if name := _CONTEXT_FUNCTIONS.get(type(each)) or (
            getattr(each, "process_tool_call", None) and "process_tool_call"
        ):
            raise ToolDefinitionError(f"{each.label} gives its {name!r} a run's context; use govern")
        for tool in each.tools.values() if isinstance(each, FunctionToolset) else ():
            if tool.prepare:
                raise ToolDefinitionError(f"tool {tool.name!r} gives its 'prepare' a run's context; use govern")
    async with toolset:
        listed = await toolset.get_tools(context_outside_a_run())
    return [
        tool.tool_def if tool.tool_def.kind == "external" else bridge_of(tool.args_validator) or Member(toolset, tool)
        for tool in listed.values()
    ]


def _layers(toolset: AbstractToolset[Any]) -> Iterator[AbstractToolset[Any]]:
    yield toolset
    if isinstance(toolset, WrapperToolset):
        yield from _layers(toolset.wrapped)
    elif isinstance(toolset, CombinedToolset):
        for each in toolset.toolsets:
            yield from _layers(each)
