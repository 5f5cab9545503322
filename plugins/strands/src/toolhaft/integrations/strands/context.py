"""A call's identity in Strands, and its pause."""

from __future__ import annotations

from itertools import count
from typing import Any

from strands.types.tools import ToolContext as NativeContext
from toolhaft import ApprovalRequest, ToolContext
from toolhaft.approval import question_of
from toolhaft.tools import Place

TARGET = "strands"
# In the agent's state, which sessions and snapshots keep.
_PAUSED_RUN = "toolhaft_paused_run"


def context_of(native: Any) -> ToolContext:
    """The context for Strands' `ToolContext` or `BeforeToolCallEvent`."""
    agent, call_id = native.agent, native.tool_use["toolUseId"]
    if agent is None:
        return ToolContext(call_id=call_id, configurable=native.invocation_state, extras={TARGET: native})
    place, paused = _place(native), agent.state.get(_PAUSED_RUN) or []
    return ToolContext(
        run_id=_run_id(agent, place, paused),
        call_id=call_id,
        thread_id=_thread_id(agent, paused),
        place=place,
        configurable=native.invocation_state,
        state=agent.state,
        extras={TARGET: native},
    )


def pause(native: Any, request: ApprovalRequest) -> None:
    """Interrupt the agent. It returns only for a call that the host made directly, which cannot pause."""
    if native.agent is None or (place := _place(native)) is None:
        return
    ctx = context_of(native)
    native.agent.state.set(_PAUSED_RUN, [place[0], ctx.run_id, ctx.thread_id])
    # A response only wakes the run. With the request still open, the next interrupt takes over.
    interruptible = NativeContext(native.tool_use, native.agent, native.invocation_state)
    # A tool that calls an agent by hand shows its model the interrupts as text, so they say what became of the call.
    reason = question_of(request) | {"status": "pending"}
    for attempt in count():
        interruptible.interrupt(f"{request.id}:{attempt}", reason)


def _place(native: Any) -> Place | None:
    message: Any = native.agent.messages[-1] if native.agent.messages else {"content": ()}
    use, found = native.tool_use, []
    for index, block in enumerate(message["content"]):
        if (other := block.get("toolUse")) and other["toolUseId"] == use["toolUseId"]:
            # Strands copies a call but not its input, which tells apart two calls that share an id.
            found.append((other["input"] is not use["input"], other["input"] != use["input"], index))
    return (message["tracking_id"], min(found)[2]) if found else None


def _thread_id(agent: Any, paused: list[Any]) -> str:
    """With no session manager, the agent that loads a snapshot has a new session id. A pause saves the old one."""
    return str(paused[2] if len(paused) > 2 and agent._session_manager is None else agent.session_id)


def _run_id(agent: Any, place: Place | None, paused: list[Any]) -> str | None:
    """Strands has none, so a run is named after its prompt. A pause saves the name, as it may trim the prompt."""
    if place is None:
        return None
    if paused and paused[0] == place[0]:
        return str(paused[1])
    for message in reversed(agent.messages):
        if message["role"] == "user" and not any("toolResult" in block for block in message["content"]):
            return str(message["tracking_id"])
    return str(paused[1] if paused else agent.messages[0]["tracking_id"])
