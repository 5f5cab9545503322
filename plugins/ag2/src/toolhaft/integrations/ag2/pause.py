"""A pending approval ends the turn as a call for the client does, and `resume_run` takes it up."""

from __future__ import annotations

from typing import Any

from ag2 import Agent, AgentReply, Middleware
from ag2.context import ConversationContext, Stream
from ag2.events import (
    BaseEvent,
    ClientToolCallEvent,
    ModelRequest,
    ModelResponse,
    ToolCallEvent,
    ToolResultEvent,
    ToolResultsEvent,
)
from ag2.middleware import BaseMiddleware, ToolExecution, ToolResultType
from toolhaft import ToolResult
from toolhaft.errors import ToolUsageError
from toolhaft.execution import left_pending
from toolhaft.integrations.ag2.results import result_event


class ApprovalWait(ClientToolCallEvent):
    """A call that has not run, because the request `request_id` is undecided."""

    request_id: str


class _Replay(BaseMiddleware):
    """Answers each call that finished before the pause, whoever's tool it is, with the result that it had."""

    def __init__(self, event: BaseEvent, context: ConversationContext, finished: dict[str, ToolResultEvent]) -> None:
        super().__init__(event, context)
        self._finished = finished

    async def on_tool_execution(
        self, call_next: ToolExecution, event: ToolCallEvent, context: ConversationContext
    ) -> ToolResultType:
        return self._finished.get(event.id) or await call_next(event, context)

    async def on_llm_call(self, call_next: Any, events: Any, context: ConversationContext) -> Any:
        self._finished = {}  # a later turn may use the same ids
        return await call_next(events, context)


async def pending_requests(stream: Stream) -> list[str]:
    """The ids of the approval requests on which the stream's last turn stopped."""
    _, since = await _open_turn(stream)
    return list(_waits(since))


async def resume_run(agent: Agent[Any], stream: Stream, **options: Any) -> AgentReply[Any, Any]:
    """Go on with a paused turn; it pauses again if a request is still open. `options` go to `Agent.resume`.

    In another process, give a stream with the same id and history.
    """
    before, since = await _open_turn(stream)
    if not (waits := _waits(since)):
        raise ToolUsageError("this stream's last turn is not waiting for an approval")
    reply: Any = before[-1]
    finished = {event.parent_id: event for event in since if isinstance(event, ToolResultEvent)}
    middleware = [Middleware(_Replay, finished=finished), *options.pop("middleware", ())]
    # The results and waits stay in the history, so that a resume that dies can be made again.
    events = [*before, *finished.values(), *waits.values()]
    return await agent.resume(*events, reply.tool_calls, stream=stream, middleware=middleware, **options)


async def close_open_calls(stream: Stream) -> None:
    """Answer each call of a paused turn, since a provider refuses a chat that goes on past an unanswered call."""
    before, since = await _open_turn(stream)
    if not (waits := _waits(since)):
        return
    reply: Any = before[-1]
    results = {
        wait.id: result_event(wait.id, wait.name, left_pending(wait.request_id))
        for wait in since
        if isinstance(wait, ApprovalWait) and wait.request_id in waits
    }
    results |= {event.parent_id: event for event in since if isinstance(event, ToolResultEvent)}
    unanswered = ToolResult.failure("pending", "The chat went on before the client answered this call.")
    answers = [results.get(call.id) or result_event(call.id, call.name, unanswered) for call in reply.tool_calls.calls]
    # The response that ended the turn repeats the open calls. A remote history may hold the new message already.
    kept = [event for event in since if not isinstance(event, (ModelResponse, ModelRequest))]
    written = [event for event in since if isinstance(event, ModelRequest)]
    await stream.history.replace([*before, *kept, ToolResultsEvent(answers), *written])


def _waits(events: list[BaseEvent]) -> dict[str, ApprovalWait]:
    answered = {event.parent_id for event in events if isinstance(event, ToolResultEvent)}
    return {event.request_id: event for event in events if isinstance(event, ApprovalWait) and event.id not in answered}


async def _open_turn(stream: Stream) -> tuple[list[BaseEvent], list[BaseEvent]]:
    """The history up to the model's reply that has not been answered, and the events since."""
    events = list(await stream.history.get_events())
    for index in range(len(events) - 1, -1, -1):
        if isinstance(event := events[index], ToolResultsEvent):
            break
        if isinstance(event, ModelResponse) and not event.response_force:
            return events[: index + 1], events[index + 1 :]
    return events, []
