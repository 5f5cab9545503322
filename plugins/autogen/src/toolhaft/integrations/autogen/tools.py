"""Toolhaft tools as AutoGen's `BaseTool`."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import AsyncGenerator, Awaitable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from autogen_agentchat.messages import ThoughtEvent
from autogen_core import EVENT_LOGGER_NAME, CancellationToken, trace_tool_span
from autogen_core.logging import ToolCallEvent
from autogen_core.tools import BaseTool, ToolSchema
from pydantic import BaseModel, ConfigDict

from toolhaft import Executor, ToolError, ToolRegistry, ToolResult
from toolhaft.execution import Bridge, mint_id
from toolhaft.integrations.autogen.replies import ExportedParameters, check_replies
from toolhaft.integrations.autogen.runtime import carry_senders_context, unknown_caller_refusal
from toolhaft.schema import inline_refs, tool_definition
from toolhaft.tools import Place, ToolLike

TARGET = "autogen"
T = TypeVar("T")

_events = logging.getLogger(EVENT_LOGGER_NAME)


@dataclass(frozen=True, slots=True)
class AutoGenCall:
    """One call, as `ctx.extras["autogen"]` holds it."""

    call_id: str | None = None
    cancellation_token: CancellationToken | None = None
    run_id: str | None = None
    place: Place | None = None


class CallFailed(ToolError):
    """A failed call. A workbench turns it into an error result, whose text is `result.text`."""

    def __init__(self, result: ToolResult) -> None:
        super().__init__(result.text)
        self.result = result


@dataclass(slots=True)
class _CallCounter:
    """AutoGen names neither runs nor turns. A run has one cancellation token, and a turn's calls overlap."""

    id: str = field(default_factory=mint_id)
    calls: int = 0
    running: int = 0
    turn_start: int = 0


_runs: WeakKeyDictionary[CancellationToken, _CallCounter] = WeakKeyDictionary()


class UncheckedArguments(BaseModel):
    """Takes any arguments, which the executor then validates."""

    model_config = ConfigDict(extra="allow")


class ToolhaftTool(BaseTool[UncheckedArguments, Any]):
    """Returns the text that the model should read, or raises `CallFailed`."""

    def __init__(self, spec: ToolLike, executor: Executor | None) -> None:
        check_replies()
        carry_senders_context()
        self.bridge = Bridge(TARGET, spec, executor)
        self.spec = self.bridge.spec
        super().__init__(UncheckedArguments, str, self.spec.portable_name, self.spec.description)

    @cached_property
    def schema(self) -> ToolSchema:
        # Some of AutoGen's model clients send only `properties`, which would leave references dangling.
        definition = tool_definition(
            self.name, self.description, inline_refs(self.spec.portable_schema), "openai_chat", strict=False
        )
        definition["function"]["parameters"] = ExportedParameters(definition["function"]["parameters"])
        schema: ToolSchema = definition["function"]
        return schema

    async def run(self, args: UncheckedArguments, cancellation_token: CancellationToken) -> str:
        return await self.run_json(dict(args), cancellation_token)

    async def run_json(
        self, args: Mapping[str, Any], cancellation_token: CancellationToken, call_id: str | None = None
    ) -> str:
        with self._calling(cancellation_token, call_id) as call:
            running = self.bridge.run(args, call)
            # A workbench links the call to the token. A direct caller's must not run on a late approval either.
            result = await (_cancellable(running, cancellation_token) if self.bridge.may_ask else running)
            return self._text(args, result)

    async def run_json_stream(
        self, args: Mapping[str, Any], cancellation_token: CancellationToken, call_id: str | None = None
    ) -> AsyncGenerator[Any, None]:
        """Yields a `ThoughtEvent` for each progress report, and last the text."""
        with self._calling(cancellation_token, call_id) as call:
            steps = self.bridge.stream(args, call)
            while not isinstance(step := await _cancellable(anext(steps), cancellation_token), ToolResult):
                details = {"call_id": call_id, "completed": step.completed, "total": step.total}
                metadata = {name: str(value) for name, value in details.items() if value is not None}
                # A team refuses event types that it was not told of, so this is one of AutoGen's own.
                yield ThoughtEvent(source=self.name, content=step.message, metadata=metadata)
                yield None  # the workbench holds each item back until the next, and drops None
            await anext(steps, None)
            text = self._text(args, step)
        yield text

    @contextmanager
    def _calling(self, token: CancellationToken, call_id: str | None) -> Iterator[AutoGenCall]:
        if refusal := unknown_caller_refusal(self.bridge.executor):
            raise CallFailed(refusal)
        run = _runs.get(token) or _runs.setdefault(token, _CallCounter())
        if not run.running:
            run.turn_start = run.calls
        call = AutoGenCall(call_id, token, run.id, (f"{run.id}:{run.turn_start}", run.calls - run.turn_start))
        run.calls += 1
        run.running += 1
        try:
            with trace_tool_span(tool_name=self.name, tool_description=self.description, tool_call_id=call_id):
                yield call
        finally:
            run.running -= 1

    def _text(self, args: Any, result: ToolResult) -> str:
        if not result.ok:
            raise CallFailed(result)
        if _events.isEnabledFor(logging.INFO):
            _events.info(ToolCallEvent(tool_name=self.name, arguments=args, result=result.text))
        return result.text


async def _cancellable(work: Awaitable[T], token: CancellationToken) -> T:
    try:
        result: T = await token.link_future(asyncio.ensure_future(work))
    except asyncio.CancelledError:
        if not token.is_cancelled() or ((task := asyncio.current_task()) and task.cancelling()):
            raise
        # AssistantAgent waits for ever on a call that raises CancelledError. The token stops its next model call.
        raise CallFailed(ToolResult.failure("tool_error", "The run was cancelled during the call.")) from None
    return result


def autogen_tool(spec: ToolLike, *, executor: Executor | None = None) -> ToolhaftTool:
    """A `BaseTool` that runs `spec` through the executor, whose port decides on approval."""
    return ToolhaftTool(spec, executor)


def autogen_tools(registry: Iterable[ToolLike], *, executor: Executor | None = None) -> list[ToolhaftTool]:
    """`autogen_tool` for each tool whose targets allow it."""
    return [ToolhaftTool(spec, executor) for spec in ToolRegistry(registry).for_target(TARGET)]
