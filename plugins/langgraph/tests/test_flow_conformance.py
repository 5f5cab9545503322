from contextlib import asynccontextmanager
from types import SimpleNamespace

from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

from toolhaft.flow import compile_flow
from toolhaft.integrations.langgraph import run_compiled
from toolhaft.testing.conformance.flows import FlowConformance


class TestFlows(FlowConformance):
    @asynccontextmanager
    async def open_flow(self, flow, executor):
        async with AsyncSqliteSaver.from_conn_string(":memory:") as saver:
            app = compile_flow(flow, "langgraph", executor=executor).compile(saver)
            config = {"configurable": {"thread_id": "t"}}
            yield SimpleNamespace(
                start=lambda state: run_compiled(app, state, config),
                resume=lambda paused, decision: run_compiled(app, decision, config),
                retry=lambda paused: run_compiled(app, None, config),
            )
