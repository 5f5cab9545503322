"""The two-node graph of LangGraph's quick start, with `tool_node` as its tool node."""

from uuid import uuid4

from langchain_core.messages import SystemMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from toolhaft.integrations.langgraph import tool_node
from toolhaft.testing import UserAgent


class Agent(UserAgent):
    target = "langgraph"

    def export(self):
        return tool_node(self.run.registry, executor=self.run.executor)

    def forget_to_export(self, function):
        return ToolNode([function])

    def native(self, functions):
        return [tool(each) for each in functions]

    def build(self, tools):
        tools = ToolNode(tools) if isinstance(tools, list) else tools
        settings = {"model": self.run.model, "api_key": self.run.api_key, "streaming": self.run.stream}
        if self.wire == "anthropic":
            from langchain_anthropic import ChatAnthropic

            model = ChatAnthropic(base_url=self.root_url, **settings)
        else:
            model = ChatOpenAI(base_url=self.run.model_url, use_responses_api="responses" in self.wire, **settings)
        model = model.bind_tools(getattr(tools, "tools", None) or list(tools.tools_by_name.values()))
        system = [SystemMessage(self.run.system)] if self.run.system else []
        self.graph = StateGraph(MessagesState).add_node("tools", tools)
        self.graph.add_node("model", lambda state: {"messages": [model.invoke([*system, *state["messages"]])]})
        self.graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
        self.app = self.graph.compile()

    async def ask(self, prompt):
        return (await self.app.ainvoke({"messages": [prompt]}))["messages"][-1].text

    def ask_sync(self, prompt):
        return self.app.invoke({"messages": [prompt]})["messages"][-1].text

    def start(self, prompt):
        self.on_thread(thread := uuid4().hex, {"messages": [prompt]})
        return thread

    def resume(self, state):
        return self.on_thread(state, None)

    def write_again(self, state, prompt):
        return self.on_thread(state, {"messages": [prompt]})

    def on_thread(self, thread, given):
        with SqliteSaver.from_conn_string(str(self.folder / "graph.db")) as saver:
            return self.graph.compile(saver).invoke(given, {"configurable": {"thread_id": thread}})["messages"][-1].text
