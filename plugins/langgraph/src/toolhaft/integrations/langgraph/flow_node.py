"""A flow's node as a LangGraph node."""

from __future__ import annotations

import hmac
from collections.abc import Sequence
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig, ensure_config

from langgraph.errors import GraphInterrupt
from langgraph.types import Command
from toolhaft.errors import FlowError
from toolhaft.execution import run_blocking
from toolhaft.flow import (
    END,
    FORMAT_VERSION,
    START,
    MergeRule,
    Origin,
    Run,
    Runtime,
    Visit,
    require_same_flow,
    thaw,
)
from toolhaft.integrations.langchain import GraphTask, NativeCall, Scope, context_of
from toolhaft.integrations.langgraph.approval import TARGET
from toolhaft.integrations.langgraph.channels import OVERWRITE, Schedule
from toolhaft.tools import ToolContext, current_context

SCHEDULE = "toolhaft_schedule"


def trigger_of(node: str) -> str:
    """The channel through which LangGraph starts a node."""
    return f"branch:to:{node}"


class CompiledFlow:
    """What the nodes of one graph share."""

    def __init__(self, runtime: Runtime[Any], checkpoint_key: bytes | None, resume_key: bytes | None) -> None:
        self.runtime = runtime
        self.plan = runtime.plan
        self.resume_key = resume_key
        self._checkpoint_key = checkpoint_key or resume_key
        self.joins = frozenset(self.plan.structure.joins)
        self.followers = [SCHEDULE, *map(trigger_of, sorted(self.joins))]
        """The channels that need every node's outcome."""

    async def heading(self, origin: Origin, is_saved: bool) -> dict[str, Any]:
        """What a thread keeps about its run. If it is saved, it is sealed: the progress of its nodes is filed by it."""
        plan = self.plan
        heading = {"version": FORMAT_VERSION, "flow": plan.name, "fingerprint": plan.fingerprint, "origin": [*origin]}
        return heading | (await self.runtime.store.database.offload(self._seal, origin) if is_saved else {})

    async def origin(self, heading: dict[str, Any], is_saved: bool) -> Origin:
        """The run that `heading` names, if it may be carried on here."""
        require_same_flow(self.plan, heading)
        origin, store = Origin(*heading["origin"]), self.runtime.store
        if is_saved:
            expected = await store.database.offload(self._seal, origin)
            if heading.get("store") != expected["store"]:
                raise FlowError(f"the checkpoint was made with another store than the one at {store.database.name}")
            if not hmac.compare_digest(ascii(heading.get("seal")), ascii(expected["seal"])):
                raise FlowError("the checkpoint was sealed with another checkpoint_key, or was altered")
        return origin

    def _seal(self, origin: Origin) -> dict[str, str]:
        store, (*ids, roles) = self.runtime.store, origin
        # With no roles it is the seal that version 0.1.0 made.
        sealed = (self.plan.fingerprint, *ids, *([] if roles is None else [list(roles)]))
        key = store.key + (self._checkpoint_key or b"")
        return {"store": store.id, "seal": hmac.digest(key, ascii(sealed).encode(), "sha256").hex()}


class FlowNode(Runnable[Any, Any]):
    """Makes one visit, under `invoke` or `ainvoke`. The node for START takes the graph's input."""

    def __init__(self, flow: CompiledFlow, node: str) -> None:
        self.name = self._node = node
        self._flow = flow
        declared = flow.plan.node(node)
        self._takes_context = declared.takes_context
        self._triggers = {to: trigger_of(to) for to in declared.targets if to != END and to not in flow.joins}
        self._edges = {self._triggers[to]: None for to in declared.edges if to in self._triggers}

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return run_blocking(self._visit(input, config or ensure_config()))

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return await self._visit(input, config or ensure_config())

    async def _visit(self, given: Any, config: RunnableConfig) -> Any:
        flow, runtime, node = self._flow, self._flow.runtime, self._node
        if node == START:
            task, ctx = self._enter(config)
            run = runtime.begin(given, ctx)
            visit = await runtime.visit(run, START, ctx)
            visit.edits = run.values
            return self._update(visit, heading=await flow.heading(run.origin, task.journal is not None))
        schedule: Schedule = given.pop(SCHEDULE)
        if node not in schedule.position.ready:
            if schedule.position.denial:
                return None
            raise FlowError(f"node {node!r} is not due; a flow follows only its own edges", node)
        values = schedule.read_only(flow.plan, given)
        flow.plan.state.check(values)
        if schedule.entered and not self._takes_context:
            origin, ctx = schedule.entered
            run = Run(flow.plan, origin, values, schedule.position)
        else:
            task, ctx = self._enter(config)
            is_saved = task.journal is not None
            run = Run(flow.plan, await flow.origin(schedule.heading, is_saved), values, schedule.position)
            run.is_fresh = not is_saved
            ctx = await runtime.resumed_context(run, ctx) if schedule.was_saved else runtime.context(run, ctx)
            schedule.entered = run.origin, ctx
            if task.resume_values():
                await runtime.store.database.offload(task.record_answers, runtime.store, flow.resume_key)
        visit = await runtime.visit(run, node, ctx)
        if visit.pending:
            raise await self._interrupt(run, visit.pending)
        return self._update(visit)

    def _enter(self, config: RunnableConfig) -> tuple[GraphTask, ToolContext]:
        scope = Scope(TARGET, config, state=())
        assert scope.task
        scope.run_id = scope.configurable.get("run_id")
        return scope.task, current_context().over(context_of(TARGET, NativeCall(scope, self._node)))

    def _update(self, visit: Visit, **report: Any) -> dict[str, Any] | Command[Any]:
        """The visit as writes to channels."""
        plan = self._flow.plan
        report["outcome"] = [*visit.outcome(plan)]
        # The schedule comes first, as it can name the nodes of a conflict and a field's channel cannot.
        update: dict[str, Any] = dict.fromkeys(self._flow.followers, report)
        if visit.denial is None:
            update |= self._edges
        for target in visit.chosen:
            if target in self._triggers:
                update[self._triggers[target]] = None
        for name, value in visit.writes.items():
            update[name] = thaw(value)
        if not visit.edits:
            return update
        overwrites = []
        for name, value in visit.edits.items():
            if plan.state.fields[name].rule is MergeRule.REPLACE:
                update.setdefault(name, thaw(value))
            else:
                overwrites.append((name, {OVERWRITE: thaw(value)}))
        return Command(update=[*update.items(), *overwrites])

    async def _interrupt(self, run: Run[Any], pending: Sequence[str]) -> GraphInterrupt:
        """One signal with an interrupt for each request."""
        interrupts = []
        for request in await self._flow.runtime.requests(run, pending):
            try:
                GraphTask.pause(request)
            except GraphInterrupt as signal:
                interrupts += signal.args[0]
        return GraphInterrupt(interrupts)
