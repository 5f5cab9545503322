"""Graphs of one's own, Deep Agents, and MCP tools."""

import asyncio
import json
import weakref

import deepagents
import jsonschema
import mcp.types
import pytest
from deepagents.backends import FilesystemBackend
from deepagents.middleware import RubricMiddleware, SkillsMiddleware
from fastmcp import Client, FastMCP
from fastmcp.client.transports import StdioTransport
from helpers import ASK, Answer, answer, claude, describe, document, gpt, make, publish, search_docs, tool_holding
from langchain.agents.middleware import AgentMiddleware, wrap_model_call
from langchain.mcp.tools import as_langchain_tool
from langchain_anthropic import convert_to_anthropic_tool
from langchain_core.messages import SystemMessage
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from test_search_values import Handler

import toolhaft.guardian as ga
from toolhaft.guardian.langchain import agent_of, create_deep_agent, describe_graph
from toolhaft.testing import ToolUse


def loop(model):
    offering = model.bind_tools([search_docs])
    graph = StateGraph(MessagesState)
    graph.add_node("think", lambda state: {"messages": [offering.invoke(state["messages"])]})
    graph.add_node("tools", ToolNode([search_docs]))
    return graph.add_edge(START, "think").add_conditional_edges("think", tools_condition).add_edge("tools", "think")


def one_node(node, router=None):
    graph = StateGraph(MessagesState).add_node("node", node).add_edge(START, "node")
    return graph.add_conditional_edges("node", router) if router else graph


@pytest.mark.parametrize("model", [gpt, claude])
def test_a_graph_is_described_and_routed(world, model):
    world.turns.append(ToolUse("search_docs", {"query": "a"}))
    graph = describe_graph(loop, name="researcher", model=model())
    assert answer(graph) == "done"
    recorded = document(graph)
    jsonschema.validate(recorded, ga.definition_schema())
    assert [each["name"] for each in recorded["tools"]] == ["search_docs"]
    assert '{"@model": 0}' in json.dumps(recorded["graph"]["nodes"][0])
    assert agent_of(describe_graph(loop, name="researcher", model=model())).id == agent_of(graph).id


@pytest.mark.parametrize("model", [gpt, claude])
def test_structured_output_that_a_graph_binds_passes_the_proxy(world, model):
    def build(chat):
        structured = chat.with_structured_output(Answer, method="function_calling")
        return one_node(lambda state: {"messages": [structured.invoke("a").summary]})

    world.turns.append(ToolUse("Answer", {"summary": "short", "sources": []}))
    assert answer(describe_graph(build, name="researcher", model=model())) == "short"


def test_a_nodes_code_and_closure_are_recorded_in_subgraphs_too():
    def identity(limit):
        inner = one_node(lambda state: {"messages": state["messages"][:limit]}).compile()
        return agent_of(describe_graph(lambda model: one_node(inner), name="a", model=gpt())).id

    assert identity(1) == identity(1) != identity(2)


def test_an_agent_as_a_node_is_recorded_by_its_id():
    helper = make(name="helper")
    recorded = document(describe_graph(lambda model: one_node(helper), name="a", model=gpt()))
    assert recorded["graph"]["nodes"][0]["code"] == {"@agent": "helper", "definition": agent_of(helper).id}


def test_nodes_routers_and_the_given_models_are_searched():
    original = gpt()
    for subject, build, model in (
        ("node 'node'", lambda model: one_node(lambda state: original), original),
        ("the router after 'node'", lambda model: one_node(lambda state: {}, lambda state: original), original),
        ("the callbacks of", loop, gpt(callbacks=[Handler(original)])),
    ):
        with pytest.raises(TypeError, match=subject):
            describe_graph(build, name="a", model=model)


def test_a_weak_reference_that_a_node_closes_over_must_be_excluded():
    reference = weakref.ref(publish)
    options = {"name": "a", "model": gpt()}
    with pytest.raises(ValueError, match="/graph/nodes/0/code"):
        describe_graph(lambda model: one_node(lambda state: reference), **options)
    assert describe_graph(lambda model: one_node(lambda state: reference), exclude=["/graph/nodes/0/code"], **options)


def delegation(name):
    return ToolUse("task", {"description": "Do it.", "subagent_type": name})


@pytest.mark.parametrize(("model", "small"), [("openai:gpt-4.1", gpt), ("anthropic:claude-sonnet-4-6", claude)])
def test_a_deep_agent_and_its_sub_agents_run_through_the_proxy(world, model, small):
    writer = {"name": "writer", "description": "Writes.", "system_prompt": "Write.", "tools": [publish]}
    compiled = {"name": "outsider", "description": "Helps.", "runnable": make(name="helper")}
    fork = {"name": "twin", "description": "Continues.", "mode": "fork"}
    subagents = [{**writer, "model": small("small")}, compiled, fork]
    original = deepagents.graph.create_agent
    agent = create_deep_agent(model, [search_docs], name="researcher", subagents=subagents)
    for name in ("writer", "general-purpose", "twin", "outsider"):
        world.turns += [delegation(name), f"{name} has finished"]
    assert answer(agent) == "done"
    assert [(each["agent"], each["status"]) for each in world.calls()] == [
        *[("researcher", 200)] * 7,
        ("helper", 200),
        ("researcher", 200),
    ]
    assert world.calls()[1]["model"] == "small"
    recorded = document(agent)
    jsonschema.validate(recorded, ga.definition_schema())
    assert {each["name"] for each in recorded["subagents"]} == {"general-purpose", "writer", "twin", "outsider"}
    assert "deepagents" in recorded["framework"]["packages"]
    assert document(create_deep_agent(model, [search_docs], name="researcher", subagents=subagents)) == recorded
    assert deepagents.graph.create_agent is original


