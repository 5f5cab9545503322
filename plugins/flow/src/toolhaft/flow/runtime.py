"""One node visit, and all else with an effect that every target needs."""

from __future__ import annotations

import asyncio
import os
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, Generic, TypeAlias

from toolhaft.approval import ApprovalPort, DeferredApproval, PortSettings
from toolhaft.errors import ApprovalAlreadyDecided, FlowError, FlowLoopExceeded, ToolUsageError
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
from toolhaft.flow.scope import ApprovalNotice, Denied, Failed, Paused, Scope, describe, together
from toolhaft.flow.state import S, Values
from toolhaft.store import ApprovalDecision, Store, open_store
from toolhaft.tools import ToolContext, use_context

Decisions: TypeAlias = ApprovalDecision | Mapping[str, ApprovalDecision]
"""The answer to the first pending request, or answers by request id."""

# Nodes that never wait would hold the event loop, and with it cancellation.
_STEPS_BETWEEN_YIELDS = 64


class Runtime(Generic[S]):
    """A flow with its executor. It holds nothing of any one run, so threads and runs may share it.

    Args:
        executor: None for the default one. If it has no port, whatever needs approval pauses.
        port: Is asked in place of the executor's.
        store: Holds requests and the progress of paused nodes, unless the executor or its port has a store.
        durable: Even an approval that is given at once is claimed in the store, as the visit may be started again.
        max_steps: For `drive`, and so for sub-flows.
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
            policies=[ApprovalNotice()],
        )
        self.is_durable = durable
        self.max_steps = max_steps
        self._extras = {} if model is None else {MODEL_KEY: model}
        self._trace_state = trace_state

    @cached_property
    def store(self) -> Store:
        return self.executor.store

    @cached_property
    def gates(self) -> Executor:
        """Asks about gates, which are no tools: they meet no guard or limit, and report only their approvals."""

        def forward(event: Event) -> None:
            if event.type.startswith("approval."):
                self.executor.emit(event)

        store = self.store if self.executor.has_own_store else None
        return Executor(self.executor.approval, store=store, listeners=[forward], policies=[ApprovalNotice()])

    def begin(
        self, state: S | Mapping[str, Any] | None, ctx: ToolContext | None = None, run_id: str | None = None
    ) -> Run[S]:
        """A new run, whose first node to visit is START. It belongs to the tenant and user of `ctx`."""
        host = host_context(self.executor, ctx)
        names = (None if each is None else str(each) for each in (host.tenant, host.user, host.thread_id))
        origin = Origin(str(run_id or host.run_id or mint_id()), mint_id(), *names)
        return Run(self.plan, origin, self.plan.state.initial(state))

    def context(self, run: Run[Any], ctx: ToolContext | None = None) -> ToolContext:
        """The context of a run's nodes: the ids that it began with, and the host's settings as they are now."""
        host, origin = host_context(self.executor, ctx), run.origin
        if host.tenant is not None and str(host.tenant) != origin.tenant:
            raise FlowError(f"run {origin.run_id!r} does not belong to tenant {host.tenant!r}")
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
            return await self._visit(run, node, ctx, False)

    async def drive(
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
                    visits = [await self._visit(run, run.position.ready[0], ctx, True)]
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
                earlier = self.store.get(request_id).decision
                verdict = (decision.approved, decision.edited_args)
                if not (repeat and earlier and (earlier.approved, earlier.edited_args) == verdict):
                    raise

    def emit(self, event_type: str, run: Run[Any], ctx: ToolContext, /, **data: Any) -> None:
        """Tell the listeners about the run as a whole."""
        if self.executor.listeners:
            self.executor.emit(Event.of(event_type, run.plan.name, ctx, data, id=run.path))

    def emit_node(self, event_type: str, scope: Scope, /, **data: Any) -> None:
        if self.executor.listeners and scope.node != START:
            run = scope.run
            data = {"flow": run.plan.name, "step": run.position.step, **data}
            self.executor.emit(Event.of(event_type, scope.node, scope.ctx, data, id=scope.path, parent_id=run.path))

    async def _visit_all(self, run: Run[Any], ctx: ToolContext) -> list[Visit]:
        """The visits of a superstep. Those that finish are kept in `run`, even if another fails."""
        earlier = list(run.finished.values())

        async def one(node: str) -> Visit:
            visit = await self._visit(run, node, ctx, False)
            if not visit.pending:
                run.finished[node] = visit
            return visit

        return earlier + await together([one(node) for node in run.todo])

    async def _visit(self, run: Run[Any], name: str, ctx: ToolContext, is_alone: bool) -> Visit:
        """With `is_alone` the visit merges its own writes, which spares its route a copy of the state."""
        node, state = run.plan.node(name), run.plan.state
        scope = Scope(self, run, name, state.view(run.values), ctx)
        if heard := bool(self.executor.listeners):
            self.emit_node("node.started", scope)
            started = time.perf_counter()
        try:
            if node.action.takes_context:
                result = node.action.writes(await scope.perform(node.action, scope.state))
            else:
                result = None if name == START else await node.action.perform(scope, scope.state)
            visit = Visit(name, _writes(scope, result), (), scope.edits)
            scope.state = result = None
            if is_alone:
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
        if heard:
            changed = {**(visit.edits or {}), **visit.writes}
            traced = {"values": changed} if self._trace_state else {}
            duration = time.perf_counter() - started
            self.emit_node("node.finished", scope, changed=list(changed), duration=duration, **traced)
        return visit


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
    if type(result) is not dict:
        if not isinstance(result, Mapping | None):
            raise Failed(f"it must return a dict of the changed fields or None, not a {type(result).__name__}")
        result = result or {}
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
