"""The deterministic side: it schedules node visits and, while the state is small, merges their writes."""

from __future__ import annotations

import asyncio
import json
from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, ApplicationError

from toolhaft import FlowError
from toolhaft.flow import START, Plan, Run, Visit
from toolhaft.integrations.temporal.parcels import fits, is_reference
from toolhaft.integrations.temporal.protocol import (
    PAUSED_RUN,
    WAKE,
    Job,
    Standing,
    activity_name,
    from_failure,
    to_failure,
)

_CHECK_TIMEOUT = timedelta(seconds=10)


class _FlowWorkflow:
    plan: Plan[Any]

    def __init__(self) -> None:
        self._run: Run[Any] | None = None
        """The run, unless it is kept in the store."""
        self._paused: str | None = None
        self._woken = False

    @workflow.signal(name=WAKE)
    def wake(self) -> None:
        """Look at the store now. A signal decides nothing."""
        self._woken = True

    @workflow.query(name=PAUSED_RUN)
    def paused_run(self) -> str | None:
        return self._paused

    async def run_to_end(self, job: Job) -> str:
        standing = await self._advance(job, [])
        if job.since is None:
            await self._report_opening(job, standing, "flow.started")
        try:
            while standing.todo:
                standing = await self._step(job, standing)
                if standing.todo and workflow.info().is_continue_as_new_suggested():
                    workflow.continue_as_new(job)
        except (ActivityError, ApplicationError) as failure:
            error = from_failure(failure)
            await self._report_closing(job, standing, "flow.failed", error=type(error).__name__, node=error.node)
            raise
        await self._report_closing(job, standing, "flow.finished", status=standing.status, pending=[])
        return standing.run

    async def _step(self, job: Job, standing: Standing) -> Standing:
        self._woken = False
        standing = await self._advance(job, await self._visit_all(job, standing.todo))
        job.run = standing.run
        if standing.pending:
            job.has_paused = True
            await self._report_closing(job, standing, "flow.paused", status=standing.status, pending=standing.pending)
            await self._wait_for_decision(job, standing)
            await self._report_opening(job, standing, "flow.resumed")
        return standing

    async def _advance(self, job: Job, visits: list[str]) -> Standing:
        """Take a superstep's visits, if there are any. A workflow may not use the store, so an activity may have to."""
        if not any(map(is_reference, [job.run, *visits])):
            # A worker with another version of the flow fails here, which fails its task and leaves the run unharmed.
            run = self._run = self._run or Run.from_json(self.plan, json.loads(job.run))
            try:
                if visits:
                    run.advance([Visit.from_json(self.plan, json.loads(each)) for each in visits], job.max_steps)
                if fits(text := json.dumps(run.to_json()), job.inline_limit):
                    return Standing.of(run, text)
            except FlowError as error:
                raise to_failure(error) from None
        self._run = None
        standing: Standing = await self._start_activity(job, "advance", visits, "merging", Standing)
        return standing

    async def _report_opening(self, job: Job, standing: Standing, event_type: str) -> None:
        job.since = workflow.time()
        await self._report(standing, event_type, {})

    async def _report_closing(self, job: Job, standing: Standing, event_type: str, **data: Any) -> None:
        await self._report(standing, event_type, {"duration": workflow.time() - (job.since or 0), **data})

    async def _report(self, standing: Standing, event_type: str, data: dict[str, Any]) -> None:
        """Tell this worker's listeners. A local activity needs no trip to the server, and a replay skips it."""
        await workflow.execute_local_activity(
            activity_name(self.plan.name, "report"),
            args=[standing.origin, event_type, data],
            start_to_close_timeout=_CHECK_TIMEOUT,
        )

    async def _visit_all(self, job: Job, nodes: list[str]) -> list[str]:
        if nodes == [START] and not self.plan.start.route:
            return [json.dumps(Visit(START).to_json(self.plan))]  # there is nothing for a worker to do
        visits = [self._start_activity(job, "visit", node, node, str) for node in nodes]
        try:
            return list(await asyncio.gather(*visits))
        finally:
            for visit in visits:
                _abandon(visit)

    def _start_activity(self, job: Job, name: str, argument: object, summary: str, gives: type) -> asyncio.Task[Any]:
        return workflow.start_activity(
            activity_name(self.plan.name, name),
            args=[job, argument],
            result_type=gives,
            summary=summary,
            start_to_close_timeout=timedelta(seconds=job.node_timeout),
            heartbeat_timeout=timedelta(seconds=job.heartbeat_timeout),
            retry_policy=_patiently(job),
        )

    async def _wait_for_decision(self, job: Job, standing: Standing) -> None:
        """The check fails until a request is decided. Temporal's retries hold no worker and add no history."""
        check = workflow.start_activity(
            activity_name(self.plan.name, "decided"),
            args=[job.store_id, standing.pending],
            summary="waiting for a decision",
            start_to_close_timeout=_CHECK_TIMEOUT,
            retry_policy=_patiently(job),
        )
        self._paused = standing.run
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
        return await self.run_to_end(job)

    run.__qualname__ = "FlowWorkflow.run"  # Temporal refuses a method that looks local
    made = type("FlowWorkflow", (_FlowWorkflow,), {"plan": plan, "run": workflow.run(run)})
    # The sandbox would import the flow afresh, and only merge rules and validators of the user's run here.
    return workflow.defn(name=plan.name, sandboxed=False)(made)
