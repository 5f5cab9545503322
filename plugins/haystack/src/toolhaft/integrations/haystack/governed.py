"""Haystack's own tools and toolsets, with each call passing through the executor."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

from haystack import tools as native_tools
from haystack.components.agents import State, tool_calling
from haystack.core.errors import SerializationError
from haystack.dataclasses import ChatMessage, TextContent, ToolCall
from haystack.tools import Toolset
from haystack.tools.errors import ToolInvocationError
from haystack.tools.tool import Tool
from toolhaft.execution import NativeBridge, Outcome, require_members, wrap_member
from toolhaft.integrations.haystack.calls import AgentCall, PendingCall, run_of
from toolhaft.integrations.haystack.dispatch import AGENT_CALL, SUPPORTED
from toolhaft.integrations.haystack.native import Output, content_of, injected_parameters, invoke, invoke_async
from toolhaft.integrations.haystack.tools import ToolhaftTool


class _Lifecycle:
    """Warms up and closes the native tool or toolset."""

    native: Any

    def warm_up(self) -> None:
        native_tools.warm_up_tools([self.native])
        self.refresh()

    async def warm_up_async(self) -> None:
        await native_tools.warm_up_tools_async([self.native])
        self.refresh()

    def close(self) -> None:
        native_tools.close_tools([self.native])

    async def close_async(self) -> None:
        await native_tools.close_tools_async([self.native])

    def refresh(self) -> None:
        """Take over whatever the native one has learned."""


class GovernedTool(_Lifecycle, ToolhaftTool):
    """Looks like the native tool. Outside an Agent, `invoke` gives what that tool returns."""

    bridge: NativeBridge

    def __init__(self, native: Tool, bridge: NativeBridge) -> None:
        _wrap_agent()
        self.native, self._injected = native, injected_parameters(native)
        self.state_io = tool_calling._state_io_for_call(native, {})
        """The keys of the state that it reads, and those that it writes. Both are all if it takes the `State`."""

        # These are for whoever calls a tool's function by hand, who must not get around the executor.
        def function(**arguments: Any) -> Any:
            return self.invoke(**arguments)

        async def async_function(**arguments: Any) -> Any:
            return await self.invoke_async(**arguments)

        super().__init__(
            native.name,
            native.description,
            native.parameters,
            function=function,
            async_function=async_function,
            inputs_from_state=native.inputs_from_state,
            outputs_to_state=native.outputs_to_state,
            outputs_to_string=native.outputs_to_string,
            bridge=bridge,
        )

    def refresh(self) -> None:
        self.description, self.parameters = self.native.description, self.native.parameters

    def arguments_of(self, pending: PendingCall) -> Any:
        arguments = pending.arguments
        if not (self._injected and isinstance(arguments, dict)):
            return arguments
        # A schema that shows an injected parameter makes the model send it. That is no mistake, and has no effect.
        shown = self.parameters.get("properties", {}).keys() & self._injected
        return {name: value for name, value in arguments.items() if name not in shown}

    def injected(self, prepare: Callable[..., dict[str, Any]], **options: Any) -> Mapping[str, Any]:
        return prepare(tool=self.native, tool_call_arguments={}, **options) if self._injected else {}

    def invoke(self, /, **kwargs: Any) -> Any:
        arguments, call, injected, pending = self._parts(kwargs)
        if pending and pending.result:
            return self._value(Outcome(pending.result), pending)
        origin = pending.call if pending else None
        outcome = self.bridge.call_sync(arguments, call, lambda checked: invoke(self.native, checked, injected, origin))
        return self._value(outcome, pending)

    async def invoke_async(self, /, **kwargs: Any) -> Any:
        arguments, call, injected, pending = self._parts(kwargs)
        if pending and pending.result:
            return self._value(Outcome(pending.result), pending)
        origin = pending.call if pending else None
        outcome = await self.bridge.call(
            arguments, call, lambda checked: invoke_async(self.native, checked, injected, origin)
        )
        return self._value(outcome, pending)

    def _parts(self, kwargs: dict[str, Any]) -> tuple[Any, AgentCall | None, Mapping[str, Any], PendingCall | None]:
        call = kwargs.get(AGENT_CALL)
        if isinstance(call, AgentCall) and call.pending:
            return self.arguments_of(call.pending), call, call.injected, call.pending
        # A host that invokes the tool by hand fills the injected parameters itself.
        injected = {name: kwargs.pop(name) for name in self._injected if name in kwargs}
        return kwargs, None, injected, None

    def _value(self, outcome: Outcome, pending: PendingCall | None) -> Any:
        result, output, is_unchanged = outcome
        if result.replayed and result.ok and self.state_io[1]:
            result = result.noted("Its update of the agent's state cannot be repeated, and has had no effect now.")
        if pending:
            # Media stay in the tool's own message, so `result_hook` must not send them again.
            pending.result = replace(result, parts=()) if result.parts else result
        if result.error:
            raise output if is_unchanged else ToolInvocationError(result.text, self.name) from result.error.exception
        if not is_unchanged:
            content: Any = [TextContent(result.text), *map(content_of, result.parts)] if result.parts else result.text
            output = Output(output and output.value, content)
        if pending:
            pending.output = output
        return output.value if is_unchanged else result.text


@cache
def _wrap_agent() -> None:
    needed = ("_get_func_params", "_build_tool_result_message", "_merge_tool_outputs_into_state")
    require_members(tool_calling, *needed, supported=SUPPORTED)
    wrap_member(tool_calling, "_state_io_for_call", _state_io_of_native, supported=SUPPORTED)
    wrap_member(tool_calling, "_finalize_tool_result", _finalize, supported=SUPPORTED)


def _state_io_of_native(state_io: Callable[..., Any], tool: Tool, arguments: Any) -> Any:
    """The Agent orders a step's calls by the state that their tools read and write."""
    return tool.state_io if isinstance(tool, GovernedTool) else state_io(tool, arguments)


