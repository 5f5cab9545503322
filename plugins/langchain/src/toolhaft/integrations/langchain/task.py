"""The LangGraph task that a call runs in. LangGraph's private config keys are read here, and nowhere else."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from typing import Any, NoReturn
from weakref import WeakKeyDictionary

from toolhaft.approval import ApprovalPort, ApprovalRequest, PortSettings
from toolhaft.errors import IntegrationError
from toolhaft.execution import Executor, Journal, in_thread, register_pause_signal
from toolhaft.integrations.langchain import interrupts
from toolhaft.store import Store

_journals: WeakKeyDictionary[object, Journal] = WeakKeyDictionary()


@cache
def _let_interrupts_pass() -> None:
    from langgraph.errors import GraphBubbleUp

    register_pause_signal(GraphBubbleUp)


class GraphTask:
    """One start of one node. A resume starts the same task again, from the top."""

    def __init__(self, config: Mapping[str, Any]) -> None:
        _let_interrupts_pass()
        values = config["configurable"]
        try:
            self._scratchpad = values["__pregel_scratchpad"]
            self._resumes: list[Any] = self._scratchpad.resume
            self._reader = values["__pregel_read"]
            self._read_state = values.get("__pregel_read_state")
            self.runtime = values["__pregel_runtime"]
            self.key: str = values["checkpoint_ns"]
            """The same after a resume, and different for any other task."""
            self.step_id: str = next(iter(values["checkpoint_map"].values()))
            """Names the outermost graph's current step."""
        except (KeyError, AttributeError) as error:
            raise IntegrationError(f"this LangGraph has no {error}; langgraph>=1.3,<1.4 is supported") from None
        checkpointer = values.get("__pregel_checkpointer")
        self._can_resume = bool(checkpointer)
        self.serializer = getattr(checkpointer, "serde", None)
        """How the graph's checkpointer writes values, if it has one."""
        # The flag is set for the first step of a resumed run. A subgraph may be resumed without it.
        self._first_start = not values.get("__pregel_resuming") and "|" not in self.key
        self.may_be_resumed = self._can_resume and not self._first_start
        path = config.get("metadata", {}).get("langgraph_path", ())
        self.send_index: int | None = path[1] if len(path) > 1 and isinstance(path[1], int) else None
        """Which `Send` of its step started the task, if one did."""

    @classmethod
    def of(cls, config: Mapping[str, Any]) -> GraphTask | None:
        """The task that `config` belongs to; None outside a graph."""
        return cls(config) if "__pregel_task_id" in config.get("configurable", ()) else None

    def state(self) -> Any:
        """The graph's state, in a task that a `Send` started. LangGraph gives other tasks no way to read it whole."""
        return self._read_state() if self._read_state else None

    def read(self, key: str) -> Any:
        """One key of the graph's state, or None."""
        with suppress(KeyError):
            return self._reader(key)
        return None

    @property
    def journal(self) -> Journal | None:
        """Shared by all the calls of this start. A graph with no checkpointer never resumes, and needs none."""
        if not self._can_resume:
            return None
        # LangGraph makes the reader anew for each start, so the journal lives exactly that long.
        return _journals.setdefault(self._reader, Journal(self.key, fresh=self._first_start))

    def resume_values(self) -> list[Any]:
        """What `Command(resume=...)` has sent to this task."""
        unaddressed = self._scratchpad.get_null_resume(False)
        return [*self._resumes] if unaddressed is None else [*self._resumes, unaddressed]

    @staticmethod
    def pause(request: ApprovalRequest) -> NoReturn:
        """Stop the running graph, with an interrupt that asks about `request`."""
        interrupts.pause(request)

    def record_answers(self, store: Store, key: bytes | None = None) -> None:
        """Write the signed decisions that the task was resumed with to `store`. `key` is by default the store's."""
        interrupts.record_answers(self, store, key)

    async def take_answers(self, executor: Executor, port: ApprovalPort | None = None) -> None:
        """`record_answers`, with the store and key of the executor's port, or of `port` if it has none."""
        if self.resume_values():
            asked = executor.approval or port
            store = PortSettings.of(asked).store or executor.store_for(asked)
            await in_thread(self.record_answers, store, getattr(asked, "resume_key", None))

    def discard(self, ours: Callable[[Any], bool]) -> None:
        """Take values out of those that `interrupt()` hands back by position, so that no other question gets them."""
        addressed = list(filter(ours, self._resumes))
        for value in addressed:
            with suppress(ValueError):  # a parallel call was first
                self._resumes.remove(value)
        # Beside a value that was sent by interrupt id, one with no id is left over from an earlier resume.
        if addressed or ours(self._scratchpad.get_null_resume(False)):
            self._scratchpad.get_null_resume(True)
