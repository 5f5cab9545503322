"""The deterministic side: it schedules node visits and merges their writes, with the core's rules."""

from __future__ import annotations

import asyncio
import json
from dataclasses import replace
from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.common import RetryPolicy

from toolhaft import FlowError
from toolhaft.flow import Plan, Run, Visit
from toolhaft.integrations.temporal.protocol import PAUSED_RUN, WAKE, Job, activity_name, to_failure

_CHECK_TIMEOUT = timedelta(seconds=10)


class _FlowWorkflow:
    plan: Plan[Any]

    def __init__(self) -> None:
        self._paused: Run[Any] | None = None
        self._woken = False

    @workflow.signal(name=WAKE)
    def wake(self) -> None:
        """Look at the store now. A signal decides nothing."""
        self._woken = True

    @workflow.query(name=PAUSED_RUN)
    def paused_run(self) -> str | None:
        return json.dumps(self._paused.to_json()) if self._paused else None

    async def drive(self, job: Job) -> str:
        # A worker with another version of the flow fails here, which fails its task and leaves the run unharmed.
        run = Run.from_json(self.plan, json.loads(job.run))
        while run.todo:
            self._woken = False
            visits = await self._visit_all(replace(job, run=json.dumps(run.to_json())), run.todo)
            try:
                run.advance([Visit.from_json(self.plan, json.loads(visit)) for visit in visits], job.max_steps)
            except FlowError as error:
                raise to_failure(error) from None
            if run.pending:
                await self._wait_for_decision(job, run)
            if run.todo and workflow.info().is_continue_as_new_suggested():
                workflow.continue_as_new(replace(job, run=json.dumps(run.to_json())))
        return json.dumps(run.to_json())

    async def _visit_all(self, job: Job, nodes: list[str]) -> list[Any]:
        visits = [
            workflow.start_activity(
                activity_name(self.plan.name, "visit"),
                args=[job, node],
                summary=node,
                start_to_close_timeout=timedelta(seconds=job.node_timeout),
                heartbeat_timeout=timedelta(seconds=job.heartbeat_timeout),
            )
            for node in nodes
        ]
        try:
            return await asyncio.gather(*visits)
        finally:
            for visit in visits:
                visit.cancel()

    async def _wait_for_decision(self, job: Job, run: Run[Any]) -> None:
        """The check fails until a request is decided. Temporal's retries hold no worker and add no history."""
        interval = timedelta(seconds=job.poll_interval)
        check = workflow.start_activity(
            activity_name(self.plan.name, "decided"),
            args=[job.store_id, run.pending],
            summary="waiting for a decision",
            start_to_close_timeout=_CHECK_TIMEOUT,
            retry_policy=RetryPolicy(min(timedelta(seconds=1), interval), 1.5, interval),
        )
        self._paused = run
        await workflow.wait_condition(lambda: self._woken or check.done())
        self._paused = None
        check.cancel()


def workflow_for(plan: Plan[Any]) -> type:
    """A workflow class whose type is the flow's name."""

    # Temporal takes an annotated `self` for the first argument.
    async def run(self, job: Job) -> Any:  # type: ignore[no-untyped-def]
        return await self.drive(job)

    run.__qualname__ = "FlowWorkflow.run"  # Temporal refuses a method that looks local
    made = type("FlowWorkflow", (_FlowWorkflow,), {"plan": plan, "run": workflow.run(run)})
    # The sandbox would import the flow afresh, and only merge rules and validators of the user's run here.
    return workflow.defn(name=plan.name, sandboxed=False)(made)
