"""The one door that every call, from every framework, goes through."""

from __future__ import annotations

import os
from collections.abc import Callable, Coroutine, Iterable, Mapping
from copy import copy
from typing import Any
from weakref import WeakKeyDictionary

from toolhaft.approval import ApprovalPort
from toolhaft.concurrency import ASYNC, BLOCKING, block_on, drive
from toolhaft.errors import ConfigError, UnknownTool
from toolhaft.execution import gate, pipeline
from toolhaft.execution.call import Call, Proceed
from toolhaft.execution.events import Event, Listener
from toolhaft.execution.failures import logger
from toolhaft.execution.gate import Verdict
from toolhaft.execution.limits import CallCounts, RunLimits
from toolhaft.execution.memory import MemoryStore
from toolhaft.execution.resume import resume
from toolhaft.execution.steps.dependencies import needs_loop
from toolhaft.store import Store, open_store
from toolhaft.tools import (
    BoundedCache,
    Depends,
    ToolCall,
    ToolContext,
    ToolLike,
    ToolRegistry,
    ToolResult,
    ToolSpec,
    as_spec,
    is_async,
    with_context,
)
from toolhaft.tools.ambient import ambient
from toolhaft.tools.context import NO_CONTEXT
from toolhaft.tools.policies import require_numbers


