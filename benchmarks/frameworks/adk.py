"""ADK's dispatcher is its function call handler, which runs the plugins, callbacks and tracing around each call."""

from _dispatch import compare, harness, report  # isort: skip

import asyncio
import functools
import inspect

from google.adk.agents import InvocationContext, LlmAgent, RunConfig
from google.adk.events import Event
from google.adk.flows.llm_flows.functions import handle_function_calls_async
from google.adk.runners import InMemoryRunner
from google.adk.sessions import InMemorySessionService, Session
from google.adk.tools import FunctionTool
from google.adk.workflow import START as ADK_START
from google.adk.workflow import FunctionNode, Workflow
from google.genai import types
from pydantic import BaseModel

from toolhaft import tool
from toolhaft.flow import START, Flow
from toolhaft.integrations.adk import adk_tools, compile_flow, run_workflow

CALL = types.FunctionCall(id="call_1", name="add", args={"a": 1, "b": 2})
EVENT = Event(invocation_id="run", author="desk", content=types.ModelContent([types.Part(function_call=CALL)]))
NODES = 50


def dispatching(tools):
    context = InvocationContext(
        session_service=InMemorySessionService(),
        invocation_id="run",
        agent=LlmAgent(name="desk", tools=tools),
        session=Session(id="chat", app_name="bench", user_id="ann", events=[EVENT]),
        run_config=RunConfig(),
    )
    by_name = {each.name: each for each in tools}

    async def dispatch():
        return (await handle_function_calls_async(context, EVENT, by_name)).get_function_responses()[0].response

    return dispatch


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
