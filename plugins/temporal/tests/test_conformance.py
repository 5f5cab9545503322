from contextlib import asynccontextmanager
from types import SimpleNamespace
from uuid import uuid4

import pytest
from temporalio.client import Client

from toolhaft.flow import compile_flow
from toolhaft.integrations.temporal import flow_worker
from toolhaft.testing.conformance.flows import FlowConformance


class TestFlows(FlowConformance):
    at_once = 10

    @pytest.fixture(autouse=True)
    def _server(self, address):
        self.address = address

    @asynccontextmanager
    async def open_flow(self, flow, executor):
        client, name = await Client.connect(self.address), uuid4().hex
        compiled, handles = compile_flow(flow, "temporal", executor=executor, poll_interval=0.5), []

        async def start(state):
            handles.append(await compiled.start(client, state, task_queue=name))
            return await handles[0].wait()

        async with flow_worker(client, [compiled], task_queue=name):
            yield SimpleNamespace(
                start=start,
                resume=lambda paused, decision: compiled.handle(client, paused.run_id).resume(decision),
                retry=lambda paused: handles[0].wait(),
            )
