"""LangGraph's `ToolNode`, as the one node of a compiled graph."""

from _overhead import compare  # isort: skip

from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode

STATE = {"messages": [AIMessage("", tool_calls=[{"id": "call_1", "name": "add", "args": {"a": 1, "b": 2}}])]}


def dispatching(tools):
    graph = StateGraph(MessagesState).add_node("tools", ToolNode(tools)).add_edge(START, "tools").compile()
    return lambda: graph.ainvoke(STATE)


compare(
    "LangGraph",
    "langgraph",
    lambda functions: list(map(tool, functions)),
    dispatching,
    text=lambda state: state["messages"][-1].content,
    calls=100,
)
