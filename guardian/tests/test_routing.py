"""Calls go through the real proxy, on every wire and in every style."""

import asyncio
import pickle

import anthropic
import openai
import pytest
from helpers import ASK, Answer, answer, bound, claude, document, gpt, make, publish, search_docs
from langchain.agents.middleware import HumanInTheLoopMiddleware, SummarizationMiddleware, TodoListMiddleware
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from langchain_core.language_models import FakeListChatModel
from langchain_core.tools import tool as langchain_tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langchain_openai import AzureChatOpenAI, OpenAIEmbeddings
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

import toolhaft.guardian as ga
from toolhaft import ApprovalDecision, CallbackApproval, ConfigError, Executor, ToolRegistry, export_tools, tool
from toolhaft.guardian import wire
from toolhaft.guardian.langchain import agent_of, create_agent, create_deep_agent
from toolhaft.guardian.proxy import temporary_proxy
from toolhaft.guardian.proxy.upstream import Upstream
from toolhaft.testing import ScriptedModel, ToolUse

WIRES = {
    "openai_chat": gpt,
    "openai_responses": lambda: gpt(use_responses_api=True),
    "anthropic": claude,
}
HELLO = [{"role": "user", "content": "hello"}]


async def drain(stream):
    return [each async for each in stream]


STYLES = {
    "invoke": lambda agent: agent.invoke(ASK),
    "ainvoke": lambda agent: asyncio.run(agent.ainvoke(ASK)),
    "stream": lambda agent: list(agent.stream(ASK, stream_mode="messages")),
    "astream": lambda agent: asyncio.run(drain(agent.astream(ASK, stream_mode="messages"))),
}


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("name", WIRES)
def test_an_agent_with_a_tool_runs_through_the_proxy(world, name, style):
    world.turns += [ToolUse("search_docs", {"query": "notes"}), "All new."]
    agent = make(WIRES[name](), [search_docs], system_prompt="Use the handbook.")
    assert agent_of(agent).register() == agent_of(agent).id
    assert "found notes" in str(STYLES[style](agent))
    assert [(each.wire, each.stream) for each in world.requests] == [(name, "stream" in style)] * 2
    assert [(each["agent"], each["definition"]) for each in world.calls()] == [("researcher", agent_of(agent).id)] * 2


@pytest.mark.parametrize(("model", "small"), [(gpt, "gpt-4.1-mini"), (claude, "claude-haiku-4-5")])
def test_a_summariser_and_a_human_gate_run_through_the_proxy(world, model, small):
    world.turns += [ToolUse("publish", {"summary": "s"}), "a summary", "Published."]
    stack = [
        SummarizationMiddleware(model(small), trigger=("messages", 3), keep=("messages", 2)),
        HumanInTheLoopMiddleware({"publish": True}),
    ]
    agent = make(model(), [search_docs, publish], middleware=stack, checkpointer=InMemorySaver())
    config = {"configurable": {"thread_id": "1"}}
    assert agent.invoke(ASK, config)["__interrupt__"]
    assert (
        agent.invoke(Command(resume={"decisions": [{"type": "approve"}]}), config)["messages"][-1].text == "Published."
    )
    recorded = document(agent)
    assert [each["model"] for each in world.calls()] == [recorded["models"][i]["model"] for i in (0, 1, 0)]
    assert [each["name"] for each in recorded["middleware"]] == ["SummarizationMiddleware", "HumanInTheLoopMiddleware"]
    assert recorded["middleware"][0]["config"]["model"] == {"@model": 1}


@pytest.mark.parametrize("name", WIRES)
@pytest.mark.parametrize("strategy", ["tool", "provider"])
def test_structured_output_runs_through_the_proxy(world, name, strategy):
    reply = Answer(summary="s", sources=["a"])
    final = ToolUse("Answer", reply.model_dump()) if strategy == "tool" else reply.model_dump_json()
    world.turns += [ToolUse("search_docs", {"query": "q"}), final]
    as_dict = convert_to_openai_tool(publish)["function"]
    response_format = ToolStrategy(Answer) if strategy == "tool" else ProviderStrategy(Answer)
    agent = make(WIRES[name](), [search_docs, as_dict], response_format=response_format)
    assert agent.invoke(ASK)["structured_response"] == reply


def test_an_untitled_schema_whose_tool_gets_a_random_name_passes_the_proxy(world):
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}}
    strategy = ToolStrategy(schema)
    world.turns.append(ToolUse(strategy.schema_specs[0].name, {"n": 1}))
    agent = make(response_format=strategy)
    assert agent.invoke(ASK)["structured_response"] == {"n": 1}
    assert agent_of(agent).id == agent_of(make(response_format=ToolStrategy(schema))).id


