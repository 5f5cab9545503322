"""Finds out who is calling a tool. smolagents passes only arguments, so this reads its frames on the stack."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any, NamedTuple

from smolagents import CodeAgent, MultiStepAgent, ToolCallingAgent  # type: ignore[import-untyped]
from smolagents.local_python_executor import evaluate_python_code  # type: ignore[import-untyped]
from toolhaft import ToolContext
from toolhaft.errors import IntegrationError
from toolhaft.tools import context_of_thread

SUPPORTED = "smolagents>=1.26,<1.27"


class CallSite(NamedTuple):
    """A `ToolCallingAgent`, the variables of a `CodeAgent`'s interpreter, or neither."""

    agent: Any = None
    call_id: str | None = None
    variables: dict[str, Any] | None = None


def _inner(function: Any, name: str, *reads: str) -> CodeType:
    for code in inspect.unwrap(function).__code__.co_consts:
        if isinstance(code, CodeType) and code.co_name == name and {*reads} <= {*code.co_varnames, *code.co_freevars}:
            return code
    raise IntegrationError(f"toolhaft-smolagents supports {SUPPORTED}: this release has no {name}")


_TOOL_CALL = _inner(ToolCallingAgent.process_tool_calls, "process_single_tool_call", "self", "tool_call")
_CODE = _inner(evaluate_python_code, "_execute_code", "state")
_EVALUATE = evaluate_python_code.__code__
_RUN = inspect.unwrap(MultiStepAgent.run).__code__
_SYSTEM_PROMPT = MultiStepAgent.system_prompt.fget.__code__


def caller() -> CallSite:
    """The innermost caller."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_code is _TOOL_CALL:
            names = frame.f_locals
            return CallSite(names["self"], names["tool_call"].id)
        if frame.f_code is _CODE:
            return CallSite(variables=frame.f_locals["state"])
    return CallSite()


def starting_agent() -> Any:
    """The agent that is writing its system prompt to start a run, if there is one."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_code is _SYSTEM_PROMPT and frame.f_back and frame.f_back.f_code is _RUN:
            return frame.f_locals["self"]
    return None


def code_owner(variables: dict[str, Any]) -> Any:
    """The `CodeAgent` whose code is running with these variables."""
    above = (frame.f_locals.get("self") for frame in _outward(_evaluation(variables)[1]))
    return next((agent for agent in above if isinstance(agent, CodeAgent)), None)


def lost_context() -> ToolContext:
    """What `use_context` has set where the agent was called, if this is a thread that was started to run code.

    Raises:
        Blocked: It cannot be told.
    """
    ident, frame, moved = None, inspect.currentframe(), False
    while codes := [each for each in _outward(frame) if each.f_code is _CODE and not _in_place(each)]:
        (ident, frame), moved = _evaluation(codes[-1].f_locals["state"]), True
    return context_of_thread(ident) if moved else ToolContext()


def _in_place(code: FrameType) -> bool:
    return code.f_back is not None and code.f_back.f_code is _EVALUATE


def _evaluation(variables: dict[str, Any]) -> tuple[int | None, FrameType | None]:
    """The thread and frame that wait for the code with these variables."""
    for ident, top in sys._current_frames().items():
        for frame in _outward(top):
            if frame.f_code is _EVALUATE and frame.f_locals["state"] is variables:
                return ident, frame
    return None, None


def _outward(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back
