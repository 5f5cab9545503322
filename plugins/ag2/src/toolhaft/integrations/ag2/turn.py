"""Watches one turn's stream for what an exported tool cannot see from inside its own call."""

from __future__ import annotations

import json
from contextlib import AsyncExitStack, ExitStack
from weakref import WeakKeyDictionary

from ag2 import Context
from ag2.context import ConversationContext
from ag2.events import (
    BaseEvent,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    ToolCallEvent,
    ToolNotFoundEvent,
    ToolResultsEvent,
)
from toolhaft import Executor, ToolResult
from toolhaft.execution import checked_arguments, mint_id
from toolhaft.integrations.ag2.pause import close_open_calls, pending_requests


class Turn:
    """One for all the exported tools of a turn, since each subscription to a stream is slow to make."""

    def __init__(self, executor: Executor) -> None:
        self._executor = executor
        self.tool_names: set[str] = set()
        self.may_pause = False
        self._reply: ModelResponse | None = None

    async def on_event(self, event: BaseEvent, context: Context) -> BaseEvent:
        if isinstance(event, ModelRequest) and self.may_pause:
            await close_open_calls(context.stream)
        elif isinstance(event, ModelResponse) and event.tool_calls and not event.response_force:
            self._reply = event
            await _check_calls(event, self.tool_names, context)
        elif isinstance(event, ModelResponse) and event.tool_calls and self.may_pause:
            await _say_what_is_pending(event, context)
        elif isinstance(event, ToolResultsEvent) and self._reply:
            invented = {each.name or "" for each in event.results if isinstance(each, ToolNotFoundEvent)}
            for name in invented:  # for the listeners; AG2 words the answer
                self._executor.unknown_tool(name, sorted(self.tool_names))
            await _check_calls(self._reply, invented, context)
        return event


_turns: WeakKeyDictionary[ExitStack | AsyncExitStack, Turn] = WeakKeyDictionary()


def turn_of(stack: ExitStack | AsyncExitStack, context: ConversationContext, executor: Executor) -> Turn:
    """The watcher of the turn whose subscriptions `stack` holds."""
    if (turn := _turns.get(stack)) is None:
        turn = _turns[stack] = Turn(executor)
        watched = context.stream.where(ModelRequest | ModelResponse | ToolResultsEvent)
        stack.enter_context(watched.sub_scope(turn.on_event, interrupt=True))
    return turn


async def _check_calls(reply: ModelResponse, names: set[str], context: ConversationContext) -> None:
    """Give each call of these tools its own id, and arguments that are JSON and are refused if it must not run."""
    calls, stop_reason = reply.tool_calls.calls, _stop_reason(reply)
    sent = [(call.id, call.arguments) for call in calls]
    used = {call.id for call in calls if call.name not in names}
    for call in calls:
        if call.name in names:
            _set_arguments(call, checked_arguments(call.arguments or "", stop_reason, last=call is calls[-1]))
            # AG2 would give all the calls that share an id the first one's result.
            if not call.id or call.id in used:
                call.id = f"call_{mint_id()}"
            used.add(call.id)
    if sent != [(call.id, call.arguments) for call in calls]:
        await _store_again(reply, context)


def _stop_reason(reply: ModelResponse) -> str | None:
    # The streaming Responses client notes a reply's id and status only if it was completed.
    unfinished = reply.provider == "openai" and (reply.finish_reason, reply.response_id, reply.model) == (None,) * 3
    return "incomplete" if unfinished else reply.finish_reason


def _set_arguments(call: ToolCallEvent, arguments: str) -> None:
    if arguments != call.arguments:
        call.arguments, call.serialized_arguments = arguments, json.loads(arguments)


async def _store_again(reply: ModelResponse, context: ConversationContext) -> None:
    """A remote history holds a copy of the reply, from before it was changed."""
    events = list(await context.stream.history.get_events())
    for index in reversed(range(len(events))):
        if isinstance(stored := events[index], ModelResponse):
            if stored is not reply and stored.created_at == reply.created_at:
                await context.stream.history.replace([*events[:index], reply, *events[index + 1 :]])
            return


async def _say_what_is_pending(stop: ModelResponse, context: ConversationContext) -> None:
    """An agent that delegated to this one gets only the reply's text, so the pause must be told there."""
    if stop.message is None and (request_ids := await pending_requests(context.stream)):
        message = f"The call has not run. It waits for a person's approval as request {', '.join(request_ids)}."
        stop.message = ModelMessage(ToolResult.failure("pending", message).text)
