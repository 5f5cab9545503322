"""Answers the calls of a paused turn with `pending`, when the user writes again while an approval is open.

Agent Framework would hide those calls from the model, and a provider that holds the history would refuse the message.
"""

from __future__ import annotations

from collections.abc import Mapping
from copy import copy
from typing import Any

from agent_framework import AgentSession, ChatResponse, Content, Message, _tools
from toolhaft import ToolResult
from toolhaft.execution import Bridge, left_pending

_OPEN_CALLS = "toolhaft.open_calls/1"
"""In the session's state: the call id and tool of each call that a provider holds unanswered."""
_NOT_ASKED = ToolResult.failure(
    "pending", "The chat went on while this turn waited for an approval, so the call has not run."
)


def note_open_calls(reply: ChatResponse[Any], session: AgentSession | None) -> None:
    contents = [content for message in reply.messages for content in message.contents]
    if session and reply.conversation_id and any(each.type == "function_approval_request" for each in contents):
        session.state[_OPEN_CALLS] = [[each.call_id, each.name] for each in contents if each.type == "function_call"]


async def close_open_calls(
    messages: list[Message],
    bridges: Mapping[str, Bridge | None],
    session: AgentSession,
    options: Mapping[str, Any],
) -> None:
    """Change what is about to be sent. The session's history stays as it is, so the run can still be resumed."""
    held_by_provider = session.state.pop(_OPEN_CALLS, None)
    if not messages or any(each.type == "function_approval_response" for each in messages[-1].contents):
        return
    if held_by_provider and options.get("conversation_id"):
        results = [await _pending(call_id, bridges.get(name), session) for call_id, name in held_by_provider]
        messages.insert(0, Message("tool", results))
        return
    unanswered = _tools._collect_unanswered_approval_requests(messages)
    ours = {each.id for each in unanswered if each.function_call and bridges.get(each.function_call.name or "")}
    for index, message in reversed(list(enumerate(messages))):
        calls = [content for content in message.contents if content.type == "function_call"]
        if ours.intersection(call.id for call in calls):
            results = [await _pending(call.call_id or "", bridges.get(call.name or ""), session) for call in calls]
            messages.insert(index + 1, Message("tool", results))
            _drop_requests(messages, {call.id for call in calls})


async def repeat_late_calls(
    messages: list[Message], bridges: Mapping[str, Bridge | None], session: AgentSession
) -> None:
    """Show a call again before its result, if the chat went on between them. A provider wants them side by side."""
    waiting: dict[str | None, Content] = {}
    overtaken: dict[str | None, Content] = {}
    to_send: list[Message] = []
    for message in messages:
        if message.role == "user" and any(bridges.get(call.name or "") for call in waiting.values()):
            results = [
                await _pending(call.call_id or "", bridges.get(call.name or ""), session) for call in waiting.values()
            ]
            to_send.append(Message("tool", results))
            overtaken, waiting = overtaken | waiting, {}
        repeats = []
        for index, content in enumerate(message.contents):
            if content.type == "function_call":
                waiting[content.call_id] = content
            elif (
                content.type == "function_result"
                and not waiting.pop(content.call_id, None)
                and content.call_id in overtaken
            ):
                repeats.append(_as_repeat(overtaken.pop(content.call_id)))
                message.contents[index] = _as_repeat(content)
        to_send += [Message("assistant", repeats), message] if repeats else [message]
    messages[:] = to_send


def _as_repeat(content: Content) -> Content:
    repeat = copy(content)
    repeat.call_id = f"{content.call_id}_2"
    return repeat


def _drop_requests(messages: list[Message], occurrence_ids: set[str | None]) -> None:
    approvals = ("function_approval_request", "function_approval_response")
    for message in messages:
        message.contents = [
            each for each in message.contents if not (each.type in approvals and each.id in occurrence_ids)
        ]
    messages[:] = [message for message in messages if message.contents]


async def _pending(call_id: str, bridge: Bridge | None, session: AgentSession) -> Content:
    result = _NOT_ASKED
    if bridge and bridge.may_ask and (store := bridge.executor.store).database.exists():
        host = bridge.executor.host_context()
        run_id, owner = host.run_id or session.session_id, (host.tenant, host.user)
        requests = await store.database.offload(
            lambda: store.requests(run_id=run_id, call_id=call_id, tool=bridge.spec.name)
        )
        if ids := [request.id for request in requests if (request.tenant, request.user) == owner]:
            result = left_pending(ids[0])
    return Content.from_function_result(call_id=call_id, result=result.text)
