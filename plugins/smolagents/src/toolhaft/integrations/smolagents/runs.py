"""A call's run and place, which smolagents does not give."""

from __future__ import annotations

import threading
from dataclasses import dataclass, field
from itertools import count
from typing import Any
from uuid import uuid4
from weakref import WeakKeyDictionary, WeakValueDictionary

from pydantic_core import to_jsonable_python

from smolagents import TaskStep  # type: ignore[import-untyped]
from toolhaft import ToolContext, current_context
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
class Run:
    host: ToolContext | None = None
    """What `use_context` had set at the start. It does not reach the thread in which code runs."""
    task: Any = None
    attempts: list[Attempt] = field(default_factory=list)


_runs: WeakKeyDictionary[Any, Run] = WeakKeyDictionary()
_by_variables: WeakValueDictionary[int, Any] = WeakValueDictionary()
_numbers = count()
_lock = threading.Lock()


def notice_start() -> None:
    """If an agent is starting a run, keep the host's context for it."""
    if (agent := stack.starting_agent()) is None:
        return
    manager = agent_of(stack.caller())
    outer = _runs.get(manager) if manager else None
    _runs[agent] = Run(current_context().over(outer.host) if outer and outer.host else current_context())
    if (variables := _variables(agent)) is not None:
        _by_variables[id(variables)] = agent


def agent_of(caller: stack.Caller) -> Any:
    if caller.variables is None:
        return caller.agent
    agent = _by_variables.get(id(caller.variables))
    return agent if _variables(agent) is caller.variables else None


def place_call(caller: stack.Caller, remember: tuple[str, Any] | None) -> tuple[ToolContext, Attempt | None]:
    """The context of a call. `remember` is its tool and arguments, if an approval may be involved.

    The repeat of a call whose result went unread gets the first call's identity. So the gate gives it the
    recorded outcome, where a new question could have run the tool twice.
    """
    agent = agent_of(caller)
    steps = agent.memory.steps if agent else []
    task = next((step for step in reversed(steps) if isinstance(step, TaskStep)), None)
    if task is None:
        return ToolContext(), None
    attempt = Attempt(caller.call_id, (len(steps), next(_numbers)), len(steps))
    with _lock:
        run = _runs.get(agent)
        if run is None or not (run.task is None or run.task is task):
            run = _runs[agent] = Run()
        run.task = task
        if remember:
            attempt.what = to_jsonable_python(remember, bytes_mode="base64", fallback=repr)
            attempt.call_id = attempt.call_id or uuid4().hex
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


def _variables(agent: Any) -> Any:
    return getattr(getattr(agent, "python_executor", None), "state", None)


def _label(step: Any) -> str:
    """An id that lasts as long as the step does."""
    kept = vars(step)
    return str(kept.get("toolhaft_id") or kept.setdefault("toolhaft_id", uuid4().hex))
