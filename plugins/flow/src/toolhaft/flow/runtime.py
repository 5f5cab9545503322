"""One node visit, and all else with an effect that every target needs."""

from __future__ import annotations

import asyncio
import os
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, Generic, TypeAlias

from toolhaft.approval import ApprovalPort, DeferredApproval, PortSettings, StoreApproval
from toolhaft.errors import ApprovalAlreadyDecided, ConfigError, FlowError, FlowLoopExceeded, ToolUsageError
from toolhaft.execution import (
    Event,
    Executor,
    Listener,
    default_executor,
    is_blocking,
    let_signals_pass,
    mint_id,
    settle,
)
from toolhaft.flow.actions import is_count
from toolhaft.flow.definition import Flow
from toolhaft.flow.model import MODEL_KEY, LLMPort
from toolhaft.flow.plan import START, Node, Plan
from toolhaft.flow.run import Origin, Run, Visit
from toolhaft.flow.scope import CallObserver, Denied, Failed, Paused, Scope, describe, gather_or_cancel
from toolhaft.flow.state import S, Values
from toolhaft.store import ApprovalDecision, ApprovalRequest, Store, open_store
from toolhaft.tools import ToolContext, use_context, with_context

Decisions: TypeAlias = ApprovalDecision | Mapping[str, ApprovalDecision]
"""The answer to the first pending request, or answers by request id."""

# Nodes that never wait would hold the event loop, and with it cancellation.
_STEPS_BETWEEN_YIELDS = 64
_NO_ROLES = ToolContext().roles