def _finalize(
    finalize: Callable[..., Any], result: Any, call: ToolCall, tool: Tool, state: State, **options: Any
) -> Any:
    """The state gets what the tool returned, and the message what the executor let through."""
    if not isinstance(tool, GovernedTool) or isinstance(result, ToolInvocationError):
        return finalize(result, call, tool, state, **options)
    output = next((each.output for each in run_of(state).calls if each.call is call), None)
    if output is None:  # a loop of the host's own, whose calls are not in the state
        return finalize(result, call, tool, state, **options)
    tool_calling._merge_tool_outputs_into_state(tool, output.value, state)
    return ChatMessage.from_tool(output.content, call)


class GovernedToolset(_Lifecycle, Toolset):
    """Governs each tool that the toolset gives, whenever it gives it."""

    def __init__(
        self, native: Toolset, govern: Callable[[Any], Any], known: Mapping[str, tuple[Tool, Tool]] | None = None
    ) -> None:
        self.native, self._govern = native, govern
        self._known = dict(known or {})

    def __iter__(self) -> Iterator[Tool]:
        return iter(self._governed(self.native))

    @property
    def tools(self) -> list[Tool]:  # type: ignore[override]
        return list(self)

    @property
    def governed_tools(self) -> list[Tool]:
        """All that a run may call, for `Executor.resume`."""
        self.warm_up()
        return self.get_selectable_tools()

    def get_selectable_tools(self) -> list[Tool]:
        return self._governed(self.native.get_selectable_tools())

    def spawn(self, selected_tool_names: set[str] | None = None) -> Toolset:
        spawned = self.native.spawn(selected_tool_names=selected_tool_names)
        if spawned is self.native:
            return self
        self.get_selectable_tools()  # so that each run finds them governed already
        return GovernedToolset(spawned, self._govern, self._known)

    def add(self, tool: Tool) -> None:
        self.native.add(tool)

    def to_dict(self) -> dict[str, Any]:
        raise SerializationError("a governed toolset holds a live executor; govern it again where it is to run")

    def _governed(self, tools: Iterable[Tool]) -> list[Tool]:
        governed = []
        for tool in tools:
            entry = self._known.get(tool.name)
            if entry is None or entry[0] is not tool:
                entry = self._known[tool.name] = (tool, self._govern(tool))
            if isinstance(entry[1], GovernedTool):
                entry[1].refresh()
            governed.append(entry[1])
        return governed
