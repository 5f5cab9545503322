"""A flow's node as a LangGraph node."""

from __future__ import annotations

import hmac
from collections.abc import Sequence
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig, ensure_config

from langgraph.errors import GraphInterrupt
from langgraph.types import Command
from toolhaft.errors import FlowError
from toolhaft.execution import in_thread, run_blocking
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

    def heading(self, origin: Origin, is_saved: bool) -> dict[str, Any]:
        """What a thread keeps about its run. If it is saved, it is sealed: the progress of its nodes is filed by it."""
        plan = self.plan
        heading = {"version": FORMAT_VERSION, "flow": plan.name, "fingerprint": plan.fingerprint, "origin": [*origin]}
        return heading | ({"store": self.runtime.store.id, "seal": self._seal(origin)} if is_saved else {})

    def origin(self, heading: dict[str, Any], is_saved: bool) -> Origin:
        """The run that `heading` names, if it may be carried on here."""
        require_same_flow(self.plan, heading)
        origin, store = Origin(*heading["origin"]), self.runtime.store
        if is_saved and not hmac.compare_digest(ascii(heading.get("seal")), ascii(self._seal(origin))):
            if heading.get("store") != store.id:
                raise FlowError(f"the checkpoint was made with another store than the one at {store.database.name}")
            raise FlowError("the checkpoint was sealed with another checkpoint_key, or was altered")
        return origin

    def _seal(self, origin: Origin) -> str:
        key = self.runtime.store.key + (self._checkpoint_key or b"")
        return hmac.digest(key, ascii((self.plan.fingerprint, *origin)).encode(), "sha256").hex()


def send_visits_directly(writer: Any) -> None:
    """A node's writer sorts out what it is given, at the cost of a whole visit. A visit's writes need none of it."""
    sort_and_send = writer.invoke

    def invoke(update: Any, config: RunnableConfig, **options: Any) -> Any:
        if type(update) is dict and SCHEDULE in update and (send := config["configurable"].get("__pregel_send")):
            send([*update.items()])
            return update
        return sort_and_send(update, config, **options)

    async def ainvoke(update: Any, config: RunnableConfig, **options: Any) -> Any:
        return invoke(update, config, **options)

    writer.invoke, writer.ainvoke = invoke, ainvoke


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
            return self._update(visit, heading=flow.heading(run.origin, task.journal is not None))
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
            run = Run(flow.plan, flow.origin(schedule.heading, is_saved), values, schedule.position)
            run.is_fresh = not is_saved
            ctx = runtime.context(run, ctx)
            schedule.entered = run.origin, ctx
            if task.resume_values():
                await in_thread(task.record_answers, runtime.store, flow.resume_key)
        visit = await runtime.visit(run, node, ctx)
        if visit.pending:
            raise await self._interrupt(visit.pending)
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

    async def _interrupt(self, pending: Sequence[str]) -> GraphInterrupt:
        """One signal with an interrupt for each request."""
        interrupts = []
        for request_id in pending:
            try:
                GraphTask.pause(await in_thread(self._flow.runtime.store.get, request_id))
            except GraphInterrupt as signal:
                interrupts += signal.args[0]
        return GraphInterrupt(interrupts)
