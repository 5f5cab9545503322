"""The agent, on LangGraph."""

import os
import sqlite3

from langchain_core.messages import AIMessage
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import tools_condition
from shop import in_folder, registry

from toolhaft import Executor
from toolhaft.integrations.langgraph import tool_node


class Chats:
    def __init__(self, executor: Executor) -> None:
        tools = tool_node(registry, executor=executor)
        model = ChatOpenAI(model=os.environ["MODEL"], base_url=os.environ["MODEL_URL"]).bind_tools(tools.tools)
        graph = StateGraph(MessagesState)
        graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
        graph.add_node("tools", tools)
        graph.add_edge(START, "model")
        graph.add_conditional_edges("model", tools_condition, ["tools", END])
        graph.add_edge("tools", "model")
        self.agent = graph.compile(SqliteSaver(sqlite3.connect(in_folder("chats.db"), check_same_thread=False)))

    def answer(self, thread: str, text: str) -> str:
        state = self.agent.invoke({"messages": [("user", text)]}, {"configurable": {"thread_id": thread}})
        return state["messages"][-1].text

    def tell(self, thread: str, news_id: str, text: str) -> None:
        """Add a message to the chat, once for each id."""
        news = {"messages": [AIMessage(text, id=news_id)]}
        self.agent.update_state({"configurable": {"thread_id": thread}}, news, as_node="model")
