"""All that this plugin reads of Agno's private side."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from traceback import walk_stack
from types import FrameType
from typing import Any

from agno.run import RunContext
from agno.run.requirement import RunRequirement
from agno.tools.function import Function, FunctionCall
from toolhaft.errors import IntegrationError

SUPPORTED = "agno>=3.1.10,<3.2"
_RUNS_A_TOOL = (FunctionCall.execute.__code__, FunctionCall.aexecute.__code__)


def check_agno() -> None:
    if "_run_context" not in Function.__private_attributes__ or "call_id" not in FunctionCall.model_fields:
        raise IntegrationError(
            f"this Agno lacks Function._run_context or FunctionCall.call_id; toolhaft-agno supports {SUPPORTED}"
        )


def run_context_of(function: Function) -> RunContext | None:
    return (function.__pydantic_private__ or {}).get("_run_context")


def functions_beside(function: Function) -> Iterator[Function]:
    """The functions of the agent or team that is running `function`."""
    private = function.__pydantic_private__ or {}
    tools = getattr(private.get("_agent") or private.get("_team"), "tools", None)
    if not isinstance(tools, list):  # a factory, whose tools are on the run
        tools = getattr(run_context_of(function), "tools", None) or []
    for tool in tools:
        yield from [tool] if isinstance(tool, Function) else getattr(tool, "functions", {}).values()


def prepares_async_run(caller: FrameType) -> bool:
    """Whether the code that is preparing a run's tools serves `arun`. Agno tells a `Function` nothing of it."""
    return caller.f_locals.get("async_mode") is True


def continued_messages(caller: FrameType) -> Callable[[], Any] | None:
    """A reader of the messages of the `acontinue_run` that is preparing its tools, if one is.

    That entry point alone leaves `RunContext.messages` empty, and without them a call has no place.
    """
    dispatcher = caller.f_back and caller.f_back.f_back
    if dispatcher and dispatcher.f_code.co_name.startswith("_acontinue_run"):
        return lambda: getattr(dispatcher.f_locals.get("run_messages"), "messages", None)
    return None


def runs_inside_a_tool(function: Function) -> bool:
    """Whether another agent's tool started this run. A team passes on its members' pauses, so those do not count."""
    in_team = (function.__pydantic_private__ or {}).get("_team") is not None
    return not in_team and any(frame.f_code in _RUNS_A_TOOL for frame, _ in walk_stack(None))


def member_output(requirement: RunRequirement) -> Any:
    """The paused run of the team member that raised `requirement`, until the team's output is serialised."""
    return getattr(requirement, "_member_run_response", None)
