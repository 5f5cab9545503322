"""Finds `use_context` from the bare threads in which CAMEL runs a step, a streamed call or a `Workforce`."""

from __future__ import annotations

import inspect
import sys
from traceback import walk_stack
from types import CodeType, FrameType

from camel.agents import ChatAgent
from camel.utils.agent_context import set_current_agent_id
from toolhaft import ToolContext
from toolhaft.execution import require_members
from toolhaft.tools import context_of_thread

SUPPORTED = "camel-ai>=0.2.90,<0.3"


def _code(name: str) -> CodeType:
    require_members(ChatAgent, name, supported=SUPPORTED)
    code: CodeType = inspect.unwrap(getattr(ChatAgent, name)).__code__
    return code


_STEP = _code("_step_impl")
_STREAMED_CALL = _code("_execute_tool_from_stream_data")
_WAITS_FOR_STEP = _code("step")
_WAITS_FOR_CALLS = _code("_execute_tools_sync_with_status_accumulator")


def lost_context() -> ToolContext | None:
    """The context that CAMEL left behind, if it started this thread.

    Raises:
        Blocked: It cannot be told, so the call could run as the wrong tenant.
    """
    frame = inspect.currentframe()
    while frame and frame.f_code is not _STEP and frame.f_code is not _STREAMED_CALL:
        frame = frame.f_back
    if frame is None:
        return None
    agent = frame.f_locals["self"]
    streamed = frame.f_code is _STREAMED_CALL
    if not streamed and agent.step_timeout is None:
        return None
    set_current_agent_id(agent.agent_id)  # a streamed call has none, and so would have no run for `max_calls`
    return _context_of_caller(_WAITS_FOR_CALLS if streamed else _WAITS_FOR_STEP, agent)


def workforce_context() -> ToolContext | None:
    """Like `lost_context`, for the thread that `Workforce.process_task` starts when its caller has an event loop."""
    if module := sys.modules.get("camel.societies.workforce.workforce"):
        waits_in = inspect.unwrap(module.Workforce.process_task).__code__
        inner = [each for each in waits_in.co_consts if isinstance(each, CodeType)]
        for frame, _ in walk_stack(None):
            if frame.f_code in inner:
                return _context_of_caller(waits_in, frame.f_locals["self"])
    return None


def _context_of_caller(waits_in: CodeType, agent: object) -> ToolContext:
    waiting = [ident for ident, top in sys._current_frames().items() if _holds(top, waits_in, agent)]
    return context_of_thread(waiting[0] if len(waiting) == 1 else None)


def _holds(frame: FrameType | None, code: CodeType, agent: object) -> bool:
    while frame and not (frame.f_code is code and frame.f_locals.get("self") is agent):
        frame = frame.f_back
    return frame is not None
