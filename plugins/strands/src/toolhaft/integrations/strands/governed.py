"""Strands' own tools and tool providers, with each call passing through the executor."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing
from copy import copy
from inspect import Parameter, isasyncgenfunction, signature, unwrap
from typing import Any

from strands.interrupt import InterruptException
from strands.middleware import ToolResultEvent
from strands.tools import ToolProvider
from strands.tools.decorator import DecoratedFunctionTool
from strands.tools.tools import PythonAgentTool
from strands.types.tools import AgentTool, ToolGenerator, ToolSpec, ToolUse
from toolhaft.execution import NativeBridge, Outcome
from toolhaft.integrations.strands.context import pause
from toolhaft.integrations.strands.internals import AgentAsTool, ToolInterruptEvent, ToolStreamEvent
from toolhaft.integrations.strands.results import other_documents, reading, tool_result
from toolhaft.integrations.strands.tools import BridgedTool, call_of

_CATALOGUES = ("strands.vended_tools.", "strands_tools.", "strands.tools.decorator")


class Interrupted(InterruptException):
    """Carries a native tool's own interrupts through the executor, which keeps its approval for the resume."""

    def __init__(self, event: ToolInterruptEvent) -> None:
        super().__init__(event.interrupts[0])
        self.event = event


async def result_of(events: Any, emit: Callable[[Any], Awaitable[None]] | None = None) -> ToolResultEvent:
    """Read a tool's stream as Strands does. An exception that the tool did not mean for the model is raised."""
    last = None
    try:
        async for last in events:
            if isinstance(last, ToolInterruptEvent):
                raise Interrupted(last)
            if isinstance(last, ToolResultEvent):
                if last.exception and not _is_for_the_model(last.exception):
                    raise last.exception
                return last
            if emit:
                await emit(last)
    finally:
        if hasattr(events, "aclose"):
            await events.aclose()
    if last is None:
        raise RuntimeError("the tool's stream gave no result")
    return ToolResultEvent(last)


def _is_for_the_model(error: BaseException) -> bool:
    """Strands' validation and its own tools tell the model what to do better by raising `ValueError`."""
    frame = error.__traceback__
    while frame and frame.tb_next:
        frame = frame.tb_next
    module = frame.tb_frame.f_globals.get("__name__", "") if frame else ""
    return isinstance(error, ValueError) and module.startswith(_CATALOGUES)


class GovernedTool(BridgedTool):
    """Looks like the native tool, and streams what it streams."""

    bridge: NativeBridge
    _streams_tokens = False
    """A secret may be split over its events, so no policy can redact them. Where one redacts, they are dropped."""

    def __init__(self, native: AgentTool, bridge: NativeBridge) -> None:
        super().__init__(bridge)
        self.native = native
        self._is_dynamic = getattr(native, "_is_dynamic", False)
        self._takes_context = any(p.kind is Parameter.VAR_KEYWORD for p in signature(native.stream).parameters.values())
        is_function = type(native) is DecoratedFunctionTool
        self._can_stream = isasyncgenfunction(unwrap(native)) if is_function else type(native) is not PythonAgentTool  # type: ignore[arg-type]

    @property
    def tool_name(self) -> str:
        return self.native.tool_name

    @property
    def tool_type(self) -> str:
        return self.native.tool_type

    @property
    def tool_spec(self) -> ToolSpec:
        return self.native.tool_spec

    @property
    def supports_hot_reload(self) -> bool:
        return self.native.supports_hot_reload

    def get_display_properties(self) -> dict[str, str]:
        return self.native.get_display_properties()

    # Strands keeps its swarm, graph and code tools from calling themselves by looking them up in sets.
    def __eq__(self, other: object) -> bool:
        return other is self or other is self.native

    def __hash__(self) -> int:
        return hash(self.native)

    async def stream(self, tool_use: ToolUse, invocation_state: dict[str, Any], **kwargs: Any) -> ToolGenerator:
        call = call_of(tool_use, invocation_state, kwargs)
        unexpected: list[Any] = []

        async def keep(event: Any, data: Any) -> None:
            # A function that returns another's stream shows only now that it streams. Later calls are ready for it.
            self._can_stream = True
            if not self.bridge.may_rewrite:
                unexpected.append(event)

        def proceed(arguments: dict[str, Any], emit: Any = keep) -> Awaitable[ToolResultEvent]:
            use: ToolUse = {**tool_use, "input": arguments}
            options = dict(kwargs)
            if not self._takes_context:
                options.pop("_tool_context", None)
            elif arguments != tool_use["input"]:
                options["_tool_context"] = context = copy(call)
                context.tool_use = use
            events = self.native.stream(use, invocation_state, **options)
            return result_of(events, lambda event: emit(event, None if self._streams_tokens else _data_of(event)))

        try:
            if self._can_stream and not (self._streams_tokens and self.bridge.may_rewrite):
                async with aclosing(self.bridge.call_streaming(tool_use["input"], call, proceed)) as steps:
                    async for outcome in steps:
                        if not isinstance(outcome, Outcome):
                            yield outcome
            else:  # so it needs no task
                outcome = await self.bridge.call(tool_use["input"], call, proceed)
                for event in unexpected:
                    yield event
        except Interrupted as interrupted:
            yield interrupted.event
            return
        if outcome.result.pause and outcome.result.request:
            pause(call, outcome.result.request)
        yield _answer(outcome, tool_use)

    # Strands reads the signature at each call, and would work it out each time.
    vars(stream)["__signature__"] = signature(stream)


def _data_of(event: Any) -> Any:
    return event["tool_stream_event"]["data"] if isinstance(event, ToolStreamEvent) else event


def _answer(outcome: Outcome, tool_use: ToolUse) -> ToolResultEvent:
    result, native = outcome.result, outcome.output
    # A policy may have redacted the artifact alone.
    if outcome.is_unchanged and (result.artifact is None or result.artifact == reading(native).artifact):
        return native  # type: ignore[no-any-return]
    answer = tool_result(result, tool_use)
    answer["content"] += other_documents(result, tool_use)
    exception: Any = native.exception if native else result.error and result.error.exception
    more = result.artifact if isinstance(result.artifact, dict) else {}
    return ToolResultEvent(more | answer, exception=exception)


@AgentAsTool.register
class GovernedAgent(GovernedTool):
    """An agent as a tool. Strands ends the turn with its answer only if it takes it for one of its own."""

    _streams_tokens = True

    @property
    def delegate(self) -> bool:
        return bool(getattr(self.native, "delegate", False))

    @property
    def agent(self) -> Any:
        return getattr(self.native, "agent", None)


class GovernedProvider(ToolProvider):
    """Governs each tool that the provider gives."""

    def __init__(self, provider: Any, govern: Callable[[Any], Any]) -> None:
        self.provider, self._govern = provider, govern
        self.governed_tools: list[AgentTool] = []
        """Its tools when they were last loaded, for `Executor.resume`."""

    async def load_tools(self, **kwargs: Any) -> Sequence[AgentTool]:
        return self._governed(await self.provider.load_tools(**kwargs))

    def add_consumer(self, consumer_id: Any, **kwargs: Any) -> None:
        self.provider.add_consumer(consumer_id, **kwargs)

    def remove_consumer(self, consumer_id: Any, **kwargs: Any) -> None:
        self.provider.remove_consumer(consumer_id, **kwargs)

    def _governed(self, tools: Sequence[AgentTool]) -> list[AgentTool]:
        self.governed_tools = governed = self._govern(list(tools))
        return list(governed)
