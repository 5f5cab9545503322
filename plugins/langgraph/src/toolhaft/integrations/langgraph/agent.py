"""The graph that `toolhaft run` drives: a model node and a tool node."""

from __future__ import annotations

from typing import Any

from langchain_core.messages import AIMessage, AnyMessage, SystemMessage
from langchain_core.runnables import RunnableLambda

from langgraph.graph import END, START, MessagesState, StateGraph
from toolhaft.execution import default_executor
from toolhaft.integrations.langchain import chat_model, direct_answer
from toolhaft.integrations.langgraph.compression import langgraph_compressor
from toolhaft.integrations.langgraph.tools import tool_node
from toolhaft.plugins import AgentRun


def build_agent(run: AgentRun, checkpointer: Any = None) -> Any:
    """The compiled graph for `run`."""
    tools = tool_node(run.registry, executor=run.executor or default_executor())
    model = chat_model(run, "toolhaft-langgraph[run]")
    model = model.bind_tools(tools.tools) if tools.tools else model
    compressor = None if run.compression is None else langgraph_compressor(run.compression)
    system = [SystemMessage(run.system)] if run.system else []

    def history(state: MessagesState) -> list[AnyMessage]:
        if sum(isinstance(message, AIMessage) for message in state["messages"]) >= run.max_turns:
            raise run.out_of_turns()
        return [*system, *state["messages"]]

    def reply(state: MessagesState) -> dict[str, Any]:
        sent = compressor.sync(history(state), tools=tools.tools) if compressor else history(state)
        return {"messages": [model.invoke(sent)]}

    async def areply(state: MessagesState) -> dict[str, Any]:
        sent = await compressor(history(state), tools=tools.tools) if compressor else history(state)
        return {"messages": [await model.ainvoke(sent)]}

    def after_reply(state: MessagesState) -> str:
        last = state["messages"][-1]
        return "tools" if isinstance(last, AIMessage) and (last.tool_calls or last.invalid_tool_calls) else END

    def after_tools(state: MessagesState) -> str:
        return END if direct_answer(state["messages"]) else "model"

    graph = StateGraph(MessagesState)
    graph.add_node("model", RunnableLambda(reply, areply))
    graph.add_node("tools", tools)
    graph.add_edge(START, "model")
    graph.add_conditional_edges("model", after_reply, ["tools", END])
    graph.add_conditional_edges("tools", after_tools, ["model", END])
    return graph.compile(checkpointer)
