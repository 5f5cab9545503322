"""Both policies in real agents, built as a user builds them. Only the model is scripted."""

import asyncio
import json

import pytest
import strands
from example_policies import CircuitBreaker, ConcurrencyLimit
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import tools_condition
from probes import Crowd, Service
from strands.models.openai import OpenAIModel

from toolhaft import Executor
from toolhaft.integrations.langgraph import tool_node
from toolhaft.integrations.strands import strands_tools
from toolhaft.testing import ScriptedModel, ToolUse


def ask_langgraph(url, tools, executor, blocking):
    node = tool_node(tools, executor=executor)
    model = ChatOpenAI(model="scripted", base_url=url, api_key="dummy").bind_tools(node.tools)
    graph = StateGraph(MessagesState).add_node("tools", node)
    graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    app, start = graph.compile(), {"messages": ["Go."]}
    return (app.invoke(start) if blocking else asyncio.run(app.ainvoke(start)))["messages"][-1].text


def ask_strands(url, tools, executor, blocking):
    model = OpenAIModel(client_args={"base_url": url, "api_key": "dummy"}, model_id="scripted")
    agent = strands.Agent(model, tools=strands_tools(tools, executor=executor), callback_handler=None)
    return str(agent("Go.") if blocking else asyncio.run(agent.invoke_async("Go."))).strip()


pytestmark = [
    pytest.mark.parametrize("ask", [ask_langgraph, ask_strands]),
    pytest.mark.parametrize("blocking", [False, True]),
]


def test_parallel_calls_run_two_at_a_time(ask, blocking):
    crowd = Crowd(together=2)
    with ScriptedModel([[ToolUse("work", {"number": n}) for n in range(6)], "Done."]) as model:
        assert ask(model.url, [crowd.work], Executor(policies=[ConcurrencyLimit(2)]), blocking) == "Done."
    assert [each.text for each in model.requests[-1].results] == [f"done {n}" for n in range(6)]
    assert crowd.most == 2


def test_the_model_is_told_when_a_failing_tool_is_rested(ask, blocking):
    service = Service()
    executor = Executor(policies=[ConcurrencyLimit(1), CircuitBreaker(2, clock=service.clock)])
    with ScriptedModel([*([ToolUse("fetch", {"number": n})] for n in range(3)), "It is down."]) as model:
        assert ask(model.url, [service.fetch], executor, blocking) == "It is down."
    errors = [json.loads(each.text)["error"] for each in model.requests[-1].results]
    assert [each["kind"] for each in errors] == ["tool_error", "tool_error", "limit"]
    assert errors[-1]["message"] == "This tool keeps failing. Try again in 30 seconds."
    assert service.calls == 2
