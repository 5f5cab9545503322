"""A call's run and place, which smolagents does not give."""

from __future__ import annotations

import threading
from dataclasses import dataclass, field
from itertools import count
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

from pydantic_core import to_jsonable_python

from smolagents import TaskStep  # type: ignore[import-untyped]
from toolhaft import ToolContext, current_context
from toolhaft.errors import Blocked
from toolhaft.execution import PerProcess, mint_id
from toolhaft.integrations.smolagents import stack
from toolhaft.tools import Place


@dataclass
class Attempt:
    """One call, which the model may make again in a later step."""

    call_id: str | None
    place: Place
    step: int
    what: Any = None
    failure: str | None = None

    def went_unread(self, steps: list[Any]) -> bool:
        """A step that ends in an error loses its results, and the model is told to try again."""
        error = self.step < len(steps) and getattr(steps[self.step], "error", None)
        return bool(error) and not (self.failure and self.failure in str(error))


@dataclass
class RunRecord:
    host: ToolContext | None = None
    """What `use_context` had set at the start. It does not reach the thread in which code runs."""
    refusal: str | None = None
    """Why no call may run, if that could not be told."""
    task: Any = None
    attempts: list[Attempt] = field(default_factory=list)


_runs: WeakKeyDictionary[Any, RunRecord] = WeakKeyDictionary()
_by_variables: WeakValueDictionary[int, Any] = WeakValueDictionary()
_numbers = count()
_lock = PerProcess(threading.Lock)


def notice_start() -> None:
    """If an agent is starting a run, keep the host's context for it."""
    if (agent := stack.starting_agent()) is None:
        return
    manager = agent_of(stack.caller())
    outer = _runs.get(manager) if manager else None
    # A manager whose start went unnoticed may still hold an earlier run, of another tenant.
    current = outer and (outer.task is None or outer.task is _task_of(manager))
    _runs[agent] = _begin(outer if current else None)
    if (variables := _variables(agent)) is not None:
        _by_variables[id(variables)] = agent


def _begin(outer: RunRecord | None) -> RunRecord:
    if outer and outer.refusal:
        return RunRecord(refusal=outer.refusal)
    try:
        return RunRecord(current_context().over(outer.host if outer and outer.host else stack.lost_context()))
    except Blocked as refusal:
        return RunRecord(refusal=str(refusal))


def agent_of(caller: stack.CallSite) -> Any:
    if caller.variables is None:
        return caller.agent
    agent = _by_variables.get(id(caller.variables))
    if _variables(agent) is not caller.variables:  # its prompt lists no tool of ours
        agent = stack.code_owner(caller.variables)
    return agent if _variables(agent) is caller.variables else None


def place_call(
    caller: stack.CallSite, remember: tuple[str, Any] | None, *, bound: bool
) -> tuple[ToolContext, Attempt | None]:
    """The context of a call. `remember` is its tool and arguments, if an approval may be involved.

    `bound` says that the executor names the tenant or user, so that the host's context is not needed.

    The repeat of a call whose result went unread gets the first call's identity. So the gate gives it the
    recorded outcome, where a new question could have run the tool twice.

    Raises:
        Blocked: The host's context cannot be told.
    """
    agent = agent_of(caller)
    steps = agent.memory.steps if agent else []
    if (task := _task_of(agent) if agent else None) is None:
        return (ToolContext() if caller.variables is None or bound else stack.lost_context()), None
    attempt = Attempt(caller.call_id, (len(steps), next(_numbers)), len(steps))
    with _lock.get():
        run = _runs.get(agent)
        if run is None or not (run.task is None or run.task is task):
            run = _runs[agent] = _begin(None)
        run.task = task
        if run.refusal and not bound:
            raise Blocked(run.refusal)
        if remember:
            attempt.what = to_jsonable_python(remember, bytes_mode="base64", fallback=repr)
            attempt.call_id = attempt.call_id or mint_id()
            unread = (each for each in run.attempts if each.what == attempt.what and each.went_unread(steps))
            if first := next(unread, None):
                attempt, first.step = first, len(steps)
            else:
                run.attempts.append(attempt)
        run_id, thread_id = _label(task), _label(steps[0])
    ctx = ToolContext(
        run_id=run_id, thread_id=thread_id, call_id=attempt.call_id, place=attempt.place, state=agent.state
    )
    return (run.host.over(ctx) if run.host else ctx), attempt


def _task_of(agent: Any) -> Any:
    return next((step for step in reversed(agent.memory.steps) if isinstance(step, TaskStep)), None)


def _variables(agent: Any) -> Any:
    return getattr(getattr(agent, "python_executor", None), "state", None)


def _label(step: Any) -> str:
    """An id that lasts as long as the step does."""
    kept = vars(step)
    return str(kept.get("toolhaft_id") or kept.setdefault("toolhaft_id", mint_id()))
