"""The calls that an Agent is about to run, and their identity."""

from __future__ import annotations

import asyncio
import inspect
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from haystack.components.agents import State
from haystack.dataclasses import StreamingChunk, ToolCall
from toolhaft.execution import checked_arguments, mint_id
from toolhaft.tools import Place, Progress, ToolContext, ToolResult

TARGET = "haystack"
_RUN = "_toolhaft_run"


@dataclass(slots=True)
class PendingCall:
    """One call in the model's last message."""

    call: ToolCall
    place: Place
    stop_reason: str | None
    is_last: bool
    dispatched: bool = False
    result: ToolResult | None = None
    output: Any = None
    """Of a governed tool: what the Agent is to put in its state and in the message."""

    @property
    def arguments(self) -> Any:
        """What the model sent, or arguments that are refused if the reply was cut off here or withdrawn."""
        arguments: Any = self.call.arguments
        # Haystack has already decoded them, and they need not be an object.
        arguments = json.dumps(arguments) if isinstance(arguments, str) else arguments
        return checked_arguments(arguments, self.stop_reason, last=self.is_last)


@dataclass(slots=True)
class RunRecord:
    """What Haystack's `State` lacks: an id, and the calls of the current step."""

    id: str
    began_at: int
    step: int = -1
    calls: list[PendingCall] = field(default_factory=list)


def run_of(state: State) -> RunRecord:
    """An Agent makes one `State` for each run. The record is an attribute of it, so that the two are freed together."""
    run: RunRecord | None = getattr(state, _RUN, None)
    if run is None:
        run = vars(state)[_RUN] = RunRecord(mint_id(), len(state.data.get("messages") or ()))
    return run


def pending_calls(state: State) -> list[PendingCall]:
    """The calls in the last message. Each gets an id if it has none, as its result cannot be sent without one."""
    run, messages, step = run_of(state), state.data.get("messages"), state.data.get("step_count", 0)
    calls = messages[-1].tool_calls if messages else []
    unchanged = step == run.step and len(calls) == len(run.calls)
    if not (unchanged and all(each.call is call for each, call in zip(run.calls, calls, strict=True))):
        run.step = step
        stop_reason = _stop_reason(messages[-1].meta) if messages else None
        run.calls = [
            PendingCall(call, (f"{run.began_at}+{step}", index), stop_reason, call is calls[-1])
            for index, call in enumerate(calls)
        ]
        for call in calls:
            if not call.id:
                vars(call)["id"] = f"call_{mint_id()}"
    return run.calls


def _stop_reason(meta: dict[str, Any]) -> str | None:
    reason = meta.get("finish_reason") or meta.get("stop_reason")
    # The Responses generator reports `tool_calls` for any reply that has one, unless it knows a better reason.
    return meta.get("status") if reason == "tool_calls" else reason


@dataclass(slots=True)
class AgentCall:
    """A pending call, with the state and the streaming callback of its run."""

    state: State
    pending: PendingCall | None = None
    callback: Any = None
    loop: asyncio.AbstractEventLoop | None = None
    injected: Mapping[str, Any] = field(default_factory=dict)

    def context(self) -> ToolContext:
        return ToolContext(
            run_id=run_of(self.state).id,
            call_id=self.pending.call.id if self.pending else None,
            place=self.pending.place if self.pending else None,
            configurable=self.state.data.get("hook_context") or {},
            state=self.state,
            extras={TARGET: self.state},
            on_progress=self._report if self.callback else None,
        )

    def _report(self, progress: Progress) -> None:
        meta = {"tool_progress": progress._asdict(), "tool_call": self.pending and self.pending.call}
        sending = self.callback(StreamingChunk(content="", meta=meta))
        if inspect.iscoroutine(sending) and self.loop:
            asyncio.run_coroutine_threadsafe(sending, self.loop)
