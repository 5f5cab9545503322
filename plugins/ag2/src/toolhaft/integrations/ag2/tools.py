"""Toolhaft tools as AG2's `FunctionTool`."""

from __future__ import annotations

import logging
from collections.abc import Iterable
from contextlib import AsyncExitStack, ExitStack
from copy import copy
from typing import Any, NamedTuple

from ag2.context import ConversationContext
from ag2.events import BaseEvent, ModelResponse, ToolCallEvent
from ag2.middleware import ToolMiddleware
from ag2.tools.final import FunctionTool
from toolhaft import ApprovalPort, Executor, ToolRegistry, ToolResult
from toolhaft.errors import ToolUsageError
from toolhaft.execution import Bridge, require_members
from toolhaft.integrations.ag2.network import network_refusal
from toolhaft.integrations.ag2.pause import ApprovalWait
from toolhaft.integrations.ag2.results import result_event
from toolhaft.integrations.ag2.turn import turn_of
from toolhaft.schema import tool_definition
from toolhaft.tools import Place, ToolLike

TARGET = "ag2"
SUPPORTED = "ag2>=1.2.1,<2"


class AG2Call(NamedTuple):
    """One call, as `ctx.extras["ag2"]` holds it."""

    event: ToolCallEvent
    context: ConversationContext | None = None
    place: Place | None = None


class ToolProgress(BaseEvent):
    """A `ctx.progress` report on the stream. It is not kept in the history."""

    __transient__ = True

    parent_id: str
    message: str
    completed: float | None
    total: float | None


class ToolhaftTool(FunctionTool):
    def __init__(self, bridge: Bridge, approval: ApprovalPort | None, middleware: Iterable[ToolMiddleware]) -> None:
        spec, no_call_model = bridge.spec, None
        definition = tool_definition(
            spec.portable_name, spec.description, spec.portable_schema, "openai_chat", strict=False
        )["function"]
        # AG2 closes a schema that does not say whether it is open.
        schema = {"additionalProperties": True, **definition["parameters"]}
        super().__init__(
            no_call_model,  # type: ignore[arg-type]
            name=spec.portable_name,
            description=spec.description,
            schema=schema,
            middleware=middleware,
        )
        self.bridge, self.approval = bridge, approval

    @property
    def source(self) -> str:
        return f"toolhaft:{self.name}"

    def __deepcopy__(self, memo: object) -> ToolhaftTool:
        # An agent deep-copies its tools, and the copies must share the port.
        clone = copy(self)
        clone.schema = copy(self.schema)
        return clone

    def register(self, stack: ExitStack | AsyncExitStack, context: ConversationContext, **options: Any) -> None:
        turn = turn_of(stack, context, self.bridge.executor)
        turn.tool_names.add(self.name)
        turn.may_pause |= self.bridge.may_ask
        super().register(stack, context, **options)

    async def __call__(self, event: ToolCallEvent, context: ConversationContext) -> Any:
        try:
            arguments: Any = event.serialized_arguments  # middleware edits a call by setting this
        except (ValueError, RecursionError):
            arguments = event.arguments
        # The history may be remote, so it is read only where the call's place in it matters.
        found = await _find(event, context) if self.bridge.may_ask else None
        call = AG2Call(event, context, found and (repr(found[0].created_at), found[1]))
        try:
            result = await self._run(arguments, call, context)
        except ToolUsageError:  # AG2 would send the model its traceback
            logging.getLogger("toolhaft").exception("%s is set up wrongly", self.name)
            result = ToolResult.failure("tool_error", "The tool is set up wrongly, and was not run.")
        if found and result.pause and result.request:
            return ApprovalWait(id=event.id, name=event.name, arguments=event.arguments, request_id=result.request.id)
        return result_event(event.id, event.name, result)

    async def _run(self, arguments: Any, call: AG2Call, context: ConversationContext) -> ToolResult:
        bridge = self.bridge
        if refusal := network_refusal(bridge.executor, context):
            return refusal
        if self.approval and bridge.may_ask:
            verdict = await bridge.review(arguments, call, self.approval)
            if verdict.result:
                return verdict.result
        if not bridge.can_report:
            return await bridge.run(arguments, call)
        async for step in bridge.stream(arguments, call):
            if isinstance(step, ToolResult):
                result = step
            else:
                await context.send(ToolProgress(parent_id=call.event.id, **step._asdict()))
        return result


def ag2_tool(
    spec: ToolLike,
    *,
    executor: Executor | None = None,
    approval: ApprovalPort | None = None,
    middleware: Iterable[ToolMiddleware] = (),
) -> FunctionTool:
    """A `FunctionTool` that runs `spec` through the executor. A pending approval ends the turn; see `resume_run`.

    Args:
        approval: Asked in place of the executor's port, after all middleware, about the arguments that will run.
        middleware: AG2 tool middleware, outermost first.
    """
    require_members(ConversationContext, "tool_call_id", supported=SUPPORTED)
    require_members(ToolCallEvent, "handled_by", supported=SUPPORTED)
    return ToolhaftTool(Bridge(TARGET, spec, executor, port=approval), approval, middleware)


def ag2_tools(
    registry: Iterable[ToolLike],
    *,
    executor: Executor | None = None,
    approval: ApprovalPort | None = None,
    middleware: Iterable[ToolMiddleware] = (),
) -> list[FunctionTool]:
    """`ag2_tool` for each tool whose targets allow it."""
    specs, hooks = ToolRegistry(registry).for_target(TARGET), tuple(middleware)
    return [ag2_tool(spec, executor=executor, approval=approval, middleware=hooks) for spec in specs]


async def _find(event: ToolCallEvent, context: ConversationContext) -> tuple[ModelResponse, int] | None:
    """The model's latest reply and the index of this call in it, if it is there."""
    for reply in reversed(list(await context.stream.history.get_events())):
        if isinstance(reply, ModelResponse):
            # A tool gets a shallow copy of its call, whose shared metadata tells apart two calls with one id.
            matches = [
                (call.vendor_metadata is not event.vendor_metadata, call.created_at != event.created_at, index)
                for index, call in enumerate(reply.tool_calls.calls)
                if call.id == event.id
            ]
            return (reply, min(matches)[2]) if matches else None
    return None
