"""Finds out who is calling a tool. smolagents passes only arguments, so this reads its frames on the stack."""

from __future__ import annotations

import inspect
from types import CodeType
from typing import Any, NamedTuple

from smolagents import MultiStepAgent, ToolCallingAgent  # type: ignore[import-untyped]
from smolagents.local_python_executor import evaluate_python_code  # type: ignore[import-untyped]
from toolhaft.errors import IntegrationError


class Caller(NamedTuple):
    """A `ToolCallingAgent`, the variables of a `CodeAgent`'s interpreter, or neither."""

    agent: Any = None
    call_id: str | None = None
    variables: dict[str, Any] | None = None


def _inner(function: Any, name: str, *reads: str) -> CodeType:
    for code in inspect.unwrap(function).__code__.co_consts:
        if isinstance(code, CodeType) and code.co_name == name and {*reads} <= {*code.co_varnames, *code.co_freevars}:
            return code
    raise IntegrationError(f"toolhaft-smolagents supports smolagents>=1.26,<1.27: this release has no {name}")


_TOOL_CALL = _inner(ToolCallingAgent.process_tool_calls, "process_single_tool_call", "self", "tool_call")
_CODE = _inner(evaluate_python_code, "_execute_code", "state")
_RUN = inspect.unwrap(MultiStepAgent.run).__code__
_SYSTEM_PROMPT = MultiStepAgent.system_prompt.fget.__code__


def caller() -> Caller:
    """The innermost caller."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_code is _TOOL_CALL:
            names = frame.f_locals
            return Caller(names["self"], names["tool_call"].id)
        if frame.f_code is _CODE:
            return Caller(variables=frame.f_locals["state"])
    return Caller()


def starting_agent() -> Any:
    """The agent that is writing its system prompt to start a run, if there is one."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_code is _SYSTEM_PROMPT and frame.f_back and frame.f_back.f_code is _RUN:
            return frame.f_locals["self"]
    return None
