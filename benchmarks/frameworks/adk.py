"""An exported tool beside a native one, in ADK."""

from _dispatch import compare, harness, report  # isort: skip

import asyncio
import functools
import inspect

from dispatchers.adk import dispatching
from google.adk.runners import InMemoryRunner
from google.adk.tools import FunctionTool
from google.adk.workflow import START as ADK_START
from google.adk.workflow import FunctionNode, Workflow
from google.genai import types
from pydantic import BaseModel

from toolhaft import tool
from toolhaft.flow import START, Flow
from toolhaft.integrations.adk import adk_tools, compile_flow, run_workflow

NODES = 50


def threaded(function):
    """ADK runs a sync tool on the event loop."""

    @functools.wraps(function)
    async def in_thread(**arguments):
        return await asyncio.to_thread(function, **arguments)

    return function if inspect.iscoroutinefunction(function) else in_thread


class Count(BaseModel):
    total: int = 0


def our_chain():
    async def step(state):
        return {"total": state.total + 1}

    flow, previous = Flow("chain", Count), START
    for name in (f"step_{number}" for number in range(NODES)):
        flow.node(name, step).edge(previous, name)
        previous = name
    workflow = compile_flow(flow)

    async def run():
        assert (await run_workflow(workflow, {})).state.total == NODES

    return run


def native_chain():
    async def step(ctx):
        ctx.state["total"] = ctx.state.get("total", 0) + 1

    nodes = [FunctionNode(func=step, name=f"step_{number}") for number in range(NODES)]
    runner = InMemoryRunner(node=Workflow(name="chain", edges=[(ADK_START, *nodes)]))

    async def run():
        session = await runner.session_service.create_session(app_name=runner.app_name, user_id="ann")
        turn = runner.run_async(user_id="ann", session_id=session.id, new_message=types.UserContent("Go."))
        assert [event async for event in turn][-1].actions.state_delta["total"] == NODES

    return run


compare(
    "ADK",
    lambda functions: dispatching(adk_tools(map(tool, functions))),
    lambda functions: dispatching([FunctionTool(threaded(function)) for function in functions]),
)
report(f"ADK: a flow of {NODES} nodes", *harness.medians(our_chain(), native_chain(), calls=2), "a static Workflow")