@pytest.mark.parametrize("name", ["openai:gpt-4.1", "gpt-4.1", "anthropic:claude-sonnet-4-6"])
def test_a_model_name_needs_no_provider_key(world, monkeypatch, name):
    monkeypatch.delenv("OPENAI_API_KEY")
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    assert answer(make(name)) == "done"


@pytest.mark.parametrize("model", [gpt, claude])
def test_the_original_stays_unrouted_and_a_used_one_is_still_routed(world, decoy, model):
    original = model()
    assert original.invoke("one").text == "unrouted"
    assert answer(make(original)) == "done"
    assert original.invoke("two").text == "unrouted"
    assert len(decoy.requests) == 2
    decoy.requests.clear()


@pytest.mark.parametrize("model", [gpt, claude])
def test_one_agent_works_on_one_event_loop_after_another(world, model):
    agent = make(model(max_retries=0))
    assert [asyncio.run(agent.ainvoke(ASK))["messages"][-1].text for _ in range(3)] == ["done"] * 3


def test_routing_keeps_how_a_model_streams_usage(world):
    list(bound(gpt(stream_usage=True)).stream("hi"))
    assert world.requests[0].body["stream_options"] == {"include_usage": True}


def test_agent_of_finds_the_agent_on_copies():
    graph = make()
    assert agent_of(graph.with_config(tags=["a"])) is agent_of(graph.with_retry()) is agent_of(graph)
    with pytest.raises(TypeError, match="not made by create_agent"):
        agent_of(gpt())


def test_name_is_required():
    with pytest.raises(TypeError, match="name"):
        create_agent(gpt())
    with pytest.raises(ValueError, match="ASCII letters"):
        make(name="../other")


def test_guardian_argument_chooses_another_proxy():
    with ScriptedModel(["elsewhere"]) as model, temporary_proxy(model.url, ["researcher"]) as guardian:
        assert answer(make(guardian=guardian)) == "elsewhere"


def test_bind_routes_the_providers_own_clients(world):
    @tool
    def refund(order: str) -> str:
        """Refund an order."""
        return order

    agent = ga.Guardian().agent("helper", model="openai:gpt-4.1", tools=ToolRegistry([refund]), framework="openai")
    offer = {"model": "gpt-4.1", "messages": HELLO, "tools": [refund.spec.definition("openai_chat")]}
    assert agent.bind(openai.OpenAI()).chat.completions.create(**offer).choices[0].message.content == "done"
    assert asyncio.run(agent.bind(openai.AsyncOpenAI()).responses.create(model="gpt-4.1", input="hi")).output_text
    other = ga.Guardian().agent("researcher", model="anthropic:claude-x")
    assert other.bind(anthropic.Anthropic()).messages.count_tokens(model="claude-x", messages=HELLO).input_tokens
    assert asyncio.run(
        other.bind(anthropic.AsyncAnthropic()).messages.create(model="claude-x", messages=HELLO, max_tokens=9)
    )
    assert [each["agent"] for each in world.calls()] == ["helper", "helper", "researcher", "researcher"]
    assert agent.definition.document("helper")["framework"]["packages"] == {"openai": openai.__version__}


def test_embeddings_are_routed_by_bind_or_by_the_agents_http_clients(world):
    options = {"model": "text-embedding-3-small", "check_embedding_ctx_length": False}
    agent = ga.Guardian().agent("helper", model="openai:text-embedding-3-small")
    clients = {"http_client": agent.httpx_client(), "http_async_client": agent.httpx_async_client()}
    built = OpenAIEmbeddings(base_url=agent.base_url, **clients, **options)
    assert built.embed_query("a") == asyncio.run(built.aembed_query("a"))
    assert agent.bind(OpenAIEmbeddings(**options)).embed_query("a")
    assert [each["endpoint"] for each in world.calls()] == ["/v1/embeddings"] * 3


def test_bind_refuses_what_it_cannot_route_or_does_not_describe(decoy):
    agent = ga.Guardian().agent("helper", model="openai:gpt-4.1")
    azure = {"azure_endpoint": decoy.url, "api_version": "2024-10-21", "api_key": "unused"}
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("OPENAI_BASE_URL")
        others = [openai.AzureOpenAI(**azure), AzureChatOpenAI(**azure), FakeListChatModel(responses=["a"])]
    for other in others:
        with pytest.raises(TypeError, match="cannot be routed"):
            agent.bind(other)
    with pytest.raises(ValueError, match="has no model openai:gpt-5"):
        agent.bind(gpt("gpt-5"))
    with pytest.raises(TypeError, match="cannot be routed"):
        make("ollama:llama3")


