"""A call's identity in Agent Framework."""

from __future__ import annotations

import uuid
from collections.abc import Mapping
from hashlib import sha256
from typing import Any

from agent_framework import AgentSession, Content, FunctionInvocationContext
from toolhaft import ToolContext
from toolhaft.tools import Place

TARGET = "agent_framework"
CALL_ID, OCCURRENCE_ID = "call_id", "function_call_occurrence_id"

# Each run has a tool list of its own. It is held, so that no later list takes its address.
_sessionless_runs: dict[int, tuple[object, str]] = {}
_RUNS_KEPT = 1024


def context_of(native: FunctionInvocationContext) -> ToolContext:
    paused = native.function.approval_mode == "always_require"
    ids = native.metadata
    ctx = in_session(native.session, ids.get(CALL_ID), place_of(ids.get(OCCURRENCE_ID), paused), native.kwargs)
    ctx.extras = {TARGET: native}
    if native.session is None and native.tools is not None:
        ctx.run_id = _minted_run_id(native.tools)
    return ctx


def in_session(
    session: AgentSession | None, call_id: str | None, place: Place | None, configurable: Mapping[str, Any]
) -> ToolContext:
    session_id, state = (session.session_id, session.state) if session else (None, None)
    return ToolContext(
        run_id=session_id, thread_id=session_id, call_id=call_id, place=place, state=state, configurable=configurable
    )


def place_of(occurrence_id: str | None, paused: bool) -> Place | None:
    """Agent Framework names each call, but not its message.

    Calls that it pauses count as one turn, so that two equal ones are two requests. Any other is a turn of its own,
    so that it can join the request of an equal call that is parked.
    """
    if occurrence_id is None:
        return None
    return ("paused", int.from_bytes(sha256(occurrence_id.encode()).digest()[:6])) if paused else (occurrence_id, 0)


def arguments_of(call: Content | None, parsed: Mapping[str, Any] | None) -> Any:
    """Agent Framework turns what is no JSON object into `{"raw": ...}`, which a tool must not take for an argument."""
    if call and parsed and len(parsed) == 1 and "raw" in parsed and parsed == call.parse_arguments():
        return call.arguments
    return parsed or {}


def _minted_run_id(tools: object) -> str:
    if id(tools) not in _sessionless_runs and len(_sessionless_runs) >= _RUNS_KEPT:
        _sessionless_runs.pop(next(iter(_sessionless_runs)), None)
    known = _sessionless_runs.get(id(tools)) or _sessionless_runs.setdefault(id(tools), (tools, uuid.uuid4().hex))
    return known[1]
