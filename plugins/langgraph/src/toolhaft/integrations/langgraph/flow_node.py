"""A flow's node as a LangGraph node."""

from __future__ import annotations

import hmac
from collections.abc import Sequence
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig, ensure_config

from langgraph.errors import GraphInterrupt
from langgraph.types import Command
from toolhaft.errors import FlowError
from toolhaft.execution import ASYNC, BLOCKING, Driver, drive
from toolhaft.flow import (
    END,
    FORMAT_VERSION,
    START,
    MergeRule,
    Origin,
    Run,
    Runtime,
    Visit,
    freeze,
    require_same_flow,
    thaw,
)
from toolhaft.integrations.langchain.context import NativeCall, Scope, context_of
from toolhaft.integrations.langchain.interrupts import pause, record_answers
from toolhaft.integrations.langgraph.approval import TARGET
from toolhaft.integrations.langgraph.channels import OVERWRITE
from toolhaft.tools import current_context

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


class FlowNode(Runnable[Any, Any]):
    """Makes one visit, under `invoke` or `ainvoke`. The node for START takes the graph's input."""

    def __init__(self, flow: CompiledFlow, node: str) -> None:
        self.name = self._node = node
        self._flow = flow

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return drive(self._visit(input, config or ensure_config(), BLOCKING))

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return await self._visit(input, config or ensure_config(), ASYNC)

    async def _visit(self, given: Any, config: RunnableConfig, driver: Driver) -> Command[Any] | None:
        flow, runtime = self._flow, self._flow.runtime
        scope = Scope(TARGET, config, state=())
        assert scope.task
        scope.run_id = scope.configurable.get("run_id")
        is_saved = scope.task.journal is not None
        ctx = current_context().over(context_of(TARGET, NativeCall(scope, self._node)))
        if self._node == START:
            run = runtime.begin(given, ctx)
        else:
            heading, position = given[SCHEDULE]
            if position.denial:
                return None
            if self._node not in position.ready:
                raise FlowError(f"node {self._node!r} is not due; a flow follows only its own edges", self._node)
            values = {name: freeze(value) for name, value in given.items() if name != SCHEDULE}
            run = Run(flow.plan, flow.origin(heading, is_saved), values, position)
            run.is_fresh = not is_saved
            flow.plan.state.check(run.values)
            if scope.task.resume_values():
                runtime.context(run, ctx)  # another tenant's answer must not be recorded
                await driver.offload(record_answers, scope.task, runtime.store, flow.resume_key)
        visit = await runtime.visit(run, self._node, ctx, driver)
        if visit.pending:
            raise await self._interrupt(visit.pending, driver)
        report: dict[str, Any] = {"outcome": list(visit.outcome(flow.plan))}
        if self._node == START:
            report["heading"] = flow.heading(run.origin, is_saved)
            visit.edits = run.values
        targets = () if visit.denial else (*flow.plan.node(self._node).edges, *visit.chosen)
        # The schedule comes first, as it can name the nodes of a conflict and a field's channel cannot.
        return Command(
            update=[*((channel, report) for channel in flow.followers), *self._field_writes(visit)],
            goto=[target for target in targets if target != END and target not in flow.joins],
        )

    def _field_writes(self, visit: Visit) -> list[tuple[str, Any]]:
        fields = self._flow.plan.state.fields
        edits = [
            (name, thaw(value) if fields[name].rule is MergeRule.REPLACE else {OVERWRITE: thaw(value)})
            for name, value in (visit.edits or {}).items()
            if not (name in visit.writes and fields[name].rule is MergeRule.REPLACE)
        ]
        return edits + [(name, thaw(value)) for name, value in visit.writes.items()]

    async def _interrupt(self, pending: Sequence[str], driver: Driver) -> GraphInterrupt:
        """One signal with an interrupt for each request."""
        interrupts = []
        for request_id in pending:
            try:
                pause(await driver.offload(self._flow.runtime.store.get, request_id))
            except GraphInterrupt as signal:
                interrupts += signal.args[0]
        return GraphInterrupt(interrupts)
