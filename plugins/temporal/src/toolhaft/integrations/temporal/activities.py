"""The side with effects: node visits, merging large states, looking for decisions, and telling listeners."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from toolhaft import FlowError, StoreError, ToolContext
from toolhaft.flow import Origin, Run, Runtime, Visit, waits_for_reviewer
from toolhaft.integrations.temporal.parcels import pack_run, pack_visit, unpack
from toolhaft.integrations.temporal.protocol import Job, Standing, activity_name, refusal, to_failure

_BEATS_PER_TIMEOUT = 4


def activities_for(runtime: Runtime[Any], ctx: ToolContext | None) -> list[Callable[..., Any]]:
    """The activities of one flow. `ctx` holds this worker's own settings."""
    plan, store, offload = runtime.plan, runtime.store, runtime.store.database.offload
    name = plan.name

    def require_store(store_id: str) -> None:
        # Also reaches the database: if it is down, Temporal tries again later, and no node fails for it.
        store.feed_position()
        if store.id != store_id:
            raise refusal(
                f"a worker refused the run: it uses a different store ({store.database.name}) from the one "
                "that the run began with, so it could repeat an approved call; give every host the same store"
            )

    @asynccontextmanager
    async def working_on(job: Job) -> AsyncIterator[Run[Any]]:
        beating = asyncio.create_task(_beat(job.heartbeat_timeout / _BEATS_PER_TIMEOUT))
        try:
            await offload(require_store, job.store_id)
            saved = await offload(unpack, store, job.run)
            try:
                run = Run.from_json(plan, saved)
            except FlowError as error:
                raise refusal(f"a worker refused the run: {error}") from None
            yield run
        except FlowError as error:
            if _is_outage(error.__cause__):
                raise StoreError(str(error)) from None  # which Temporal tries again
            activity.logger.error("%s", error, exc_info=error)
            raise to_failure(error) from None
        finally:
            beating.cancel()

    @activity.defn(name=activity_name(name, "visit"))
    async def visit(job: Job, node: str) -> str:
        async with working_on(job) as run:
            host = await runtime.resumed_context(run, ctx) if job.has_paused else runtime.context(run, ctx)
            try:
                visited = await runtime.visit(run, node, host)
            except FlowError as error:
                # A failed workflow cannot be resumed, so its approvals would be lost.
                requests = await runtime.requests(run, run.pending)
                if any(request.status == "approved" for request in requests):
                    raise refusal(f"{error}; an approval is still unused, so the node will be tried again") from None
                raise
            return await offload(pack_visit, store, run, visited)

    @activity.defn(name=activity_name(name, "advance"))
    async def advance(job: Job, visits: list[str]) -> Standing:
        async with working_on(job) as run:
            if not visits:
                return Standing.of(run, job.run)
            run.advance([Visit.from_json(plan, await offload(unpack, store, each)) for each in visits], job.max_steps)
            return Standing.of(run, await offload(pack_run, store, run))

    @activity.defn(name=activity_name(name, "decided"))
    async def decided(store_id: str, pending: list[str]) -> None:
        await offload(require_store, store_id)
        if await offload(lambda: all(waits_for_reviewer(store.get(request_id)) for request_id in pending)):
            raise ApplicationError(f"no decision yet on {pending[0]}", category=ApplicationErrorCategory.BENIGN)

    @activity.defn(name=activity_name(name, "report"))
    async def report(origin: list[Any], event_type: str, data: dict[str, Any]) -> None:
        run = Run(plan, Origin(*origin), {})
        with suppress(FlowError):  # a worker of another tenant, whose first visit fails the run and says so
            runtime.emit(event_type, run, runtime.context(run, ctx), detached=True, **data)

    return [visit, advance, decided, report]


def _is_outage(cause: BaseException | None) -> bool:
    return (
        any(map(_is_outage, cause.exceptions)) if isinstance(cause, ExceptionGroup) else isinstance(cause, StoreError)
    )


async def _beat(seconds: float) -> None:
    while True:
        activity.heartbeat()
        await asyncio.sleep(seconds)
