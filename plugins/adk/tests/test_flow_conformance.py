from contextlib import asynccontextmanager
from types import SimpleNamespace

from toolhaft.flow import compile_flow
from toolhaft.integrations.adk import resume_message, run_workflow
from toolhaft.testing.conformance.flows import FlowConformance


class TestFlows(FlowConformance):
    @asynccontextmanager
    async def open_flow(self, flow, executor):
        workflow = compile_flow(flow, "adk", executor=executor)
        yield SimpleNamespace(
            start=lambda state: run_workflow(workflow, state),
            resume=lambda paused, decision: run_workflow(workflow, resume_message(paused.pending[0].id, decision)),
            retry=lambda paused: run_workflow(workflow, resume_message(paused.pending[0].id)),
        )
