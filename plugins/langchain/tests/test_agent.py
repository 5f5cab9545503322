import sys
from contextlib import contextmanager

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.tools import tool as native
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver

from toolhaft import (
    AgentRun,
    ApprovalDecision,
    Executor,
    StoreApproval,
    ToolContext,
    ToolRegistry,
    bind_approval,
    run_agent,
    tool,
)
from toolhaft.compression import CompressionPolicy, compress
from toolhaft.compression.testing import check_format
from toolhaft.errors import ApprovalPending, ConfigError, IntegrationError, MissingDependency
from toolhaft.integrations.langchain import (
    INTEGRATION,
    langchain_compress_middleware,
    langchain_middleware,
    langchain_tools,
)
from toolhaft.testing import RecordingApprover, ScriptedModel, ToolUse

START = {"messages": ["Go."]}
THREAD = {"configurable": {"thread_id": "t"}}


@tool(confirm=True)
def refund(amount: int, ctx: ToolContext) -> str:
    ctx.progress("paying")
    return f"refunded {amount}"


@contextmanager
def agent_on(turns, **options):
    with ScriptedModel(turns) as server:
        yield create_agent(ChatOpenAI(model="any", base_url=server.url, api_key="unused"), **options), server
    assert not server.refusals


def results(state):
    return [message.text for message in state["messages"] if isinstance(message, ToolMessage)]


def test_plain_tools_tell_equal_calls_apart_and_stream_progress():
    approver = RecordingApprover()
    tools = langchain_tools([refund], executor=Executor(approver))
    with agent_on([[ToolUse("refund", {"amount": 5}, id="same")] * 2, "Done."], tools=tools) as (agent, _):
        chunks = list(agent.stream(START, stream_mode="custom"))
    assert [(chunk["tool"], chunk["message"]) for chunk in chunks] == [("refund", "paying")] * 2
    assert len(approver.requests) == 2


async def test_the_middleware_works_beside_native_tools():
    @native
    def ping() -> str:
        """Ping."""
        return "pong"

    turns = [[ToolUse("ping"), ToolUse("refund", "{broken"), ToolUse("teleport")], "Done."]
    with agent_on(turns, tools=[ping], middleware=[langchain_middleware([refund])]) as (agent, _):
        pong, invented, broken = results(await agent.ainvoke(START))
    assert pong == "pong"
    assert "invalid_arguments" in broken
    assert all(word in invented for word in ("unknown_tool", "ping", "refund"))


async def test_a_bound_port_is_asked_once_and_its_edit_runs():
    approver = RecordingApprover(ApprovalDecision.approve({"amount": 2}), ApprovalDecision.deny("no"))
    turns = [ToolUse("refund", {"amount": 5}), ToolUse("refund", {"amount": 6}), "Done."]
    gate = bind_approval("langchain", approver)
    with agent_on(turns, tools=langchain_tools([refund]), middleware=[gate]) as (agent, _):
        edited, denied = results(await agent.ainvoke(START))
    assert edited.startswith("refunded 2")
    assert "denied" in denied
    assert len(approver.requests) == 2


def test_a_bound_store_pauses_the_agent():
    port = StoreApproval()
    options = {"middleware": [bind_approval("langchain", port)], "checkpointer": InMemorySaver()}
    with agent_on([ToolUse("refund", {"amount": 5}), "Done."], tools=langchain_tools([refund]), **options) as (
        agent,
        _,
    ):
        [interrupt] = agent.invoke(START, THREAD)["__interrupt__"]
        port.store.decide(interrupt.value["request_id"], ApprovalDecision.approve())
        assert results(agent.invoke(None, THREAD)) == ["refunded 5"]


@pytest.mark.parametrize(("port", "error"), [(StoreApproval, ApprovalPending), (RecordingApprover, IntegrationError)])
async def test_a_run_that_cannot_finish_says_why(port, error):
    with ScriptedModel(lambda request: ToolUse("refund", {"amount": 5})) as server, pytest.raises(error):
        settings = {"model": "any", "model_url": server.url, "api_key": "unused", "max_turns": 2}
        run = AgentRun(registry=ToolRegistry([refund]), prompt="Go.", executor=Executor(port()), **settings)
        await run_agent("langchain", run)


def test_compression_leaves_the_state_whole():
    @tool
    def read(page: int) -> str:
        return " ".join(f"word{page}-{number}" for number in range(300))

    turns = [*(ToolUse("read", {"page": page}) for page in range(4)), "Done."]
    middleware = [langchain_compress_middleware(CompressionPolicy(max_tokens=2000))]
    with agent_on(turns, tools=langchain_tools([read]), middleware=middleware) as (agent, server):
        state = agent.invoke(START)
    assert results(state) == [read(page) for page in range(4)]
    assert read(0) not in server.requests[-1].text


def test_the_message_format_keeps_the_promises():
    def build(view):
        if view.results:
            return [ToolMessage(result.text, tool_call_id=result.id) for result in view.results]
        calls = [{"id": call.id, "name": call.name, "args": call.arguments} for call in view.calls]
        if view.role == "assistant":
            return [AIMessage(view.text, tool_calls=calls)]
        return [(SystemMessage if view.role == "system" else HumanMessage)(view.text)]

    check_format(INTEGRATION.message_format(), build)


def test_a_reviewed_call_stays_verbatim_and_provider_blocks_are_read():
    def turn(number, **metadata):
        use = {"type": "tool_use", "id": f"c{number}", "name": "read", "input": {}}
        asked = AIMessage([use], tool_calls=[{"id": f"c{number}", "name": "read", "args": {}}])
        return [asked, ToolMessage(f"text {number} " * 100, tool_call_id=f"c{number}", response_metadata=metadata)]

    history = [HumanMessage("Go."), *turn(0, request_id="req_1"), *(each for n in range(1, 9) for each in turn(n))]
    sent = compress(history, CompressionPolicy(max_tokens=1200), format="langchain")
    assert any(message is history[2] for message in sent)
    assert not any(message is history[4] for message in sent)
    with pytest.raises(ConfigError, match="1"):
        compress([history[0], {"role": "user"}], CompressionPolicy(max_tokens=1200), format="langchain")


def test_a_missing_extra_gives_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "toolhaft.compression", None)
    with pytest.raises(MissingDependency, match=r"langchain\[compression\]"):
        langchain_compress_middleware(None)


@pytest.mark.parametrize("by_middleware", [False, True])
def test_a_call_that_the_token_limit_cut_short_is_neither_asked_about_nor_run(by_middleware):
    class OutOfTokens(AgentMiddleware):
        def wrap_model_call(self, request, handler):
            response = handler(request)
            response.result[0].response_metadata["finish_reason"] = "length"
            return response

    approver = RecordingApprover()
    middleware = [OutOfTokens(), *([bind_approval("langchain", approver)] if by_middleware else [])]
    tools = langchain_tools([refund], executor=Executor(approver))
    with agent_on([ToolUse("refund", {"amount": 25}), "Done."], tools=tools, middleware=middleware) as (agent, _):
        assert "token limit" in results(agent.invoke(START))[0]
    assert not approver.requests
