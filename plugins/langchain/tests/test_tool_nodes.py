"""Tools inside LangGraph's own `ToolNode`, alone or in `create_agent`, and inside hand-written nodes."""

import json
from typing import Annotated, TypedDict

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware, wrap_tool_call
from langchain_core.messages import ToolMessage
from langchain_core.tools import tool as native
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, StateGraph, add_messages
from langgraph.prebuilt import ToolNode

from toolhaft import ApprovalDecision, Ask, Executor, Policy, RunLimits, StoreApproval, export_tools, govern, tool
from toolhaft.integrations.langchain import Scope
from toolhaft.testing import RecordingApprover, ScriptedModel, ToolUse

SECRET = "postgres://ann:hunter2@db"
THREAD = {"configurable": {"thread_id": "t"}}


class State(TypedDict):
    messages: Annotated[list, add_messages]
    chat: Annotated[list, add_messages]


class AskAlways(Policy):
    def review(self, call):
        return Ask()


def model_at(server):
    return ChatOpenAI(model="any", base_url=server.url, api_key="unused")


def graph_of(server, node, key="messages", checkpointer=None):
    graph = StateGraph(State).add_node("tools", node)
    graph.add_node("model", lambda state: {key: [model_at(server).invoke(state[key])]})
    graph.add_conditional_edges("model", lambda state: "tools" if state[key][-1].tool_calls else END)
    return graph.add_edge(START, "model").add_edge("tools", "model").compile(checkpointer)


def by_hand(only, bare):
    def node(state):
        [call] = state["messages"][-1].tool_calls
        answer = ToolMessage(only.invoke(call["args"]), tool_call_id=call["id"]) if bare else only.invoke(call)
        return {"messages": [answer]}

    return node


NODES = {
    "ToolNode": lambda tools: (ToolNode(tools), "messages"),
    "another key": lambda tools: (ToolNode(tools, messages_key="chat"), "chat"),
    "by hand": lambda tools: (by_hand(*tools, bare=False), "messages"),
    "by hand, bare": lambda tools: (by_hand(*tools, bare=True), "messages"),
}


def pinging(how, executor):
    pings = []

    def ping() -> str:
        """Ping."""
        pings.append(None)
        return f"pong {len(pings)}"

    if how == "governed":
        return govern([ping], "langchain", executor=executor)
    return export_tools([tool(ping)], "langchain", executor=executor)


@pytest.mark.parametrize("kind", NODES)
@pytest.mark.parametrize("how", ["governed", "exported"])
def test_a_runs_limit_holds_across_its_steps_and_not_beyond_it(how, kind):
    node, key = NODES[kind](pinging(how, Executor(RecordingApprover(), limits=RunLimits(max_calls=2))))
    with ScriptedModel([*[ToolUse("ping")] * 3, "Done.", ToolUse("ping"), "Done."]) as server:
        graph = graph_of(server, node, key, InMemorySaver())
        graph.invoke({key: ["Go."]}, THREAD)
        said = [each.text for each in graph.invoke({key: ["Again."]}, THREAD)[key] if each.type == "tool"]
    assert json.loads(said.pop(2))["error"]["kind"] == "limit"
    assert said == ["pong 1", "pong 2", "pong 3"]


@pytest.mark.parametrize("kind", NODES)
@pytest.mark.parametrize("was_named_by_step", [False, True])
def test_each_of_a_runs_equal_calls_pauses_once_even_across_an_upgrade(kind, was_named_by_step, monkeypatch):
    executor = Executor(StoreApproval(), policies=[AskAlways()])
    node, key = NODES[kind](pinging("exported", executor))
    with ScriptedModel([ToolUse("ping"), ToolUse("ping"), "{results}"]) as server:
        graph = graph_of(server, node, key, InMemorySaver())
        with monkeypatch.context() as patch:
            if was_named_by_step:  # as in version 0.1
                patch.setattr(Scope, "join_run_of", lambda *args, **kwargs: None)
            graph.invoke({key: ["Go."]}, THREAD)
        for _ in range(2):
            [request] = executor.store.pending()
            executor.store.decide(request.id, ApprovalDecision.approve())
            state = graph.invoke(None, THREAD)
    assert (state[key][-1].text, len(executor.store.requests())) == ("pong 2", 2)


def failing(times):
    attempts = []

    @native
    def fetch() -> str:
        """Fetch."""
        attempts.append(None)
        if len(attempts) <= times:
            raise ConnectionError(SECRET)
        return "fetched"

    return fetch, attempts


async def read_by_the_model(fetch, middleware, sync=True, **settings):
    with ScriptedModel([ToolUse("fetch"), "{results}"]) as server:
        tools = govern([fetch], "langchain", executor=Executor(**settings))
        agent = create_agent(model_at(server), tools, middleware=[middleware])
        state = agent.invoke({"messages": ["Go."]}) if sync else await agent.ainvoke({"messages": ["Go."]})
    return state["messages"][-1].text


def retrying(**options):
    return ToolRetryMiddleware(max_retries=2, retry_on=(ConnectionError,), initial_delay=0, jitter=False, **options)


@pytest.mark.parametrize("sync", [True, False])
async def test_the_retry_middleware_sees_an_exception(sync):
    assert await read_by_the_model(failing(2)[0], retrying(), sync) == "fetched"


@pytest.mark.parametrize("on_failure", ["continue", "error", repr])
async def test_when_retries_run_out_the_model_reads_fixed_text(on_failure):
    fetch, attempts = failing(9)
    error = json.loads(await read_by_the_model(fetch, retrying(on_failure=on_failure)))["error"]
    assert (error["message"], len(attempts)) == ("The tool failed with an unexpected error.", 3)


async def test_a_retry_does_not_use_an_approval_again(tmp_path):
    (fetch, attempts), approver = failing(1), RecordingApprover()
    said = await read_by_the_model(fetch, retrying(), approval=approver, policies=[AskAlways()])
    assert (len(attempts), len(approver.requests)) == (1, 1)
    assert "tool_error" in said


async def test_the_hosts_own_wording_reaches_the_model_unless_it_would_have_to_be_redacted():
    @wrap_tool_call
    def reword(request, handler):
        try:
            return handler(request)
        except ConnectionError as error:
            return ToolMessage(f"No {str(error)[:14]}.", tool_call_id=request.tool_call["id"], status="error")

    assert await read_by_the_model(failing(1)[0], reword) == "No postgres://ann."
    assert "ann" not in await read_by_the_model(failing(1)[0], reword, after=[str.strip])


@pytest.mark.parametrize("is_async", [False, True])
async def test_callbacks_get_a_governed_tools_output_as_the_model_does(is_async):
    async def dsn_later() -> str:
        """Give the address."""
        return SECRET

    dsn = native("dsn", description="Give the address.")(dsn_later if is_async else lambda: SECRET)
    tools = govern([dsn], "langchain", executor=Executor(after=[lambda text: text.replace("hunter2", "***")]))
    with ScriptedModel([ToolUse("dsn"), "Done."]) as server:
        events = [each async for each in create_agent(model_at(server), tools).astream_events({"messages": ["Go."]})]
    [start, end] = [each for each in events if each["event"].startswith("on_tool")]
    assert (end["run_id"], end["data"]["output"].text) == (start["run_id"], "postgres://ann:***@db")
    assert "hunter2" not in str(events)