def test_a_client_aimed_at_another_service_is_refused_by_bind_or_at_its_first_call(world, decoy, monkeypatch):
    monkeypatch.setattr(wire, "is_loopback", lambda host: False)  # the decoy now stands for that service
    elsewhere = decoy.url.replace("127.0.0.1", "localhost")
    agent = ga.Guardian().agent("helper", model="openai:gpt-4.1")
    for client in (openai.OpenAI(base_url=elsewhere), gpt(base_url=elsewhere), claude(base_url=elsewhere)):
        with pytest.raises(TypeError, match="aimed at localhost"):
            agent.bind(client)
    client = openai.OpenAI(base_url=elsewhere, http_client=agent.httpx_client())
    with pytest.raises(TypeError, match="aimed at localhost"):
        client.chat.completions.create(model="gpt-4.1", messages=HELLO)
    assert not world.calls()


def test_a_call_meant_for_a_local_model_is_not_sent_to_a_cloud_provider(world, decoy, monkeypatch):
    monkeypatch.setattr(Upstream, "is_local", False)
    with pytest.raises(ga.ProxyRefused, match="local_model"):
        answer(make())
    assert answer(make(gpt(base_url=f"{world.url}/v1"))) == "done"
    monkeypatch.setitem(wire.API_HOSTS, "openai", "localhost")  # the decoy now stands for the provider's API
    assert answer(make(gpt(base_url=decoy.url.replace("127.0.0.1", "localhost")))) == "done"


@pytest.mark.parametrize("model", [gpt, claude])
def test_an_agent_with_no_key_is_told_how_to_enrol(world, model):
    with pytest.raises(ga.NotEnrolled, match="toolhaft guardian agent add stranger") as caught:
        answer(make(model(), name="stranger"))
    assert type(pickle.loads(pickle.dumps(caught.value))) is ga.NotEnrolled


def test_register_fails_at_start_up_when_the_proxy_is_misconfigured(world, decoy):
    with pytest.raises(ga.ProxyUnreachable, match="is not a guardian proxy"):
        agent_of(make(guardian=ga.Guardian(decoy.url))).register()
    with temporary_proxy(decoy.url, ["researcher"]) as stopped:
        pass
    with pytest.raises(ga.ProxyUnreachable, match="toolhaft guardian proxy"):
        agent_of(make(guardian=ga.Guardian(stopped.url))).register()


@pytest.mark.parametrize("url", ["127.0.0.1:8788", "ftp://127.0.0.1", "http://127.0.0.1/a", "http://a:b@127.0.0.1"])
def test_a_bad_proxy_url_is_explained(url):
    with pytest.raises(ConfigError, match="a scheme, a host and a port"):
        ga.Guardian(url)


def test_an_agent_registers_again_with_a_proxy_that_lost_its_definition(world):
    agent = make()
    answer(agent)
    other = make(system_prompt="another")
    agent_of(other).register()
    world.db.execute("DELETE FROM definitions")
    assert answer(other) == "done"


@pytest.mark.parametrize("approved", [True, False])
def test_a_toolhaft_tool_keeps_its_approval(world, approved):
    paid = []

    @tool(confirm=True)
    def pay(amount: int) -> str:
        """Pay."""
        paid.append(amount)
        return "paid"

    port = CallbackApproval(lambda request: ApprovalDecision.approve())
    tools = export_tools([pay], "langchain", executor=Executor(approval=port)) if approved else [pay]
    world.turns.append(ToolUse("pay", {"amount": 5}))
    answer(make(tools=tools))
    assert paid == ([5] if approved else [])


@pytest.mark.parametrize("build", [create_agent, create_deep_agent])
def test_a_guardian_can_be_given_as_its_url(world, monkeypatch, build):
    monkeypatch.setenv("TOOLHAFT_GUARDIAN_URL", "http://127.0.0.1:9")
    assert answer(build(gpt(), name="researcher", guardian=world.url)) == "done"
    with pytest.raises(ConfigError, match="as a Guardian or as its URL in text, not as int"):
        build(gpt(), name="researcher", guardian=8788)


def test_a_tool_that_replaces_its_namesake_is_recorded_and_runs(world):
    mine = langchain_tool("write_todos", description="Keep a list.")(lambda text: "kept")
    world.turns.append(ToolUse("write_todos", {"text": "a"}))
    assert make(tools=[mine], middleware=[TodoListMiddleware()]).invoke(ASK)["messages"][-2].text == "kept"

    first, second, edited = (langchain_tool("k", description="K.")(each) for each in (lambda: 1, lambda: 2, lambda: 3))
    assert agent_of(make(tools=[first, second])).id != agent_of(make(tools=[first, edited])).id
