"""Approval by LangGraph's own interrupt."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from functools import wraps
from typing import Any, TypeVar, cast

from langchain_core.runnables import ensure_config

from toolhaft.approval import ApprovalDecision, ApprovalPort, ApprovalRequest, StoreApproval, request_id_in
from toolhaft.errors import ApprovalAlreadyDecided, ApprovalPending, ToolUsageError
from toolhaft.execution import in_thread
from toolhaft.integrations.langchain import GraphTask, Scope, signed_answer
from toolhaft.store import Store
from toolhaft.tools import is_async, use_context

Node = TypeVar("Node", bound=Callable[..., Any])

TARGET = "langgraph"
"""The plugin's name, as `export_tools` takes it."""
_MIN_KEY_BYTES = 16
_answered: ContextVar[set[tuple[str, int, int]]] = ContextVar("toolhaft_langgraph_answered")


def require_key(name: str, key: object) -> None:
    if key is not None and not (isinstance(key, bytes) and len(key) >= _MIN_KEY_BYTES):
        raise ToolUsageError(f"{name} must be bytes, at least {_MIN_KEY_BYTES} of them")


class InterruptingPort:
    """Asks another port, and interrupts the graph while that one has no decision."""

    def __init__(self, port: ApprovalPort) -> None:
        self.port = port
        for setting in ("store", "expires_in", "allow_self_approval"):
            if hasattr(port, setting):
                setattr(self, setting, getattr(port, setting))

    async def request(self, request: ApprovalRequest) -> ApprovalDecision:
        try:
            return await self.port.request(request)
        except ApprovalPending as pending:
            if pending.pause and GraphTask.of(ensure_config()):
                GraphTask.pause(request)
            raise


class LangGraphApproval(InterruptingPort):
    """A port that pauses the graph with `interrupt()`. A signed resume value decides, and so can the store.

    Args:
        key: Signs resume values. None is the store's own key, which all the hosts that share the store have.
        store: See `open_store`.
        expires_in: Seconds that a request stays open, unless its rule says otherwise.
        allow_self_approval: Let the user who made a call approve it.
    """

    store: Store

    def __init__(
        self,
        key: bytes | None = None,
        *,
        store: Store | str | os.PathLike[str] | None = None,
        expires_in: float | None = None,
        allow_self_approval: bool = False,
    ) -> None:
        require_key("key", key)
        super().__init__(StoreApproval(store, expires_in=expires_in, allow_self_approval=allow_self_approval))
        self.resume_key = key

    @property
    def key(self) -> bytes:
        return self.resume_key or self.store.key

    async def request(self, request: ApprovalRequest) -> ApprovalDecision:
        """The decision on `request`. Until there is one, it raises `GraphInterrupt`.

        Raises:
            ApprovalAlreadyDecided: Inside `one_use`, the node has had this answer already.
            ToolUsageError: No graph is running, or the resume value is from another store.
        """
        if (task := GraphTask.of(ensure_config())) is None:
            raise ToolUsageError("LangGraphApproval works only inside a LangGraph node; elsewhere use another port")
        if task.resume_values():
            await in_thread(task.record_answers, self.store, self.resume_key)
        decision = await super().request(request)
        answered = _answered.get(set())
        # A request is asked again after an edit, and for each further vote.
        if (question := (request.id, request.revision, len(request.votes))) in answered:
            raise ApprovalAlreadyDecided(f"the answer to request {request.id} was already used in this task")
        answered.add(question)
        return decision

    def resume_value(self, interrupt: Any, decision: ApprovalDecision) -> dict[str, Any]:
        """The signed value for `Command(resume={interrupt.id: ...})`. It answers that interrupt's request alone."""
        # LangGraph's HTTP client gives an interrupt as a dict.
        question: Any = interrupt.get("value") if isinstance(interrupt, dict) else getattr(interrupt, "value", None)
        if not request_id_in(question):
            raise ToolUsageError("resume_value takes an interrupt that asks for a tool's approval")
        if not isinstance(decision, ApprovalDecision):
            raise ToolUsageError(f"resume_value takes an ApprovalDecision, not a {type(decision).__name__}")
        return signed_answer(question, decision, self.key)


def one_use(node: Node) -> Node:
    """Wrap your own node, sync or async, so that a resume repeats none of the executor's calls that it had finished.

    Tool nodes, tool tasks and compiled flows need no wrapping.
    """
    if not callable(node):
        raise ToolUsageError(f"one_use takes a node's function, not a {type(node).__name__}")

    def run(*args: Any, **kwargs: Any) -> Any:
        with _one_start():
            return node(*args, **kwargs)

    async def arun(*args: Any, **kwargs: Any) -> Any:
        with _one_start():
            return await node(*args, **kwargs)

    # LangGraph reads the signature to see whether the node takes its config, runtime or store.
    return cast(Node, wraps(node, updated=())(arun if is_async(node) else run))


@contextmanager
def _one_start() -> Iterator[None]:
    scope = Scope(TARGET, ensure_config())
    if scope.task is None:
        raise ToolUsageError("a one_use node runs only inside a graph")
    if journal := scope.task.journal:
        journal.restart()  # A retry policy starts the node again with the same journal.
    token = _answered.set(set())
    try:
        with use_context(run_id=scope.run_id, thread_id=scope.thread_id, journal=journal), journal or nullcontext():
            yield
    finally:
        _answered.reset(token)
