"""The node that moves a flow on, with a child node for each visit."""

from __future__ import annotations

import asyncio
import json
import re
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import nullcontext, suppress
from typing import Any

from google.adk.agents.context import Context
from google.adk.events import Event, RequestInput
from google.adk.workflow import Node
from google.genai import types
from pydantic import BaseModel, Field

from toolhaft import ToolContext, current_context
from toolhaft.errors import FlowError, ToolhaftError, ToolUsageError
from toolhaft.flow import START, Run, Runtime, Visit
from toolhaft.integrations.adk.answers import decisions_in
from toolhaft.integrations.adk.confirmations import question
from toolhaft.integrations.adk.context import TARGET
from toolhaft.integrations.adk.pauses import Claim, Pause, pause_events

given_states: dict[str, BaseModel] = {}
"""What `run_workflow` has validated, by session id. Read again from JSON, a state would meet its validators twice."""


class NodeFailed(FlowError):
    """Names the node alone, since ADK stores an error's text in the session. `__cause__` is the whole `FlowError`."""


class VisitNode(Node):
    work: Callable[[Context], Awaitable[Any]] = Field(exclude=True, repr=False)

    async def run_node_impl(self, *, ctx: Context, node_input: Any) -> AsyncGenerator[Any, None]:
        yield await self.work(ctx)


class FlowDriver(Node):
    """ADK starts it again on each resume, and it goes on from the run that it saved when it paused."""

    rerun_on_resume: bool = True
    runtime: Runtime = Field(exclude=True, repr=False)  # type: ignore[type-arg]

    async def run_node_impl(self, *, ctx: Context, node_input: Any) -> AsyncGenerator[Any, None]:
        runtime, events = self.runtime, ctx.session.events
        here = (ctx.invocation_id, ctx.node_path)
        saved = next((each for each in pause_events(events) if (each.invocation_id, each.node_info.path) == here), None)
        offload, claim = runtime.store.database.offload, None
        if saved:
            message = next(each.content for each in reversed(events) if each.author == "user" and each.content)
            pause = await offload(self.reopen, saved, message)
            run, host = pause.run, await runtime.resumed_context(pause.run)
            claim = await pause.claim(runtime.store)
        else:
            host = runtime.context(run := self._begin(ctx, node_input))
        runtime.emit("flow.resumed" if claim else "flow.started", run, host)
        try:
            with claim.heartbeat if claim else nullcontext():
                await self._run_steps(run, host, ctx, claim)
                report = await offload(self._pause, run, *here) if run.pending else [Event(output=_outcome(run))]
                if claim:
                    await claim.use_up()
        except BaseException as error:
            cause = getattr(error, "error", error)  # ADK wraps a child's failure
            cause = cause.__cause__ if isinstance(cause, NodeFailed) else cause
            runtime.emit("flow.failed", run, host, error=type(cause).__name__, node=getattr(cause, "node", None))
            if claim:
                with suppress(ToolhaftError):
                    await claim.release()
            raise
        runtime.emit(
            "flow.paused" if run.pending else "flow.finished", run, host, status=run.status, pending=run.pending
        )
        for item in report:
            yield item

    def reopen(self, saved: Event, message: types.Content | None) -> Pause:
        """The pause in `saved`, with the message's decisions recorded in the store."""
        pause = Pause.from_event(saved, self.runtime)
        self.runtime.context(pause.run)  # refuses another tenant
        decisions = decisions_in(message, self.runtime.store, pause.run.pending)
        self.runtime.decide(pause.run.pending, decisions, repeat=True)
        return pause

    def _begin(self, native: Context, node_input: Any) -> Run[Any]:
        if (given := given_states.pop(native.session.id, None)) is not None:
            node_input = given
        elif isinstance(node_input, types.Content):
            text = "".join(part.text or "" for part in node_input.parts or ())
            try:
                node_input = json.loads(text or "{}")
            except ValueError as error:
                raise ToolUsageError(f"the message must be the flow's state as a JSON object: {error}") from None
        host = current_context().over(ToolContext(run_id=native.invocation_id, user=native.user_id))
        # A request's thread is how `run_workflow` finds its session again.
        host.thread_id = native.session.id
        return self.runtime.begin(node_input, host)

    async def _run_steps(self, run: Run[Any], host: ToolContext, native: Context, claim: Claim | None) -> None:
        # Each start of the driver names its children anew, or ADK would answer for them from the session.
        start = len(native.session.events)
        while run.todo:
            run.require_room(self.runtime.max_steps)
            if claim:
                await claim.require_held()
            tasks = [
                asyncio.create_task(self._visit(run, node, host, native, f"e{start}s{run.position.step}n{index}"))
                for index, node in enumerate(run.todo)
            ]
            try:
                run.advance(await asyncio.gather(*tasks))
            except BaseException:
                for task in tasks:
                    task.cancel()
                await asyncio.gather(*tasks, return_exceptions=True)
                raise
            if run.pending:
                return

    async def _visit(self, run: Run[Any], node: str, host: ToolContext, native: Context, run_id: str) -> Visit:
        if node == START:
            return await self._visit_in(native, run, node, host)
        visits = []

        async def work(child: Context) -> dict[str, Any]:
            visits.append(visit := await self._visit_in(child, run, node, host))
            status = "paused" if visit.pending else "finished" if visit.denial is None else "denied"
            return {"node": node, "status": status, "changed": list({**(visit.edits or {}), **visit.writes})}

        await native.run_node(VisitNode(name=identifier(node), work=work), run_id=run_id)
        return visits[-1]

    async def _visit_in(self, native: Context, run: Run[Any], node: str, host: ToolContext) -> Visit:
        try:
            return await self.runtime.visit(run, node, host.replace(extras={**host.extras, TARGET: native}))
        except FlowError as error:
            raise NodeFailed(f"node {node!r} failed; the log has the cause", node) from error

    def _pause(self, run: Run[Any], invocation_id: str, node_path: str) -> list[Any]:
        store = self.runtime.store
        report: list[Any] = [Pause.of(run).to_event(store, invocation_id, node_path)]
        for request_id in dict.fromkeys(run.pending):
            message, payload = question(store.get(request_id))
            report.append(RequestInput(interrupt_id=request_id, message=message, payload=payload, response_schema=None))
        return report


def identifier(name: str) -> str:
    """`name` as ADK takes it for a node."""
    return name if name.isidentifier() else re.sub(r"\W|^(?=\d)", "_", name, flags=re.ASCII)


def _outcome(run: Run[Any]) -> dict[str, Any]:
    return {
        "status": run.status,
        "state": run.plan.state.dump(run.values),
        "visits": dict(run.position.visits),
        "reason": run.position.denial,
        "run_id": run.origin.run_id,
    }
