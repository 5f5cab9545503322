"""The one door that every call, from every framework, goes through."""

from __future__ import annotations

import os
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from copy import copy
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from toolhaft.approval import ApprovalPort
from toolhaft.approval.ports import store_of
from toolhaft.concurrency import run_blocking, settle
from toolhaft.errors import ConfigError
from toolhaft.execution import gate
from toolhaft.execution.events import Event, Listener
from toolhaft.execution.failures import logger
from toolhaft.execution.invocation import Invocation
from toolhaft.execution.limits import RunLimits
from toolhaft.execution.memory import MemoryStore
from toolhaft.execution.policy import Policy
from toolhaft.execution.reporting import DecisionReports, report_unknown
from toolhaft.execution.resume import resume
from toolhaft.execution.rulebook import Rulebook
from toolhaft.execution.tickets import Verdict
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
from toolhaft.tools.options import require_numbers


class _FixedSetting(ConfigError, AttributeError):
    pass


class Executor:
    """Validates, guards, limits, approves, runs and reports calls. Share one between threads and loops.

    Its settings are fixed once it is made; `replace` and `bind` give a twin with others.

    Args:
        approval: The port that is asked about confirm tools. With none, they do not run.
        store: Records every approval there. By default the port's store is used, or else the default store, and
            then only for approvals that outlive the moment.
        policies: Rules over all its tools; see `Policy`.
        context: Rebuilds a requester's roles, tokens and hidden values on a resume. It takes `(tenant, user)`, or a
            context that has them, and gives a `ToolContext`. It may be async. A framework's resume needs the hidden
            values from the host, since they identify the call.
        guards: Run before each tool's own.
        after: Run on each value, after the tool's own, and on the message of a tool's failure or a rule's refusal.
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
        policies: Iterable[Policy] = (),
        context: Callable[..., Any] | None = None,
        guards: Iterable[Callable[..., Any]] = (),
        after: Iterable[Callable[..., Any]] = (),
        listeners: Iterable[Listener] = (),
        limits: RunLimits | None = None,
        max_result_chars: int = 100_000,
        max_media_bytes: int = 20_000_000,
        dependency_overrides: Mapping[Callable[..., Any], Callable[..., Any]] | None = None,
    ) -> None:
        if context is not None and not callable(context):
            raise ConfigError("context takes a function of the tenant and user; to give a fixed context, use bind")
        self.approval = approval
        self._store = None if store is None else open_store(store)
        self.context = context
        self.listeners = tuple(listeners)
        self.max_result_chars = max_result_chars
        self.max_media_bytes = max_media_bytes
        self.overrides = {old: Depends(new) for old, new in (dependency_overrides or {}).items()}
        self.bound_context: ToolContext | None = None
        self.rules = Rulebook.of(policies, guards, after, limits)
        self.memory = MemoryStore()
        self.caches: WeakKeyDictionary[ToolSpec, BoundedCache] = WeakKeyDictionary()
        self.decisions = DecisionReports(self.emit)
        self._check_and_fix()

    def _check_and_fix(self) -> None:
        if self.approval is not None and not callable(getattr(self.approval, "request", None)):
            raise ConfigError("approval must be a port, such as CallbackApproval(function) or StoreApproval()")
        if not all(callable(listener) and not is_async(listener) for listener in self.listeners):
            raise ConfigError("a listener is a sync function of the event; hand slow work to a queue")
        require_numbers(self, "max_result_chars", "max_media_bytes", optional=False)
        self._is_fixed = True

    if not TYPE_CHECKING:  # a type checker would take it to mean that any attribute can be set

        def __setattr__(self, name, value):
            if "_is_fixed" in vars(self) and (
                name in vars(self) or name in ("policies", "guards", "after", "limits", "store")
            ):
                raise _FixedSetting(f"an executor's {name} cannot be changed; make a new one, or use executor.replace")
            super().__setattr__(name, value)

    async def run(
        self, spec: ToolLike, arguments: Any = None, ctx: ToolContext | None = None, *, strict: bool = False
    ) -> ToolResult:
        """Run one call. Only cancellation, a framework's pause and the host's own usage errors are raised.

        Args:
            arguments: A mapping or JSON text.
            strict: The model was shown the strict form of the schema, so null means "left out".
        """
        return await gate.handle(Invocation(self, as_spec(spec), ctx), arguments, strict)

    def run_sync(
        self, spec: ToolLike, arguments: Any = None, ctx: ToolContext | None = None, *, strict: bool = False
    ) -> ToolResult:
        """`run`, for blocking code. It also works under a running event loop, which it blocks."""
        return run_blocking(gate.handle(Invocation(self, as_spec(spec), ctx), arguments, strict))

    async def run_call(
        self, registry: ToolRegistry, call: ToolCall, ctx: ToolContext | None = None, *, strict: bool = False
    ) -> ToolResult:
        """Run the tool that the model named, or give `unknown_tool`."""
        ctx = (ctx or NO_CONTEXT).replace(call_id=call.id)
        if (spec := registry.get(call.name)) is None:
            return self.unknown_tool(call.name, [each.portable_name for each in self.offered(registry, ctx)], ctx)
        return await self.run(spec, call.args, ctx, strict=strict)

    def unknown_tool(self, name: str, offered: Sequence[str], ctx: ToolContext | None = None) -> ToolResult:
        """The failure for a name that the model invented. The listeners hear of it as of any other call."""
        result = ToolResult.unknown_tool(name, offered)
        report_unknown(self, name, (ctx or NO_CONTEXT).over(self.host_context()), result)
        return result

    async def run_calls(
        self, registry: ToolRegistry, reply: Any, dialect: str, ctx: ToolContext | None = None
    ) -> list[dict[str, Any]]:
        """Run the calls in a model's reply, an SDK object or a dict, and give the messages to append."""
        from toolhaft.execution.replies import run_calls

        return await run_calls(self, registry, reply, dialect, ctx)

    async def resume(self, registry: Iterable[ToolLike], request_id: str, ctx: ToolContext | None = None) -> ToolResult:
        """Run a parked call if it has been approved: once, as its requester, and if no rule refuses it now.

        `ctx` supplies hidden arguments and whatever dependencies need, unless the executor's `context` does. If it
        names a tenant, it must be the request's.
        """
        return await resume(self, ToolRegistry(registry), request_id, ctx)

    def resume_sync(self, registry: Iterable[ToolLike], request_id: str, ctx: ToolContext | None = None) -> ToolResult:
        """`resume`, for blocking code."""
        return run_blocking(self.resume(registry, request_id, ctx))

    async def rebuilt_context(self, ctx: ToolContext) -> ToolContext:
        """`ctx`, under whatever the executor's `context` function gives for its tenant and user."""
        if self.context is None:
            return ctx
        takes_two = with_context(self.context) is self.context
        rebuilt = await settle(self.context(ctx.tenant, ctx.user) if takes_two else self.context(ctx))
        rebuilt = ToolContext(**rebuilt) if isinstance(rebuilt, Mapping) else rebuilt
        if not isinstance(rebuilt, ToolContext):
            kind = type(rebuilt).__name__
            raise ConfigError(f"the executor's context function must give a ToolContext, not a {kind}")
        kept = ("tenant", "user", "run_id", "thread_id", "call_id", "place")
        return rebuilt.replace(**{name: getattr(ctx, name) for name in kept}).over(ctx)

    async def check(self, spec: ToolLike, arguments: Any = None, ctx: ToolContext | None = None) -> Verdict:
        """Whether a call would `run`, `ask` or be `blocked`. Nothing is run, asked, counted or stored."""
        return await gate.check(Invocation(self, as_spec(spec), ctx), arguments)

    def check_sync(self, spec: ToolLike, arguments: Any = None, ctx: ToolContext | None = None) -> Verdict:
        """`check`, for blocking code."""
        return run_blocking(self.check(spec, arguments, ctx))

    def offered(self, registry: Iterable[ToolLike], ctx: ToolContext | None = None) -> ToolRegistry:
        """The tools to show this caller: all but those that a policy denies them whatever the arguments."""
        caller = (ctx or NO_CONTEXT).over(self.host_context())
        return ToolRegistry(registry).filter(lambda spec: self.rules.withholder(spec, caller) is None)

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
        return await gate.review(Invocation(self, as_spec(spec), ctx, port), arguments, strict)

    def replace(
        self,
        *,
        approval: ApprovalPort | None = None,
        store: Store | str | os.PathLike[str] | None = None,
        listeners: Iterable[Listener] | None = None,
        policies: Iterable[Policy] = (),
    ) -> Executor:
        """A twin with whichever of these are given, and `policies` added. It shares this one's limits and caches."""
        twin = self._twin()
        twin.approval = approval or self.approval
        twin._store = self._store if store is None else open_store(store)
        if added := tuple(policies):
            twin.rules = self.rules.with_policies(added)
        if listeners is not None and (hearing := tuple(listeners)) != self.listeners:
            twin.listeners, twin.decisions = hearing, DecisionReports(twin.emit)
        twin._check_and_fix()
        return twin

    def bind(self, ctx: ToolContext | None = None, /, **fields: Any) -> Executor:
        """A twin whose every call has this context, for a framework that `use_context` cannot reach.

        It shares this executor's limits and caches. Export the tools with it, once for each tenant and user.
        """
        twin = self._twin()
        twin.bound_context = ToolContext(**fields).over((ctx or NO_CONTEXT).over(self.bound_context or NO_CONTEXT))
        twin._check_and_fix()
        return twin

    def _twin(self) -> Executor:
        twin = copy(self)
        del twin._is_fixed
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
        return self.rules.may_ask(as_spec(spec))

    @property
    def policies(self) -> Sequence[Policy]:
        """The policies that it was given."""
        return self.rules.given

    @property
    def store(self) -> Store:
        """Where lasting approvals are recorded."""
        return self.store_for(None)

    @property
    def has_own_store(self) -> bool:
        """Whether it was given a store, in which it then records every approval."""
        return self._store is not None

    def store_for(self, port: ApprovalPort | None) -> Store:
        """Where lasting approvals are recorded when `port` is the one asked."""
        return self._store or open_store(store_of(self.approval) or store_of(port))

    def emit(self, event: Event) -> None:
        """Give `event` to each listener."""
        for listener in self.listeners:
            try:
                listener(event)
            except Exception:
                logger.exception("a listener failed on %s", event.type)

    async def report_decisions(self, *, tenant: str | None = None) -> None:
        """Until cancelled, tell the listeners of each decision that any process records in the store from now on."""
        await self.decisions.follow(self.store, tenant)

    def handle(self, invocation: Invocation, arguments: Any) -> Awaitable[ToolResult]:
        return gate.handle(invocation, arguments)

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