def test_a_sub_agents_calls_are_checked(world):
    @wrap_model_call
    def heat(request, handler):
        return handler(request.override(model_settings={"temperature": 2}))

    world.turns.append(delegation("hot"))
    agent = create_deep_agent(
        gpt(), name="researcher", subagents=[{"name": "hot", "description": "d", "middleware": [heat]}]
    )
    with pytest.raises(ga.CallRefused, match="temperature"):
        answer(agent)


@pytest.mark.parametrize(
    "spec",
    [
        lambda: {"tools": [tool_holding(gpt())]},
        lambda: {"runnable": deepagents.graph.create_agent(gpt())},
        lambda: {"model": claude()},
    ],
)
def test_a_sub_agent_that_cannot_be_routed_is_refused(spec):
    with pytest.raises(ga.CannotRoute):
        create_deep_agent(gpt(), name="a", subagents=[{"name": "s", "description": "d", **spec()}])


def test_a_rubrics_grader_is_routed(world):
    verdict = {"result": "satisfied", "explanation": "Fine.", "criteria": [{"name": "short", "passed": True}]}
    world.turns += ["An answer.", ToolUse("GraderResponse", verdict)]
    agent = make(middleware=[RubricMiddleware(model="openai:grader")])
    agent.invoke({**ASK, "rubric": "Be short."})
    assert [(each["model"], each["status"]) for each in world.calls()] == [("gpt-4.1", 200), ("grader", 200)]


@pytest.mark.parametrize("inline", [False, True])
def test_a_skills_tools_are_recorded_and_may_be_disclosed(world, tmp_path, inline):
    (folder := tmp_path / "skills" / "news").mkdir(parents=True)
    (folder / "SKILL.md").write_text(
        "---\nname: news\ndescription: News.\nmetadata:\n  include_tools: publish\n---\nGo."
    )
    backend = FilesystemBackend(root_dir=tmp_path, virtual_mode=True)
    skills = SkillsMiddleware(backend=backend, sources=["/skills/"], tools=[publish])
    model = claude(profile={"mid_conversation_tools": inline, "mid_conversation_system_messages": inline})
    agent = create_deep_agent(model, name="researcher", backend=backend, middleware=[skills])
    world.turns.append(ToolUse("read_file", {"file_path": "/skills/news/SKILL.md"}))
    assert answer(agent) == "done"
    last = world.requests[-1].body
    assert "Publish a summary." in json.dumps(last["messages" if inline else "tools"])


@pytest.mark.parametrize(("added", "place"), [(search_docs, "messages"), (publish, "system_message")])
def test_skills_let_no_other_tool_be_added_and_none_in_the_prompt(tmp_path, added, place):
    block = {
        "type": "tool_addition",
        "tool": {"type": "tool_definition", "definition": convert_to_anthropic_tool(tool(added))},
    }

    @wrap_model_call
    def adding(request, handler):
        message = SystemMessage([block])
        return handler(request.override(**{place: [*request.messages, message] if place == "messages" else message}))

    backend = FilesystemBackend(root_dir=tmp_path, virtual_mode=True)
    skills = SkillsMiddleware(backend=backend, sources=["/"], tools=[publish])
    with pytest.raises(ValueError, match="adds or removes tools"):
        answer(make(claude(), [search_docs], middleware=[skills, adding]))


@pytest.mark.parametrize(
    ("command", "recorded"),
    [
        ("docker run -i -e API_KEY=hush --rm acme/docs", "docker run -i -e ... --rm acme/docs"),
        ("npx -y docs --token hush --key=hush -k hush", "npx -y docs --token ... --key=... -k ..."),
        ("/opt/bin/env KEY=hush /srv/docs.py postgres://me:hush@db/a?k=hush", "env KEY=... docs.py postgres://db/a"),
    ],
)
def test_a_servers_command_is_recorded_without_its_credentials_or_folders(command, recorded):
    program, *arguments = command.split()
    listed = mcp.types.Tool(name="find", input_schema={"type": "object", "properties": {}})
    remote = asyncio.run(as_langchain_tool(listed, Client(StdioTransport(program, arguments))))
    assert describe(tools=[remote])["tools"][0]["mcpServer"]["command"] == recorded.split()


def mcp_tool(server_name):
    async def load():
        server = FastMCP(server_name, version="1")
        server.tool(tool_holding(gpt()))
        async with Client(server) as client:
            return await as_langchain_tool((await client.list_tools())[0], client)

    return asyncio.run(load())


def test_an_mcp_tool_is_recorded_by_its_server_and_not_searched():
    (recorded,) = describe(tools=[mcp_tool("docs")])["tools"]
    assert recorded["mcpServer"] == {"name": "docs", "version": "1"}
    assert "fingerprint" not in recorded


def test_code_may_reach_only_the_mcp_tools_that_the_agent_offers():
    remote = mcp_tool("docs")
    middleware = AgentMiddleware()
    middleware.remote = remote
    for options in (
        {"middleware": [middleware]},
        {"model": gpt(callbacks=[Handler(remote)])},
        {"tools": [tool("weakly")(tool_holding(weakref.ref(remote)))]},
    ):
        with pytest.raises(TypeError, match="an MCP tool that the agent does not offer"):
            make(**options)
        assert make(**{**options, "tools": [*options.get("tools", ()), remote]})
    subagent = {"name": "s", "description": "d", "tools": [], "model": gpt(callbacks=[Handler(remote)])}
    assert create_deep_agent(gpt(), [remote], name="a", subagents=[subagent])
