"""The side with effects: node visits, looking for decisions, and telling listeners."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from toolhaft import FlowError, StoreError, ToolContext
from toolhaft.execution import in_thread
from toolhaft.flow import Origin, Run, Runtime
from toolhaft.integrations.temporal.protocol import REFUSED, Job, activity_name, to_failure

_BEATS_PER_TIMEOUT = 4


def activities_for(runtime: Runtime[Any], ctx: ToolContext | None) -> list[Callable[..., Any]]:
    """The activities of one flow. `ctx` holds this worker's own settings."""
    name = runtime.plan.name

    def require_store(store_id: str) -> None:
        # Also reaches the database: if it is down, Temporal tries again later, and no node fails for it.
        runtime.store.feed_position()
        if runtime.store.id != store_id:
            raise ApplicationError(
                f"a worker refused the run: it uses a different store ({runtime.store.database.name}) from the one "
                "that the run began with, so it could repeat an approved call; give every host the same store",
                type=REFUSED,
            )

    @activity.defn(name=activity_name(name, "visit"))
    async def visit(job: Job, node: str) -> str:
        beating = asyncio.create_task(_beat(job.heartbeat_timeout / _BEATS_PER_TIMEOUT))
        try:
            await in_thread(require_store, job.store_id)
            try:
                run = Run.from_json(runtime.plan, json.loads(job.run))
            except FlowError as error:
                raise ApplicationError(f"a worker refused the run: {error}", type=REFUSED) from None
            return json.dumps((await runtime.visit(run, node, ctx)).to_json(runtime.plan))
        except FlowError as error:
            if _is_outage(error.__cause__):
                raise StoreError(str(error)) from None  # which Temporal tries again
            activity.logger.error("%s", error, exc_info=error)
            raise to_failure(error) from None
        finally:
            beating.cancel()

    @activity.defn(name=activity_name(name, "decided"))
    async def decided(store_id: str, pending: list[str]) -> None:
        await in_thread(require_store, store_id)
        if {(await runtime.store.aget(request_id)).status for request_id in pending} == {"pending"}:
            raise ApplicationError(f"no decision yet on {', '.join(pending)}", category=ApplicationErrorCategory.BENIGN)

    @activity.defn(name=activity_name(name, "report"))
    async def report(origin: list[Any], event_type: str, data: dict[str, Any]) -> None:
        run = Run(runtime.plan, Origin(*origin), {})
        with suppress(FlowError):  # a worker of another tenant, whose first visit fails the run and says so
            runtime.emit(event_type, run, runtime.context(run, ctx), detached=True, **data)

    return [visit, decided, report]


def _is_outage(cause: BaseException | None) -> bool:
    return (
        any(map(_is_outage, cause.exceptions)) if isinstance(cause, ExceptionGroup) else isinstance(cause, StoreError)
    )


async def _beat(seconds: float) -> None:
    while True:
        activity.heartbeat()
        await asyncio.sleep(seconds)
