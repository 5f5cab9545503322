"""A `ToolSpec` as a Haystack `Tool`."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from inspect import Parameter, Signature
from typing import Any

from haystack.core.errors import SerializationError
from haystack.tools.errors import ToolInvocationError
from haystack.tools.tool import Tool
from toolhaft.execution import Bridge, Executor
from toolhaft.integrations.haystack.calls import TARGET, AgentCall, PendingCall
from toolhaft.integrations.haystack.dispatch import AGENT_CALL, hand_calls_to
from toolhaft.integrations.haystack.parsers import check_calls_of
from toolhaft.tools import ToolLike, ToolRegistry, ToolResult, ToolSpec

_SIGNATURE = Signature([Parameter("arguments", Parameter.VAR_KEYWORD)])


@dataclass
class ToolhaftTool(Tool):
    """A `Tool` whose calls go through an executor."""

    bridge: Bridge = field(kw_only=True, repr=False)

    def __post_init__(self) -> None:
        # Haystack would check the schema against the meta-schema again, which takes a millisecond for each tool.
        hand_calls_to(ToolhaftTool)
        check_calls_of(self.name)

    @property
    def spec(self) -> ToolSpec:
        return self.bridge.spec

    def arguments_of(self, pending: PendingCall) -> Any:
        """What the executor is given for the model's call."""
        return pending.arguments

    def injected(self, prepare: Callable[..., dict[str, Any]], **options: Any) -> Mapping[str, Any]:
        """What the Agent's `prepare` would add to the model's arguments."""
        return {}

    # Haystack's own `invoke` would show the model the text of a host's error, with all the arguments.
    def invoke(self, /, **kwargs: Any) -> str:
        native = kwargs.get(AGENT_CALL)
        if not (isinstance(native, AgentCall) and (pending := native.pending)):
            return self.bridge.run_sync(kwargs).text
        pending.result = pending.result or self.bridge.run_sync(pending.arguments, native)
        return self._answer(pending.result, native)

    async def invoke_async(self, /, **kwargs: Any) -> str:
        native = kwargs.get(AGENT_CALL)
        if not (isinstance(native, AgentCall) and (pending := native.pending)):
            return (await self.bridge.run(kwargs)).text
        native.loop = asyncio.get_running_loop()
        pending.result = pending.result or await self.bridge.run(pending.arguments, native)
        return self._answer(pending.result, native)

    def _answer(self, result: ToolResult, native: AgentCall) -> str:
        if result.error:
            # The Agent makes this a tool message with the same text, marked as an error.
            raise ToolInvocationError(result.text, tool_name=self.name) from result.error.exception
        if result.return_direct and "stop_run" in native.state.schema:
            native.state.set("stop_run", self.name)
        return result.text

    def to_dict(self) -> dict[str, Any]:
        raise SerializationError(f"tool {self.name!r} holds a live executor; export it again where it is to run")

    def _to_trace_dict(self) -> dict[str, Any]:
        return self.tool_spec


def haystack_tool(spec: ToolLike, *, executor: Executor | None = None) -> ToolhaftTool:
    """A `Tool` for `spec`, with both `function` and `async_function`."""
    bridge = Bridge(TARGET, spec, executor)

    def function(**arguments: Any) -> str:
        return bridge.run_sync(arguments).text

    async def async_function(**arguments: Any) -> str:
        return (await bridge.run(arguments)).text

    # The Agent reads the signature at each call, and would evaluate the annotations each time.
    vars(function)["__signature__"] = _SIGNATURE
    spec = bridge.spec
    return ToolhaftTool(
        spec.portable_name,
        spec.description,
        spec.portable_schema,
        function=function,
        async_function=async_function,
        bridge=bridge,
    )


def haystack_tools(registry: Iterable[ToolLike], *, executor: Executor | None = None) -> list[Tool]:
    """A `Tool` for each tool whose `targets` allow Haystack."""
    return [haystack_tool(spec, executor=executor) for spec in ToolRegistry(registry).for_target(TARGET)]
