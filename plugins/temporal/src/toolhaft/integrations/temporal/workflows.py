"""The deterministic side: it schedules node visits and merges their writes, with the core's rules."""

from __future__ import annotations

import asyncio
import json
from dataclasses import replace
from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, ApplicationError

from toolhaft import FlowError
from toolhaft.flow import START, Plan, Run, Visit
from toolhaft.integrations.temporal.protocol import PAUSED_RUN, WAKE, Job, activity_name, from_failure, to_failure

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
        if job.since is None:
            await self._report_opening(job, run, "flow.started")
        try:
            while run.todo:
                await self._step(job, run)
                if run.todo and workflow.info().is_continue_as_new_suggested():
                    workflow.continue_as_new(replace(job, run=json.dumps(run.to_json())))
        except (ActivityError, ApplicationError) as failure:
            error = from_failure(failure)
            await self._report_closing(job, run, "flow.failed", error=type(error).__name__, node=error.node)
            raise
        await self._report_closing(job, run, "flow.finished", status=run.status, pending=[])
        return json.dumps(run.to_json())

    async def _step(self, job: Job, run: Run[Any]) -> None:
        self._woken = False
        try:
            run.advance(await self._visit_all(job, run), job.max_steps)
        except FlowError as error:
            raise to_failure(error) from None
        if run.pending:
            await self._report_closing(job, run, "flow.paused", status=run.status, pending=run.pending)
            await self._wait_for_decision(job, run)
            await self._report_opening(job, run, "flow.resumed")

    async def _report_opening(self, job: Job, run: Run[Any], event_type: str) -> None:
        job.since = workflow.time()
        await self._report(run, event_type, {})

    async def _report_closing(self, job: Job, run: Run[Any], event_type: str, **data: Any) -> None:
        await self._report(run, event_type, {"duration": workflow.time() - (job.since or 0), **data})

    async def _report(self, run: Run[Any], event_type: str, data: dict[str, Any]) -> None:
        """Tell this worker's listeners. A local activity needs no trip to the server, and a replay skips it."""
        await workflow.execute_local_activity(
            activity_name(self.plan.name, "report"),
            args=[run.origin, event_type, data],
            start_to_close_timeout=_CHECK_TIMEOUT,
        )

    async def _visit_all(self, job: Job, run: Run[Any]) -> list[Visit]:
        if run.todo == [START] and not self.plan.start.route:
            return [Visit(START)]  # there is nothing for a worker to do
        job = replace(job, run=json.dumps(run.to_json()))
        visits = [
            workflow.start_activity(
                activity_name(self.plan.name, "visit"),
                args=[job, node],
                summary=node,
                start_to_close_timeout=timedelta(seconds=job.node_timeout),
                heartbeat_timeout=timedelta(seconds=job.heartbeat_timeout),
                retry_policy=_patiently(job),
            )
            for node in run.todo
        ]
        try:
            return [Visit.from_json(self.plan, json.loads(visit)) for visit in await asyncio.gather(*visits)]
        finally:
            for visit in visits:
                _abandon(visit)

    async def _wait_for_decision(self, job: Job, run: Run[Any]) -> None:
        """The check fails until a request is decided. Temporal's retries hold no worker and add no history."""
        check = workflow.start_activity(
            activity_name(self.plan.name, "decided"),
            args=[job.store_id, run.pending],
            summary="waiting for a decision",
            start_to_close_timeout=_CHECK_TIMEOUT,
            retry_policy=_patiently(job),
        )
        self._paused = run
        await workflow.wait_condition(lambda: self._woken or check.done())
        self._paused = None
        _abandon(check)


def _abandon(activity: asyncio.Task[Any]) -> None:
    """Cancel an activity. It then ends in an error, which asyncio would log if nobody read it."""
    activity.cancel()
    activity.add_done_callback(lambda ended: ended.cancelled() or ended.exception())


def _patiently(job: Job) -> RetryPolicy:
    """Try for ever, and never wait longer than `poll_interval`."""
    longest = timedelta(seconds=job.poll_interval)
    return RetryPolicy(min(timedelta(seconds=1), longest), 1.5, longest)


def workflow_for(plan: Plan[Any]) -> type:
    """A workflow class whose type is the flow's name."""

    # Temporal takes an annotated `self` for the first argument.
    async def run(self, job: Job) -> Any:  # type: ignore[no-untyped-def]
        return await self.drive(job)

    run.__qualname__ = "FlowWorkflow.run"  # Temporal refuses a method that looks local
    made = type("FlowWorkflow", (_FlowWorkflow,), {"plan": plan, "run": workflow.run(run)})
    # The sandbox would import the flow afresh, and only merge rules and validators of the user's run here.
    return workflow.defn(name=plan.name, sandboxed=False)(made)
