"""`tool_node` beside LangGraph's `ToolNode` on native tools, each as the one node of a compiled graph."""

from _dispatch import compare, functions, report  # isort: skip

from uuid import uuid4

from harness import medians
from langchain_core.messages import AIMessage
from langchain_core.tools import tool as native_tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode

from toolhaft import tool
from toolhaft.integrations.langgraph import tool_node


def ours(plain):
    return tool_node(map(tool, plain))


def native(plain):
    return ToolNode([native_tool(function) for function in plain])


def running(node, count=1, saver=None, method="ainvoke"):
    run = getattr(StateGraph(MessagesState).add_node("tools", node).add_edge(START, "tools").compile(saver), method)
    calls = [{"id": f"call_{number}", "name": "add", "args": {"a": 1, "b": 2}} for number in range(count)]
    state = {"messages": [AIMessage("", tool_calls=calls)]}
    return lambda: run(state, {"configurable": {"thread_id": uuid4().hex}})


for work, is_async, saver, method in (
    ("async tools", True, None, "ainvoke"),
    ("sync tools", False, None, "ainvoke"),
    ("sync tools, by `invoke`", False, None, "invoke"),
    ("async tools, with a checkpointer", True, InMemorySaver, "ainvoke"),
):
    graphs = [running(make(functions(1, is_async)), 50, saver and saver(), method) for make in (ours, native)]
    report(f"LangGraph: 50 calls of {work}", *medians(*graphs, calls=10), "ToolNode", faster=3)

compare(
    "LangGraph, a whole one-call run",
    lambda plain: running(ours(plain)),
    lambda plain: running(native(plain)),
    text=lambda state: state["messages"][-1].content,
    calls=100,
)
