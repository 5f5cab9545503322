import asyncio
from typing import Annotated, Any, TypedDict

import pytest
from graphs import THREAD, Shop, asking, graph_of, results
from langchain_core.messages import AIMessage, AIMessageChunk, HumanMessage, message_chunk_to_message
from langgraph.graph import START, StateGraph, add_messages
from pydantic import BaseModel

from toolhaft import Ask, Executor, Policy, ToolContext, ToolError, ToolRegistry, export_tools, tool
from toolhaft.compression import CompressionPolicy
from toolhaft.errors import ConfigError, ToolUsageError
from toolhaft.flow import MergeRule
from toolhaft.integrations.langgraph import ToolNode, fan_out, langgraph_compressor, reducer, tool_node, tool_task
from toolhaft.testing import RecordingApprover


async def test_a_node_can_be_awaited_outside_a_graph():
    [node] = export_tools([Shop().lookup], "langgraph")
    assert isinstance(node, ToolNode)
    assert [definition["function"]["name"] for definition in node.tools] == ["lookup"]
    assert results(await node(asking("A1"), {})) == ["A1 shipped"]
    assert [message.text for message in node.invoke(asking("A1")["messages"])] == ["A1 shipped"]
    with pytest.raises(ToolUsageError, match="no AIMessage"):
        await node({"messages": [HumanMessage("Hello")]}, {})


def test_a_model_as_state_with_another_key():
    class Chat(BaseModel):
        turns: Annotated[list, add_messages]

    graph = graph_of(tool_node(Shop().tools, messages_key="turns"), Chat)
    assert graph.invoke({"turns": asking("A1")["messages"]}, THREAD)["turns"][-1].text == "A1 shipped"


@pytest.mark.parametrize(
    ("concurrency", "config", "most"), [(None, {}, 4), (2, {}, 2), (None, {"max_concurrency": 1}, 1)]
)
async def test_concurrency_is_bounded(concurrency, config, most):
    running, counts = set(), []

    @tool
    async def lookup(order: str) -> None:
        running.add(order)
        await asyncio.sleep(0)
        counts.append(len(running))
        running.remove(order)

    await tool_node([lookup], concurrency=concurrency).ainvoke(asking(*"ABCD"), config)
    assert max(counts) == most


def test_a_call_that_a_policy_asks_about_runs_after_the_others():
    class AskAboutA1(Policy):
        def review(self, call):
            return Ask() if call.arguments["order"] == "A1" else None

    shop = Shop()
    executor = Executor(RecordingApprover(), policies=[AskAboutA1()])
    tool_node(shop.tools, executor=executor, concurrency=1).invoke(asking("A1", "B2"))
    assert shop.ran == ["lookup B2", "lookup A1"]


def test_looking_ahead_for_calls_that_ask_runs_no_guard():
    guarded = []
    spec = ToolRegistry(Shop().tools)["refund"].replace(guards=lambda args: guarded.append(args.amount))
    tool_node([spec], executor=Executor(RecordingApprover())).invoke(asking(200, 5))
    assert guarded == [5, 200, 200]  # the executor checks an approved call again before it runs


async def test_a_tool_gets_the_graphs_context_and_streams_through_it():
    seen = []

    @tool
    def lookup(order: str, ctx: ToolContext) -> str:
        seen.append(ctx)
        ctx.progress("looking", 1, 2)
        return order

    graph = graph_of(tool_node([lookup]))
    [chunk] = [each async for each in graph.astream(asking("A1"), THREAD, stream_mode="custom", context="eu")]
    assert chunk == {
        "type": "tool_progress",
        "tool": "lookup",
        "call_id": "c0",
        "message": "looking",
        "completed": 1,
        "total": 2,
    }
    [ctx] = seen
    assert (ctx.thread_id, ctx.recursion_limit or 25, len(ctx.state["messages"])) == ("t", 25, 1)
    assert ctx.extras["langgraph"]["runtime"].context == "eu"
    assert not any(name.startswith("__") for name in ctx.configurable)

    events = [each async for each in graph.astream_events(asking("B2"), THREAD) if each["name"] == "lookup"]
    assert [each["event"] for each in events] == ["on_tool_start", "on_tool_end"]
    assert events[1]["data"]["output"].text == "B2"


def test_fan_out_over_a_function():
    class Orders(BaseModel):
        orders: list[str]
        found: Annotated[list, lambda found, value: [*found, value]] = []

    path = fan_out("lookup", lambda state: ({"order": order} for order in state.orders))
    graph = StateGraph(Orders).add_node(tool_task(Shop().lookup, into="found")).add_conditional_edges(START, path)
    assert graph.compile().invoke({"orders": ["A1", "B2"]})["found"] == ["A1 shipped", "B2 shipped"]


def test_under_append_a_tasks_text_mapping_or_failure_is_one_item_and_its_list_is_many():
    @tool
    def echo(value: Any) -> Any:
        if value == "fail":
            raise ToolError("no")
        return value

    class Echoes(TypedDict):
        items: list
        found: Annotated[list, reducer(MergeRule.APPEND)]

    graph = StateGraph(Echoes).add_node(tool_task(echo, into="found"))
    graph.add_conditional_edges(START, fan_out("echo", "items"))
    items = [{"value": each} for each in ("text", "", 0, {"a": 1}, [1, 2], "fail")]
    failure = {"error": {"kind": "tool_error", "message": "no"}}
    assert graph.compile().invoke({"items": items})["found"] == ["text", "", 0, {"a": 1}, 1, 2, failure]


@pytest.mark.parametrize(
    ("misuse", "named"),
    [
        (lambda: tool_node([], concurrency=0), "concurrency"),
        (lambda: tool_node([], concurrency=True), "concurrency"),
        (lambda: tool_task(tool(lambda: 1, name="one", targets=["adk"]), into="x"), "targets"),
        (lambda: tool_task(Shop().lookup, into=""), "into"),
        (lambda: fan_out("node", 5), "over"),
        (lambda: fan_out("node", "items")({}), "needs a list"),
        (lambda: fan_out("node", "items")({"items": [{}, "A1"]}), "item 1"),
        (lambda: langgraph_compressor(500), "CompressionPolicy"),
    ],
)
def test_misuse_is_named(misuse, named):
    with pytest.raises(ToolUsageError, match=named):
        misuse()


async def test_the_compressor_keeps_pinned_messages_as_the_same_objects():
    history = [(AIMessage if n % 2 else HumanMessage)(f"Message {n} says little. " * 20) for n in range(21)]
    policy = CompressionPolicy(max_tokens=100_000)
    compressor = langgraph_compressor(policy, pinned=lambda message: message is history[5], model_max_tokens=1000)
    sent = await compressor(history)
    assert sent == compressor.sync(history)
    assert len(sent) < len(history) == 21
    assert sent[-1] is history[-1]
    assert any(message is history[5] for message in sent)
    with pytest.raises(ConfigError, match="LangChain message"):
        compressor.sync(["Hello"])


def test_a_streamed_call_that_the_token_limit_cut_short_does_not_run():
    chunks = [
        {"name": "lookup", "id": "c1", "index": 0, "args": '{"order": "A1"}'},
        {"name": "lookup", "id": "c2", "index": 1, "args": '{"order": "A2'},
    ]
    streamed = AIMessageChunk("", tool_call_chunks=chunks, response_metadata={"finish_reason": "length"})
    reply = message_chunk_to_message(streamed)
    assert reply.tool_calls[1]["args"] == {"order": "A2"}
    whole, cut = tool_node(Shop().tools).invoke([reply])
    assert whole.text == "A1 shipped" and "token limit" in cut.text
