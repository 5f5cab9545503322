"""A chat that goes on while an approval is open, and pauses inside sub-agents, with exported tools alone."""

import json

import pytest
from langchain.agents import create_agent
from langchain_core.tools import tool as native
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import tools_condition

from toolhaft import ApprovalDecision, Executor, StoreApproval, tool, use_context
from toolhaft.compression import CompressionPolicy
from toolhaft.integrations.langchain import langchain_compress_middleware, langchain_tools
from toolhaft.testing import ScriptedModel, ToolUse

THREAD = {"configurable": {"thread_id": "t"}}
REFUND = ToolUse("refund", {"amount": 5})


@tool(confirm=True)
def refund(amount: int) -> str:
    return f"refunded {amount}"


@native
def ping() -> str:
    """Ping."""
    return "pong"


@pytest.fixture
def executor():
    return Executor(StoreApproval())


def agent_on(server, tools, checkpointer=None):
    return create_agent(ChatOpenAI(model="any", base_url=server.url, api_key="x"), tools, checkpointer=checkpointer)


def say(agent, text):
    return agent.invoke({"messages": [text]}, THREAD)


def results_sent(server):
    return [message["content"] for message in server.requests[-1].body["messages"] if message["role"] == "tool"]


def errors_sent(server):
    return [json.loads(text)["error"] for text in results_sent(server)]


def test_the_open_call_reads_pending_and_later_its_result(executor):
    with ScriptedModel([REFUND, "Still here.", "It is paid."]) as server:
        agent = agent_on(server, langchain_tools([refund], executor=executor), InMemorySaver())
        say(agent, "Refund 5.")
        assert say(agent, "Are you there?")["messages"][-1].text == "Still here."
        [request], [error] = executor.store.pending(), errors_sent(server)
        assert error["kind"] == "pending"
        assert request.id in error["message"]

        executor.store.decide(request.id, ApprovalDecision.approve())
        assert executor.resume_sync([refund], request.id).text == "refunded 5"
        say(agent, "And now?")
    assert results_sent(server) == ["refunded 5"]


def test_another_tenant_with_the_same_history_does_not_read_the_result(executor):
    with ScriptedModel([REFUND, "Still here."]) as server:
        agent = agent_on(server, langchain_tools([refund], executor=executor), InMemorySaver())
        with use_context(tenant="acme"):
            request_id = say(agent, "Refund 5.")["__interrupt__"][0].value["request_id"]
        executor.store.decide(request_id, ApprovalDecision.approve())
        executor.resume_sync([refund], request_id)
        with use_context(tenant="globex"):
            say(agent, "Are you there?")
    assert [error["kind"] for error in errors_sent(server)] == ["outcome_unknown"]


def test_a_call_beside_the_open_one_is_answered_too(executor):
    with ScriptedModel([[ToolUse("ping"), REFUND], "Still here."]) as server:
        agent = agent_on(server, [ping, *langchain_tools([refund], executor=executor)], InMemorySaver())
        say(agent, "Refund 5.")
        assert say(agent, "Are you there?")["messages"][-1].text == "Still here."
    assert [error["kind"] for error in errors_sent(server)] == ["outcome_unknown", "pending"]


def test_a_history_that_the_host_keeps_itself_goes_on(executor):
    with ScriptedModel([REFUND, "Still here."]) as server:
        agent = agent_on(server, langchain_tools([refund], executor=executor))
        agent.invoke({"messages": [*agent.invoke({"messages": ["Refund 5."]})["messages"], "Are you there?"]})
    assert [error["kind"] for error in errors_sent(server)] == ["pending"]


async def test_a_compressed_async_chat_goes_on(executor):
    middleware = [langchain_compress_middleware(CompressionPolicy(max_tokens=700))]
    with ScriptedModel([REFUND, *["Still here."] * 4]) as server:
        model = ChatOpenAI(model="any", base_url=server.url, api_key="x")
        tools = langchain_tools([refund], executor=executor)
        agent = create_agent(model, tools, middleware=middleware, checkpointer=InMemorySaver())
        await agent.ainvoke({"messages": ["Refund 5."]}, THREAD)
        for number in range(4):
            state = await agent.ainvoke({"messages": [f"Hello {number}? " * 70]}, THREAD)
    assert state["messages"][-1].text == "Still here."
    assert "pending" in server.requests[1].text
    assert "Hello 1? " * 70 not in server.requests[-1].text
    assert not server.refusals


def test_a_graph_with_a_hand_written_node_goes_on(executor):
    [exported] = langchain_tools([refund], executor=executor)
    with ScriptedModel([[ToolUse("ping"), REFUND], "Still here."]) as server:
        model = ChatOpenAI(model="any", base_url=server.url, api_key="x").bind_tools([ping, exported])
        graph = StateGraph(MessagesState).add_node("model", lambda state: {"messages": model.invoke(state["messages"])})
        graph.add_node("tools", lambda state: {"messages": exported.invoke(state["messages"][-1].tool_calls[-1])})
        app = graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).compile(InMemorySaver())
        say(app, "Refund 5.")
        say(app, "Are you there?")
    assert [error["kind"] for error in errors_sent(server)] == ["outcome_unknown", "pending"]


@pytest.mark.parametrize("writes_again", [False, True], ids=["resumed", "written to"])
@pytest.mark.parametrize("as_tool", [native, lambda func: langchain_tools([tool(func)])[0]], ids=["its", "ours"])
def test_a_pause_in_a_sub_agent_travels_outward(executor, as_tool, writes_again):
    with ScriptedModel([REFUND, "{results}"]) as inner, ScriptedModel([ToolUse("ask_billing"), "Done."]) as outer:
        billing = agent_on(inner, langchain_tools([refund], executor=executor))

        def ask_billing() -> str:
            """Ask the billing agent."""
            return billing.invoke({"messages": ["Refund 5."]})["messages"][-1].text

        agent = agent_on(outer, [as_tool(ask_billing)], InMemorySaver())
        request_id = say(agent, "Refund 5.")["__interrupt__"][0].value["request_id"]
        if writes_again:
            say(agent, "Are you there?")
            assert request_id in errors_sent(outer)[0]["message"]
        else:
            executor.store.decide(request_id, ApprovalDecision.approve())
            agent.invoke(None, THREAD)
            assert "refunded 5" in results_sent(outer)[0]