class Executor:
    """Validates, guards, limits, approves, runs and reports calls. Share one between threads and loops.

    Args:
        approval: The port that is asked about confirm tools. With none, they do not run.
        store: Records every approval there. By default the port's store is used, or else the default store, and
            then only for approvals that outlive the moment.
        guards: Run before each tool's own.
        after: Run on each result, after the tool's own.
        listeners: Sync functions that get each `Event`. Their exceptions are logged.
        limits: Calls allowed in one run.
        max_result_chars: Longer text is cut, and says so.
        max_media_bytes: The images and files of one result, together.
        dependency_overrides: A factory to use in place of another, as in tests.
    """

    def __init__(
        self,
        approval: ApprovalPort | None = None,
        *,
        store: Store | str | os.PathLike[str] | None = None,
        guards: Iterable[Callable[..., Any]] = (),
        after: Iterable[Callable[..., Any]] = (),
        listeners: Iterable[Listener] = (),
        limits: RunLimits | None = None,
        max_result_chars: int = 100_000,
        max_media_bytes: int = 20_000_000,
        dependency_overrides: Mapping[Callable[..., Any], Callable[..., Any]] | None = None,
    ) -> None:
        if approval is not None and not callable(getattr(approval, "request", None)):
            raise ConfigError("approval must be a port, such as CallbackApproval(function) or StoreApproval()")
        self.approval = approval
        self._store = None if store is None else open_store(store)
        self.guards = tuple(map(with_context, guards))
        self.after = tuple(map(with_context, after))
        self.listeners = tuple(listeners)
        if not all(callable(listener) and not is_async(listener) for listener in self.listeners):
            raise ConfigError("a listener is a sync function of the event; hand slow work to a queue")
        self.max_result_chars = max_result_chars
        self.max_media_bytes = max_media_bytes
        require_numbers(self, "max_result_chars", "max_media_bytes", optional=False)
        self.overrides = {old: Depends(new) for old, new in (dependency_overrides or {}).items()}
        self.counts = CallCounts(limits)
        self.memory = MemoryStore()
        self.bound_context: ToolContext | None = None
        self.caches: WeakKeyDictionary[ToolSpec, BoundedCache] = WeakKeyDictionary()
        used = {"guards": self.guards, "after": self.after, "listeners": self.listeners, "max_calls": limits}
        self.features = frozenset(name for name, value in used.items() if value)
        self._pipelines: dict[frozenset[str], Proceed] = {}

    async def run(
        self, spec: ToolLike, arguments: Any = None, ctx: ToolContext | None = None, *, strict: bool = False
    ) -> ToolResult:
        """Run one call. Only cancellation, a framework's pause and the host's own usage errors are raised.

        Args:
            arguments: A mapping or JSON text.
            strict: The model was shown the strict form of the schema, so null means "left out".
        """
        return await self.execute(Call(self, as_spec(spec), arguments, ctx, ASYNC, strict))

    def run_sync(
        self, spec: ToolLike, arguments: Any = None, ctx: ToolContext | None = None, *, strict: bool = False
    ) -> ToolResult:
        """`run`, for blocking code. It also works under a running event loop, which it blocks."""
        return self.execute_sync(Call(self, as_spec(spec), arguments, ctx, BLOCKING, strict))

    async def run_call(
        self, registry: ToolRegistry, call: ToolCall, ctx: ToolContext | None = None, *, strict: bool = False
    ) -> ToolResult:
        """Run the tool that the model named, or give `unknown_tool`."""
        try:
            spec = registry[call.name]
        except UnknownTool as error:
            return ToolResult.failure("unknown_tool", str(error))
        return await self.run(spec, call.args, (ctx or ToolContext()).replace(call_id=call.id), strict=strict)

    async def run_calls(
        self, registry: ToolRegistry, reply: Any, dialect: str, ctx: ToolContext | None = None
    ) -> list[dict[str, Any]]:
        """Run the calls in a model's reply, an SDK object or a dict, and give the messages to append."""
        from toolhaft.execution.replies import run_calls

        return await run_calls(self, registry, reply, dialect, ctx)

    async def resume(self, registry: Iterable[ToolLike], request_id: str, ctx: ToolContext | None = None) -> ToolResult:
        """Run a parked call if it has been approved: once, as its requester, with the guards run again.

        `ctx` supplies hidden arguments and whatever dependencies need. If it names a tenant, it must be the request's.
        """
        return await resume(self, ToolRegistry(registry), request_id, ctx)

    def resume_sync(self, registry: Iterable[ToolLike], request_id: str, ctx: ToolContext | None = None) -> ToolResult:
        return block_on(self.resume(registry, request_id, ctx))

    async def check(self, spec: ToolLike, arguments: Any = None, ctx: ToolContext | None = None) -> Verdict:
        """Whether a call would `run`, `ask` or be `blocked`. Nothing is run, asked, counted or stored."""
        return await gate.check(Call(self, as_spec(spec), arguments, ctx, ASYNC))

    def check_sync(self, spec: ToolLike, arguments: Any = None, ctx: ToolContext | None = None) -> Verdict:
        return drive(gate.check(Call(self, as_spec(spec), arguments, ctx, BLOCKING)))

    async def review(
        self,
        spec: ToolLike,
        arguments: Any,
        ctx: ToolContext | None,
        *,
        port: ApprovalPort | None = None,
        strict: bool = False,
    ) -> Verdict:
        """Ask `port`, or the executor's own, ahead of a call, and record the answer in the store.

        The call that follows, with the same ids and arguments, finds the decision there and is not asked again.
        """
        call = Call(self, as_spec(spec), arguments, ctx, ASYNC, strict)
        call.port = port or call.port
        return await gate.review(call)

    def replace(
        self,
        *,
        approval: ApprovalPort | None = None,
        store: Store | None = None,
        listeners: Iterable[Listener] | None = None,
    ) -> Executor:
        """A twin with whichever of these are given. It shares this executor's limits and caches."""
        twin = copy(self)
        twin.approval, twin._store = approval or self.approval, store or self._store
        twin.listeners = self.listeners if listeners is None else tuple(listeners)
        if twin.listeners and not self.listeners:
            twin.features, twin._pipelines = self.features | {"listeners"}, {}
        return twin

    def bind(self, ctx: ToolContext | None = None, /, **fields: Any) -> Executor:
        """A twin whose every call has this context, for a framework that `use_context` cannot reach.

        It shares this executor's limits and caches. Export the tools with it, once for each tenant and user.
        """
        twin = copy(self)
        twin.bound_context = ToolContext(**fields).over((ctx or NO_CONTEXT).over(self.bound_context or NO_CONTEXT))
        return twin

    def host_context(self) -> ToolContext:
        """What the host has set for a call made here, with `bind` and `use_context`. Do not change it."""
        around, bound = ambient.get(), self.bound_context
        if bound is None:
            return around
        # A framework's long-lived task may have inherited another caller's block, with that caller's credentials.
        is_anothers = around.tenant not in (None, bound.tenant) or around.user not in (None, bound.user)
        return bound if is_anothers and (bound.tenant, bound.user) != (None, None) else bound.over(around)

    def may_ask(self, spec: ToolLike) -> bool:
        """Whether some call of this tool may need a person's approval."""
        return as_spec(spec).confirm is not False

    @property
    def store(self) -> Store:
        """Where lasting approvals are recorded."""
        return self.store_for(None)

    @property
    def has_own_store(self) -> bool:
        return self._store is not None

    def store_for(self, port: ApprovalPort | None) -> Store:
        """Where lasting approvals are recorded when `port` is the one asked."""
        return self._store or open_store(getattr(self.approval, "store", None) or getattr(port, "store", None))

    def emit(self, event: Event) -> None:
        """Give `event` to each listener."""
        for listener in self.listeners:
            try:
                listener(event)
            except Exception:
                logger.exception("a listener failed on %s", event.type)

    def execute(self, call: Call) -> Coroutine[Any, Any, ToolResult]:
        features = call.spec.features
        if (steps := self._pipelines.get(features)) is None:
            steps = self._pipelines[features] = pipeline.whole(features | self.features)
        return steps(call)

    def execute_sync(self, call: Call) -> ToolResult:
        if needs_loop(call):
            call.driver = ASYNC
            return block_on(self.execute(call))
        return drive(self.execute(call))

    def __deepcopy__(self, memo: object) -> Executor:
        # Frameworks copy their tools, and the copies must share limits and approvals.
        return self


_default = Executor()


def default_executor() -> Executor:
    """The executor that is used where none is given. At first it has no port."""
    return _default


def set_default_executor(executor: Executor) -> Executor:
    """Replace the default executor, and give the one that it replaces."""
    global _default
    if not isinstance(executor, Executor):
        raise ConfigError(f"the default executor must be an Executor, not a {type(executor).__name__}")
    previous, _default = _default, executor
    return previous