class Runtime(Generic[S]):
    """A flow with its executor. It holds nothing of any one run, so threads and runs may share it.

    Args:
        executor: None for the default one. If it has no port, whatever needs approval pauses.
        port: Is asked in place of the executor's.
        store: Holds requests and the progress of paused nodes, unless the executor or its port has a store.
        durable: Even an approval that is given at once is claimed in the store, as the visit may be started again.
        max_steps: For `run_steps`, and so for sub-flows.
        trace_state: `node.finished` also has the written values.
        listeners: Get events beside the executor's own.
    """

    def __init__(
        self,
        flow: Flow[S],
        executor: Executor | None = None,
        *,
        port: ApprovalPort | None = None,
        store: Store | str | os.PathLike[str] | None = None,
        durable: bool = True,
        max_steps: int = 100,
        model: LLMPort | None = None,
        trace_state: bool = False,
        listeners: Iterable[Listener] = (),
    ) -> None:
        if not isinstance(flow, Flow):
            raise ToolUsageError(f"flow must be a Flow, not a {type(flow).__name__}")
        check_settings(executor, max_steps)
        self.plan: Plan[S] = flow.validate()
        executor = executor or default_executor()
        if executor.has_own_store or PortSettings.of(executor.approval).store or store is None:
            store = executor.store if durable else None
        port = port or executor.approval or DeferredApproval()
        self.executor = executor.replace(
            approval=port,
            store=None if store is None else open_store(store),
            listeners=(*executor.listeners, *listeners),
            policies=[CallObserver()],
        )
        self.is_durable = durable
        self.max_steps = max_steps
        self._extras = {} if model is None else {MODEL_KEY: model}
        self._trace_state = trace_state

    @cached_property
    def store(self) -> Store:
        """Where requests and the progress of paused nodes are kept."""
        return self.executor.store

    @cached_property
    def gates(self) -> Executor:
        """Asks about gates, which are no tools: they meet no guard or limit, and report only their approvals."""

        def forward(event: Event) -> None:
            if event.type.startswith("approval."):
                self.executor.emit(event)

        store = self.store if self.executor.has_own_store else None
        return Executor(self.executor.approval, store=store, listeners=[forward], policies=[CallObserver()])

    def begin(
        self, state: S | Mapping[str, Any] | None, ctx: ToolContext | None = None, run_id: str | None = None
    ) -> Run[S]:
        """A new run, whose first node to visit is START. It has the tenant, user and roles of `ctx`."""
        host = host_context(self.executor, ctx)
        tenant, user, thread_id = (
            None if each is None else str(each) for each in (host.tenant, host.user, host.thread_id)
        )
        roles = list(map(str, host.roles)) if host.has_roles else None
        origin = Origin(str(run_id or host.run_id or mint_id()), mint_id(), tenant, user, thread_id, roles)
        return Run(self.plan, origin, self.plan.state.initial(state))

    def context(self, run: Run[Any], ctx: ToolContext | None = None) -> ToolContext:
        """The context of a run's nodes: the ids and roles that it began with, and the host's present settings."""
        host, origin = host_context(self.executor, ctx), run.origin
        if host.tenant is not None and str(host.tenant) != origin.tenant:
            raise FlowError(f"run {origin.run_id!r} does not belong to tenant {host.tenant!r}")
        if host.user is not None and str(host.user) != origin.user:
            host.prompt = None
        # Whoever resumes a run lends it settings, and never roles.
        host.roles = _NO_ROLES if origin.roles is None else origin.roles
        return self._for_nodes(host, origin)

    async def resumed_context(self, run: Run[Any], ctx: ToolContext | None = None) -> ToolContext:
        """`context` after a pause, with the roles, tokens and hidden values that the executor's `context` rebuilds."""
        host = self.context(run, ctx)
        if (rebuild := self.executor.context) is None:
            return host
        rebuilt = await settle(rebuild(host.tenant, host.user) if with_context(rebuild) is rebuild else rebuild(host))
        rebuilt = ToolContext(**rebuilt) if isinstance(rebuilt, Mapping) else rebuilt
        if not isinstance(rebuilt, ToolContext):
            kind = type(rebuilt).__name__
            raise ConfigError(f"the executor's context function must give a ToolContext, not a {kind}")
        return self._for_nodes(rebuilt.replace(tenant=host.tenant, user=host.user).over(host), run.origin)

    def _for_nodes(self, host: ToolContext, origin: Origin) -> ToolContext:
        host.run_id, host.thread_id = origin.run_id, origin.thread_id
        host.tenant, host.user = origin.tenant, origin.user
        host.call_id = host.place = host.journal = None
        # An agent or a flow that a node starts has the run's tenant and settings, but is a run of its own.
        around = ToolContext(
            tenant=host.tenant,
            user=host.user,
            roles=host.roles,
            tags=host.tags,
            metadata=host.metadata,
            configurable=host.configurable,
        )
        host.extras = {**host.extras, **self._extras, origin.space: around}
        return host

    async def visit(self, run: Run[Any], node: str, ctx: ToolContext | None = None) -> Visit:
        """Start one node of `run.todo`: its gate, its work and its route. `run` is left as it is.

        Starting a node again, on any host that shares the store, repeats no call that was approved or that finished
        before a pause. A failure is a `FlowError`.
        """
        space = run.origin.space
        if ctx is None or space not in ctx.extras:  # one that came from `context` is ready
            ctx = self.context(run, ctx)
        with use_context(ctx.extras[space], inherit=False):
            return await self._visit(run, node, ctx, is_whole_step=False)

    async def run_steps(
        self,
        run: Run[Any],
        ctx: ToolContext,
        after_step: Callable[[Sequence[Visit]], Awaitable[None]] | None = None,
    ) -> None:
        """Move `run` on, in this process, until it is over or paused. `ctx` comes from `context`."""
        with use_context(ctx.extras[run.origin.space], inherit=False):
            while run.position.ready:
                step = run.position.step
                run.require_room(self.max_steps)
                if len(run.position.ready) == 1 and not run.finished:
                    visits = [await self._visit(run, run.position.ready[0], ctx, is_whole_step=True)]
                else:
                    visits = await settle(self._visit_all(run, ctx))
                run.advance(visits)
                if run.pending:
                    return
                if after_step:
                    await after_step(visits)
                elif not is_blocking() and step % _STEPS_BETWEEN_YIELDS == _STEPS_BETWEEN_YIELDS - 1:
                    await asyncio.sleep(0)

    def decide(self, pending: Sequence[str], decisions: Decisions, *, repeat: bool = False) -> None:
        """Record answers to a paused run's requests. With `repeat`, an answer that is there already is no error."""
        if isinstance(decisions, ApprovalDecision):
            if not pending:
                raise FlowError("nothing in this run waits for a decision")
            decisions = {pending[0]: decisions}
        if not isinstance(decisions, Mapping) or not all(isinstance(d, ApprovalDecision) for d in decisions.values()):
            raise ToolUsageError("a decision is an ApprovalDecision, or a mapping from request ids to them")
        if unknown := sorted(decisions.keys() - set(pending)):
            raise ToolUsageError(f"this run is not waiting for request {unknown[0]!r}")
        for request_id, decision in decisions.items():
            if decision.edited_args is not None:
                self.store.get(request_id).check_edit(decision.edited_args)
        for request_id, decision in decisions.items():
            try:
                self.store.decide(request_id, decision)
            except ApprovalAlreadyDecided:
                if not (repeat and _repeats(decision, self.store.get(request_id).decision)):
                    raise

    async def requests(self, run: Run[Any], ids: Sequence[str]) -> list[ApprovalRequest]:
        """These requests of a run, as they stand now. Those that are still open take one query between them."""
        found = await self._open_requests(run) if len(ids) > 1 else {}
        return [found.get(each) or await self.store.aget(each) for each in ids]

    async def unanswered(self, run: Run[Any]) -> set[str]:
        """The ids of a run's requests for which starting their calls again is sure to bring no decision."""
        port = self.executor.approval
        only_reads_store = type(port) is StoreApproval and port.store is self.store and not port.wait
        if not (only_reads_store or type(port) is DeferredApproval):
            return set()
        return {request.id for request in (await self._open_requests(run)).values() if waits_for_reviewer(request)}

    async def _open_requests(self, run: Run[Any]) -> dict[str, ApprovalRequest]:
        run_id, tenant = run.origin.run_id, run.origin.tenant
        found = await self.store.arequests(status="pending", run_id=run_id, tenant=tenant, limit=None)
        return {request.id: request for request in found}

    def emit(self, event_type: str, run: Run[Any], ctx: ToolContext, /, **data: Any) -> None:
        """Tell the listeners about the run as a whole."""
        if self.executor.listeners:
            self.executor.emit(Event.of(event_type, run.plan.name, ctx, data, id=run.path))

    def emit_node(self, event_type: str, scope: Scope, /, **data: Any) -> None:
        """Tell the listeners about one visit."""
        if self.executor.listeners and scope.node != START:
            run = scope.run
            data = {"flow": run.plan.name, "step": run.position.step, **data}
            self.executor.emit(Event.of(event_type, scope.node, scope.ctx, data, id=scope.path, parent_id=run.path))

    async def _visit_all(self, run: Run[Any], ctx: ToolContext) -> list[Visit]:
        """The visits of a superstep. Those that finish are kept in `run`, even if another fails."""
        earlier = list(run.finished.values())

        async def one(node: str) -> Visit:
            visit = await self._visit(run, node, ctx, is_whole_step=False)
            if not visit.pending:
                run.finished[node] = visit
            return visit

        return earlier + await gather_or_cancel([one(node) for node in run.todo])

    async def _visit(self, run: Run[Any], name: str, ctx: ToolContext, *, is_whole_step: bool) -> Visit:
        """A step's only visit merges its own writes, as copying the state for its route makes loops quadratic."""
        node, state = run.plan.node(name), run.plan.state
        scope = Scope(self, run, name, state.view(run.values), ctx)
        if has_listeners := bool(self.executor.listeners):
            self.emit_node("node.started", scope)
            started = time.perf_counter()
        try:
            result = None if name == START else node.action.writes(await scope.perform(node.action, scope.state))
            visit = Visit(name, _writes(scope, result), (), scope.edits)
            scope.state = result = None
            if is_whole_step:
                run.merge([visit])
                visit.is_merged = True
            if node.route:
                visit.chosen = await _choose(scope, node, visit)
        except Paused as paused:
            self.emit_node("node.paused", scope, pending=paused.requests)
            return Visit(name, pending=paused.requests)
        except Denied as denied:
            self.emit_node("node.denied", scope, reason=str(denied))
            return Visit(name, denial=str(denied))
        except BaseException as error:
            try:
                let_signals_pass(error)
            except BaseException:
                self.emit_node("node.cancelled", scope)
                raise
            self.emit_node("node.failed", scope, error=type(Failed.cause(error) or error).__name__)
            if isinstance(error, FlowError) and error.node == name and error.flow is None:
                error.flow = run.plan.name
                raise
            kind = FlowLoopExceeded if isinstance(error, FlowLoopExceeded) else FlowError
            failure = kind(f"node {name!r} failed: {describe(error)}", name)
            failure.flow = run.plan.name
            raise failure from Failed.cause(error)
        if has_listeners:
            changed = {**(visit.edits or {}), **visit.writes}
            traced = {"values": changed} if self._trace_state else {}
            duration = time.perf_counter() - started
            self.emit_node("node.finished", scope, changed=list(changed), duration=duration, **traced)
        return visit


