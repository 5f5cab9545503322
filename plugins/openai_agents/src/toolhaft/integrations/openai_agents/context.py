"""A call's identity in the SDK."""

from __future__ import annotations

from typing import Any, NamedTuple

from agents import RunContextWrapper, get_current_trace

from toolhaft import ToolContext
from toolhaft.execution import mint_id
from toolhaft.integrations.openai_agents.internals import notes_of

TARGET = "openai_agents"
_UNTRACED = "no-op"


class UpcomingCall(NamedTuple):
    """All that the SDK tells of a call before it runs."""

    run: RunContextWrapper[Any]
    call_id: str

    @property
    def request_id(self) -> str | None:
        """The request on which the call paused."""
        return notes_of(self.run).get(f"request:{self.call_id}")

    def pause_on(self, request_id: str) -> None:
        notes_of(self.run)[f"request:{self.call_id}"] = request_id


def context_of(native: Any) -> ToolContext:
    """The context for the SDK's `ToolContext` or `RunContextWrapper`, or for an `UpcomingCall`."""
    upcoming = isinstance(native, UpcomingCall)
    run, call_id = native if upcoming else (native, getattr(native, "tool_call_id", None))
    notes, turn = notes_of(run), str(run.usage.requests)
    # A nested agent adds to the count of requests, so a call keeps the turn in which it was reviewed.
    turn = (notes.setdefault if upcoming else notes.get)(f"turn:{call_id}", turn)
    settings = getattr(run, "run_config", None) or get_current_trace()
    return ToolContext(
        run_id=notes.get("run") or name_run(run),
        call_id=call_id,
        thread_id=getattr(settings, "group_id", None),
        place=(turn, 0),  # the SDK lets no two calls of a run share an id, so they need no index
        state=run.context,
        extras={TARGET: run},
    )


def name_run(run: RunContextWrapper[Any]) -> str:
    """The run's id. It only starts with the trace's, as a trace can hold many runs."""
    trace = get_current_trace()
    prefix = f"{trace.trace_id}:" if trace and trace.trace_id != _UNTRACED else ""
    return notes_of(run).setdefault("run", prefix + mint_id())
