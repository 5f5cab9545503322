"""A client's view of one run."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from typing import Any

from temporalio.client import WorkflowFailureError, WorkflowHandle, WorkflowQueryFailedError
from temporalio.service import RPCError, RPCStatusCode

from toolhaft import FlowError
from toolhaft.flow import Decisions, FlowResult, Run, Runtime, waits_for_reviewer
from toolhaft.integrations.temporal.parcels import unpack
from toolhaft.integrations.temporal.protocol import PAUSED_RUN, REFUSED, WAKE, from_failure

# One refusal may come from one stray worker among good ones.
_REFUSALS_BEFORE_TELLING = 3


class FlowHandle:
    """Follows a run, from any process that shares its store. `workflow` is Temporal's own handle."""

    def __init__(self, runtime: Runtime[Any], workflow: WorkflowHandle[Any, Any]) -> None:
        self._runtime = runtime
        self.workflow = workflow

    async def result(self) -> FlowResult[Any]:
        """Wait through any pauses until the run is done or denied."""
        return await self._follow(stop_at_pause=False)

    async def wait(self) -> FlowResult[Any]:
        """Wait until the run is done, denied or paused.

        Raises:
            FlowError: The run failed. Or it waits on, as workers keep refusing it or an approved call cannot start.
        """
        return await self._follow(stop_at_pause=True)

    async def resume(self, decisions: Decisions) -> FlowResult[Any]:
        """Answer the first pending request, or several by their ids, and `wait`."""
        pending = [request.id for request in (await self._pause() or await self.wait()).pending]
        await self._runtime.store.database.offload(self._runtime.decide, pending, decisions)
        with suppress(RPCError):  # the run finds the decision without this, and may have ended by now
            await self.workflow.signal(WAKE)
        return await self.wait()

    async def _follow(self, stop_at_pause: bool) -> FlowResult[Any]:
        ended = asyncio.ensure_future(self._ended())
        watch = asyncio.ensure_future(self._watch(stop_at_pause))
        try:
            await asyncio.wait([ended, watch], return_when=asyncio.FIRST_COMPLETED)
            return (ended if ended.done() else watch).result()
        finally:
            ended.cancel()
            watch.cancel()

    async def _ended(self) -> FlowResult[Any]:
        try:
            return (await self._unpack(await self.workflow.result())).result()
        except WorkflowFailureError as error:
            raise from_failure(error.cause) from error

    async def _unpack(self, parcel: str) -> Run[Any]:
        store = self._runtime.store
        return Run.from_json(self._runtime.plan, await store.database.offload(unpack, store, parcel))

    async def _watch(self, stop_at_pause: bool) -> FlowResult[Any]:
        delay, first_seen = 0.02, dict[str, int]()
        while True:
            await asyncio.sleep(delay := min(delay * 1.5, 1))
            description = (await self.workflow.describe()).raw_description
            if description.pending_workflow_task.attempt >= _REFUSALS_BEFORE_TELLING:
                await self._raise_task_failure()
            for pending in description.pending_activities:
                failure = pending.last_failure
                # The cause of an earlier failure may have been mended since.
                is_new = pending.attempt > first_seen.setdefault(pending.activity_id, pending.attempt)
                is_repeated = is_new and pending.attempt >= _REFUSALS_BEFORE_TELLING
                if is_repeated and failure.application_failure_info.type == REFUSED:
                    raise FlowError(failure.message)
                if (
                    stop_at_pause
                    and pending.activity_type.name.endswith(".decided")
                    and (result := await self._pause())
                ):
                    return result

    async def _raise_task_failure(self) -> None:
        """Say why workers cannot schedule the run, as when they have another version of the flow."""
        reason = None
        async for event in self.workflow.fetch_history_events():
            if event.HasField("workflow_task_failed_event_attributes"):
                reason = event.workflow_task_failed_event_attributes.failure.message
            elif event.HasField("workflow_task_completed_event_attributes"):
                reason = None
        if reason:
            raise FlowError(f"a worker refused the run: {reason}")

    async def _pause(self) -> FlowResult[Any] | None:
        """The paused run, unless it is about to move on."""
        try:
            saved = await self.workflow.query(PAUSED_RUN)
        except WorkflowQueryFailedError as error:
            raise FlowError(f"a worker cannot read the run: {error}") from error
        except RPCError as error:
            if error.status not in (
                RPCStatusCode.DEADLINE_EXCEEDED,
                RPCStatusCode.CANCELLED,
                RPCStatusCode.FAILED_PRECONDITION,
            ):
                raise
            return None  # no worker is up just now
        if saved is None:
            return None
        run = await self._unpack(saved)
        requests = await self._runtime.requests(run, run.pending)
        return run.result(requests) if all(map(waits_for_reviewer, requests)) else None
