"""The workflow step in which an agent calls a tool. All that touches the runtime's internals is here."""

from __future__ import annotations

import asyncio
import weakref
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from llama_index.core.agent.workflow import ToolCall
from llama_index_instrumentation.dispatcher import active_instrument_tags
from workflows import Context
from workflows.events import Event, HumanResponseEvent

from toolhaft import ApprovalRequest, ToolContext, ToolResult
from toolhaft.errors import IntegrationError
from toolhaft.execution import register_pause_signal
from toolhaft.integrations.llamaindex.events import ApprovalRequiredEvent
from toolhaft.integrations.llamaindex.pauses import SUPPORTED, WAITER_PREFIX, can_pause, note_open_call

try:
    from workflows.runtime.types.results import AddWaiter, DeleteWaiter, StepWorkerStateContextVar, WaitingForEvent
except ImportError as error:
    raise IntegrationError(f"{error}; install {SUPPORTED}") from error

register_pause_signal(WaitingForEvent)

TARGET = "llamaindex"
# On the call's event, which a snapshot keeps.
_PAUSED_RUN = "toolhaft_run_id"
_FAILED = "toolhaft_failed"
# LlamaIndex gives a restored run a new id. This leads back to the one that it began with.
_began_as: dict[str | None, str] = {}
_RESTORES_KEPT = 10_000


class NeverSent(Event):
    """What a surplus delivery of a call waits for, since a step cannot end without a result."""


@dataclass
class _Pause:
    """What the deliveries of one paused call share. Each wake is a delivery, and so is a restore."""

    native_run_id: str | None
    question: ApprovalRequiredEvent | None = None
    finished: bool = False
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


_pauses: dict[int, _Pause] = {}


def native_run_id() -> str | None:
    return active_instrument_tags.get().get("llamaindex.run_id")


def questions_of(run_id: str) -> list[ApprovalRequiredEvent]:
    """The approvals that a run in this process is waiting for."""
    return [each.question for each in list(_pauses.values()) if each.question and each.native_run_id == run_id]


def call_failed() -> bool:
    """Whether this step has made its call, and that failed."""
    worker = StepWorkerStateContextVar.get(None)
    return worker is not None and _FAILED in _entries(worker.event)


def scratchpad_at_hand(store: Any) -> Any:
    """The run's messages, if the default store holds them. Its `get` costs as much as the rest of a call."""
    try:
        return _entries(store._memory_storage.load_sync().data).get("scratchpad")
    except (AttributeError, TypeError):
        return None


def _entries(model: Any) -> Any:
    """The free entries of an event or a state, without the slow attribute lookup of its own `get`."""
    return model.__pydantic_private__.get("_data", model)


class Step:
    """One delivery of a model's call to a tool."""

    def __init__(self, worker: Any) -> None:
        self._worker = worker
        self.event: ToolCall = worker.event
        self.ctx: Context = Context.get_step_context()
        self._work_item: str = worker.state.work_item_id
        self._run_id = native_run_id()
        self._turn = 0

    @classmethod
    def calling(cls, tool_name: str) -> Step | None:
        """The current step, if an agent is calling this tool in it."""
        worker = StepWorkerStateContextVar.get(None)
        if worker and isinstance(worker.event, ToolCall) and worker.event.tool_name == tool_name:
            return cls(worker)
        return None

    def context(self) -> ToolContext:
        return ToolContext(
            run_id=self._run_id,
            call_id=self.event.tool_id,
            place=(self._turn, int(self._work_item.rpartition("_")[2])),
            extras={TARGET: self.ctx},
        )

    async def run(self, arguments: Any, call: Callable[[Any, Step], Awaitable[ToolResult]]) -> ToolResult:
        """Make the call, or suspend the step until its request is decided."""
        store = self.ctx.store
        if scratchpad := scratchpad_at_hand(store) or await store.get("scratchpad", None):
            self._turn = len(scratchpad)
        else:
            self._turn = await store.get("num_iterations", 0)
        if (began_as := _entries(self.event).get(_PAUSED_RUN)) is None:
            self._run_id = _began_as.get(self._run_id, self._run_id)
            return await self._attempt(arguments, call)
        if began_as != self._run_id:
            _began_as[self._run_id] = began_as
            if len(_began_as) > _RESTORES_KEPT:
                _began_as.pop(next(iter(_began_as)), None)
            self._run_id = began_as
        pause = self._pause()
        async with pause.lock:
            if pause.finished:
                raise WaitingForEvent(
                    AddWaiter(
                        waiter_id=f"{WAITER_PREFIX}surplus",
                        event_type=NeverSent,
                        requirements={},
                        timeout=None,
                        waiter_event=None,
                    )
                )
            result = await self._attempt(arguments, call)
            pause.finished, pause.question = True, None
        self._worker.returns.return_values.append(DeleteWaiter(waiter_id=self._waiter_id))
        return result

    async def _attempt(self, arguments: Any, call: Callable[[Any, Step], Awaitable[ToolResult]]) -> ToolResult:
        try:
            result = await call(arguments, self)
        except WaitingForEvent:  # the tool's own wait
            self._pause()
            raise
        if result.pause and result.request and can_pause():
            await note_open_call(self.ctx, self.event.tool_id, result.request.id)
            raise self._waiting_for(result.request)
        if not result.ok:
            self.event[_FAILED] = True
        return result

    @property
    def _waiter_id(self) -> str:
        return f"{WAITER_PREFIX}{self._work_item}"

    def _pause(self) -> _Pause:
        key = id(self.event)
        if key not in _pauses:
            self.event[_PAUSED_RUN] = self._run_id
            _pauses[key] = _Pause(native_run_id())
            weakref.finalize(self.event, _pauses.pop, key)
        return _pauses[key]

    def _waiting_for(self, request: ApprovalRequest) -> Exception:
        # Not `wait_for_event`, which returns once anything has answered: only the store's decision may end the wait.
        question = ApprovalRequiredEvent(
            request_id=request.id, tool=request.tool, arguments=dict(request.arguments), summary=request.summary
        )
        pause = self._pause()
        announced = pause.question and pause.question.request_id == request.id
        # LlamaIndex announces only a new waiter, and a restored one is not new.
        if not announced and any(each.waiter_id == self._waiter_id for each in self._worker.state.collected_waiters):
            self.ctx.write_event_to_stream(question)
        pause.question = question
        return WaitingForEvent(
            AddWaiter(
                waiter_id=self._waiter_id,
                event_type=HumanResponseEvent,
                requirements={"request_id": request.id},
                timeout=None,
                waiter_event=question,
            )
        )
