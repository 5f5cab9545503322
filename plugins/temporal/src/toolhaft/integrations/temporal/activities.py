"""The side with effects: node visits, and looking for decisions."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Callable
from typing import Any

from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from toolhaft import FlowError, ToolContext
from toolhaft.execution import in_thread
from toolhaft.flow import Run, Runtime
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
            activity.logger.error("%s", error, exc_info=error)
            raise to_failure(error) from None
        finally:
            beating.cancel()

    @activity.defn(name=activity_name(name, "decided"))
    async def decided(store_id: str, pending: list[str]) -> None:
        await in_thread(require_store, store_id)
        if {(await runtime.store.aget(request_id)).status for request_id in pending} == {"pending"}:
            raise ApplicationError(f"no decision yet on {', '.join(pending)}", category=ApplicationErrorCategory.BENIGN)

    return [visit, decided]


async def _beat(seconds: float) -> None:
    while True:
        activity.heartbeat()
        await asyncio.sleep(seconds)
