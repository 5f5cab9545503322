"""Toolhaft tools as Strands' `AgentTool`."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import Any

from strands.interrupt import InterruptException
from strands.middleware import ToolResultEvent
from strands.types import tools as native
from toolhaft import Executor, ToolRegistry, ToolResult
from toolhaft.execution import Bridge, register_pause_signal
from toolhaft.integrations.strands.context import TARGET, pause
from toolhaft.integrations.strands.internals import install
from toolhaft.integrations.strands.results import tool_result
from toolhaft.tools import ToolLike

register_pause_signal(InterruptException)

_ANY_VALUE = [
    *({"type": each} for each in ("string", "number", "boolean", "object", "null")),
    {"type": "array", "items": {}},  # providers refuse an array with no items
]


class BridgedTool(native.AgentTool):
    """A tool whose calls go through an executor."""

    def __init__(self, bridge: Bridge) -> None:
        super().__init__()
        self.bridge, self.spec = bridge, bridge.spec
        install()


def call_of(tool_use: native.ToolUse, invocation_state: dict[str, Any], options: dict[str, Any]) -> Any:
    """Strands' `ToolContext`, which is among the options of `stream` unless the host calls that by hand."""
    return options.get("_tool_context") or native.ToolContext(tool_use, invocation_state.get("agent"), invocation_state)


class ToolhaftTool(BridgedTool):
    """Streams each progress report, and any artifact, before its result."""

    def __init__(self, spec: ToolLike, executor: Executor | None) -> None:
        super().__init__(Bridge(TARGET, spec, executor))

    @property
    def tool_name(self) -> str:
        return self.spec.portable_name

    @property
    def tool_type(self) -> str:
        return "python"

    @cached_property
    def tool_spec(self) -> native.ToolSpec:
        schema = {"json": _typed(self.spec.portable_schema)}
        return {"name": self.tool_name, "description": self.spec.description, "inputSchema": schema}

    async def stream(
        self, tool_use: native.ToolUse, invocation_state: dict[str, Any], **kwargs: Any
    ) -> native.ToolGenerator:
        call = call_of(tool_use, invocation_state, kwargs)
        if self.bridge.can_report:
            # Strands stops reading at the result. A stream left open then costs the event loop a task to close it.
            async for step in self.bridge.stream(tool_use["input"], call):
                if isinstance(step, ToolResult):
                    result = step
                else:
                    yield {"progress": step._asdict()}
        else:
            result = await self.bridge.run(tool_use["input"], call)
        if result.pause and result.request:
            pause(call, result.request)
        if result.artifact is not None:
            yield {"artifact": result.artifact}
        if result.return_direct and call.agent:
            call.agent.cancel(message=result.text, after_current_tools=True)
        yield ToolResultEvent(tool_result(result, tool_use))


def strands_tool(spec: ToolLike, *, executor: Executor | None = None) -> ToolhaftTool:
    """An `AgentTool` that runs `spec` through the executor. A pending approval interrupts the agent."""
    return ToolhaftTool(spec, executor)


def strands_tools(registry: Iterable[ToolLike], *, executor: Executor | None = None) -> list[ToolhaftTool]:
    """`strands_tool` for each tool whose targets allow it."""
    return [ToolhaftTool(spec, executor) for spec in ToolRegistry(registry).for_target(TARGET)]


def _typed(schema: Any) -> Any:
    """Strands calls a property with no type a string, so one that takes any value must say so."""
    schema = schema if isinstance(schema, dict) else {}
    if "properties" in schema:
        return {
            "type": "object",
            **schema,
            "properties": {name: _typed(each) for name, each in schema["properties"].items()},
        }
    return schema if schema.keys() & {"type", "$ref", "anyOf", "oneOf", "allOf"} else {**schema, "anyOf": _ANY_VALUE}
