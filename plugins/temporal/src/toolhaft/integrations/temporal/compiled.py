"""A flow made ready for Temporal, and the worker that serves it."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import timedelta
from typing import Any
from urllib.parse import quote

from temporalio.client import Client
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.worker import Worker

from toolhaft import Executor, FlowError, IntegrationBase, ToolContext, ToolUsageError
from toolhaft.flow import Flow, LLMPort, Runtime
from toolhaft.integrations.temporal.activities import activities_for
from toolhaft.integrations.temporal.handle import FlowHandle
from toolhaft.integrations.temporal.parcels import inline_limit, pack_run
from toolhaft.integrations.temporal.protocol import Job
from toolhaft.integrations.temporal.workflows import workflow_for

TASK_QUEUE = "toolhaft"
_LONGEST_TASK_SECONDS = 10
# How long a run waits for the worker that last had it, which may be dead. Temporal's default is 10 s.
_STICKY_WAIT = timedelta(seconds=2)


class TemporalFlow:
    """Starts and follows runs. Give `workflow` and `activities` to a `Worker`, or use `flow_worker`.

    Args:
        executor: Its store must be the same on every host. With no port, whatever needs approval pauses.
        ctx: This worker's configurable values, which never travel through Temporal.
        node_timeout: Seconds after which a visit is started again.
        heartbeat_timeout: Seconds of silence after which a worker counts as dead.
        poll_interval: The longest that a decision in the store, or the end of its outage, goes unnoticed, in seconds.
    """

    def __init__(
        self,
        flow: Flow[Any],
        *,
        executor: Executor | None = None,
        ctx: ToolContext | None = None,
        max_steps: int = 100,
        model: LLMPort | None = None,
        node_timeout: float = 86_400,
        heartbeat_timeout: float = 30,
        poll_interval: float = 5,
    ) -> None:
        self._timings = (node_timeout, heartbeat_timeout, poll_interval)
        if not all(isinstance(seconds, int | float) and seconds > 0 for seconds in self._timings):
            raise ToolUsageError("node_timeout, heartbeat_timeout and poll_interval are seconds above 0")
        self._task_timeout = timedelta(seconds=min(heartbeat_timeout, _LONGEST_TASK_SECONDS))
        self._runtime = Runtime(flow, executor, max_steps=max_steps, model=model)
        self.workflow = workflow_for(self._runtime.plan)
        self.activities = activities_for(self._runtime, ctx)

    async def start(
        self,
        client: Client,
        state: Any = None,
        ctx: ToolContext | None = None,
        *,
        run_id: str | None = None,
        task_queue: str = TASK_QUEUE,
    ) -> FlowHandle:
        """Start a run for the tenant, user and roles of `ctx`.

        Its workflow id is its run id. If you chose that id and there is a tenant, it is `tenant/run_id`.
        """
        runtime, store = self._runtime, self._runtime.store
        run = runtime.begin(state, ctx, run_id)
        is_chosen = run_id or (ctx and ctx.run_id) or runtime.executor.host_context().run_id
        workflow_id = _workflow_id(run.origin.run_id, run.origin.tenant if is_chosen else None)
        packed, store_id = await store.database.offload(lambda: (pack_run(store, run), store.id))
        job = Job(packed, store_id, runtime.max_steps, *self._timings, inline_limit=inline_limit(runtime.plan))
        try:
            await client.start_workflow(
                runtime.plan.name, job, id=workflow_id, task_queue=task_queue, task_timeout=self._task_timeout
            )
        except WorkflowAlreadyStartedError:
            raise FlowError(f"a run with the id {run.origin.run_id!r} is still going") from None
        return self.handle(client, workflow_id)

    def handle(self, client: Client, run_id: str, *, tenant: str | None = None) -> FlowHandle:
        """A run that was started earlier, by its workflow id, or by its `tenant` and the run id that you chose."""
        return FlowHandle(self._runtime, client.get_workflow_handle(_workflow_id(run_id, tenant)))


def _workflow_id(run_id: str, tenant: str | None) -> str:
    return run_id if tenant is None else f"{quote(str(tenant), safe='')}/{run_id}"


def compile_flow(flow: Flow[Any], *, executor: Executor | None = None, **options: Any) -> TemporalFlow:
    """`flow` as a Temporal workflow. `TemporalFlow` describes the options."""
    return TemporalFlow(flow, executor=executor, **options)


def flow_worker(
    client: Client, flows: Iterable[TemporalFlow], *, task_queue: str = TASK_QUEUE, **options: Any
) -> Worker:
    """A Temporal `Worker` for these flows, which takes the other `options`."""
    flows = list(flows)
    options.setdefault("sticky_queue_schedule_to_start_timeout", _STICKY_WAIT)
    activities = [each for flow in flows for each in flow.activities]
    return Worker(
        client, task_queue=task_queue, workflows=[flow.workflow for flow in flows], activities=activities, **options
    )


class TemporalIntegration(IntegrationBase):
    """Compiles flows. Temporal has no agent loop, so it exports no tools."""

    def compile_flow(self, flow: Any, *, executor: Executor | None = None, **options: Any) -> TemporalFlow:
        return compile_flow(flow, executor=executor, **options)


INTEGRATION = TemporalIntegration()
"""The plugin's hooks, which its entry point names."""
