"""ADK's dispatcher is its function call handler, which runs the plugins, callbacks and tracing around each call."""

from google.adk.agents import InvocationContext, LlmAgent, RunConfig
from google.adk.events import Event
from google.adk.flows.llm_flows.functions import handle_function_calls_async
from google.adk.sessions import InMemorySessionService, Session
from google.genai import types

CALL = types.FunctionCall(id="call_1", name="add", args={"a": 1, "b": 2})
EVENT = Event(invocation_id="run", author="desk", content=types.ModelContent([types.Part(function_call=CALL)]))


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
