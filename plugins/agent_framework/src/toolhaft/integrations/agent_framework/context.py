"""A call's identity in Agent Framework."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from agent_framework import AgentSession, Content, FunctionInvocationContext
from toolhaft import ToolContext
from toolhaft.execution import mint_id
from toolhaft.tools import Place

TARGET = "agent_framework"
CALL_ID, OCCURRENCE_ID = "call_id", "function_call_occurrence_id"
# Keys in the session's state, for what `resolve_approvals` knows of the latest pause. They grant nothing.
TWINS, REFUSALS = "toolhaft.twins/1", "toolhaft.refusals/1"

# Each run has a tool list of its own. It is held, so that no later list takes its address.
_sessionless_runs: dict[int, tuple[object, str]] = {}
_RUNS_KEPT = 1024


def context_of(native: FunctionInvocationContext) -> ToolContext:
    ctx = in_session(native.session, native.metadata.get(CALL_ID), native.metadata.get(OCCURRENCE_ID), native.kwargs)
    ctx.extras = {TARGET: native}
    if native.session is None and native.tools is not None:
        ctx.run_id = _minted_run_id(native.tools)
    return ctx


def in_session(
    session: AgentSession | None, call_id: str | None, occurrence_id: str | None, configurable: Mapping[str, Any]
) -> ToolContext:
    session_id, state = (session.session_id, session.state) if session else (None, None)
    # Agent Framework names each call, but not its message. So a call is a turn of its own, and can join the request
    # of an equal call that is parked, unless it is known to stand beside that call.
    place: Place | None = None
    if occurrence_id is not None:
        turn, index = noted(session, TWINS, occurrence_id) or (occurrence_id, 0)
        place = (turn, index)
    return ToolContext(
        run_id=session_id, thread_id=session_id, call_id=call_id, place=place, state=state, configurable=configurable
    )


def note(session: AgentSession, key: str, by_occurrence: dict[Any, Any]) -> None:
    if by_occurrence:
        session.state[key] = by_occurrence
    else:
        session.state.pop(key, None)


def noted(session: AgentSession | None, key: str, occurrence_id: str | None) -> Any:
    notes = session.state.get(key) if session else None
    return notes.get(occurrence_id) if notes else None


def arguments_of(call: Content | None, parsed: Mapping[str, Any] | None) -> Any:
    """Agent Framework turns what is no JSON object into `{"raw": ...}`, which a tool must not take for an argument."""
    if call and parsed and len(parsed) == 1 and "raw" in parsed and parsed == call.parse_arguments():
        return call.arguments
    return parsed or {}


def _minted_run_id(tools: object) -> str:
    if id(tools) not in _sessionless_runs and len(_sessionless_runs) >= _RUNS_KEPT:
        _sessionless_runs.pop(next(iter(_sessionless_runs)), None)
    known = _sessionless_runs.get(id(tools)) or _sessionless_runs.setdefault(id(tools), (tools, mint_id()))
    return known[1]