def waits_for_reviewer(request: ApprovalRequest) -> bool:
    """Whether only a person can move a request on. One that was edited needs its node to start, and judge the edit."""
    return request.status == "pending" and not request.has_unjudged_edit


def _repeats(decision: ApprovalDecision, earlier: ApprovalDecision | None) -> bool:
    if earlier is None or earlier.approved != decision.approved:
        return False
    # A reviewer's plain approval of what another has edited is recorded with that edit.
    is_same_reviewer = decision.reviewer is not None and decision.reviewer == earlier.reviewer
    return decision.edited_args == earlier.edited_args or (is_same_reviewer and decision.edited_args is None)


def check_settings(executor: object, max_steps: object) -> None:
    if not isinstance(executor, Executor | None):
        raise ToolUsageError(f"executor must be an Executor, not a {type(executor).__name__}")
    if not is_count(max_steps):
        raise ToolUsageError(f"max_steps must be a whole number, 1 or more, not {max_steps!r}")


def host_context(executor: Executor, ctx: ToolContext | None) -> ToolContext:
    if not isinstance(ctx, ToolContext | None):
        raise ToolUsageError(f"ctx must be a ToolContext, not a {type(ctx).__name__}")
    return (ctx or ToolContext()).over(executor.host_context())


def _writes(scope: Scope, result: Any) -> Values:
    """A node's result as validated writes."""
    state, seen = scope.run.plan.state, scope.run.values
    if scope.edits:
        seen = seen | scope.edits
    if not isinstance(result := {} if result is None else result, Mapping):
        raise Failed(f"it must return a dict of the changed fields or None, not a {type(result).__name__}")
    now = vars(scope.state)
    for name, value in seen.items():
        if now.get(name) is not value and name not in result:
            raise Failed(f"it set state.{name}, which changes nothing; return {{{name!r}: ...}}")
    return state.validate(scope.node, seen, result)


async def _choose(scope: Scope, node: Node, visit: Visit) -> list[str]:
    assert node.route
    run, scope.is_over = scope.run, True
    if not visit.is_merged:
        run = Run(run.plan, run.origin, run.values.copy())
        run.merge([visit], check=False)
    scope.state = run.plan.state.view(run.values)
    try:
        choice = await settle(node.route.choose.call(scope, scope.state))
    except Exception as error:
        raise Failed(f"its route raised {describe(error)}") from error
    chosen = list(choice) if isinstance(choice, list | tuple | set | frozenset) else [choice]
    for target in chosen:
        if target not in node.route.targets:
            raise Failed(f"its route chose {target!r}, which is not one of {node.route.targets}")
    return [target for target in node.route.targets if target in chosen]
