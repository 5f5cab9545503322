"""`create_agent` over exported tools, with no middleware."""

from uuid import uuid4

from langchain.agents import create_agent
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite import SqliteSaver

from toolhaft.testing import UserAgent


class Agent(UserAgent):
    target = "langchain"

    def model(self):
        settings = {"model": self.run.model, "api_key": self.run.api_key, "streaming": self.run.stream}
        if self.wire == "anthropic":
            from langchain_anthropic import ChatAnthropic

            return ChatAnthropic(base_url=self.root_url, **settings)
        return ChatOpenAI(base_url=self.run.model_url, use_responses_api=self.wire == "openai_responses", **settings)

    def native(self, functions):
        return [tool(each) for each in functions]

    def build(self, tools):
        self.agent = create_agent(self.model(), tools, system_prompt=self.run.system)

    async def ask(self, prompt):
        return (await self.agent.ainvoke({"messages": [prompt]}))["messages"][-1].text

    def ask_sync(self, prompt):
        return self.agent.invoke({"messages": [prompt]})["messages"][-1].text

    def start(self, prompt):
        self.on_thread(thread := uuid4().hex, {"messages": [prompt]})
        return thread

    def resume(self, state):
        return self.on_thread(state, None)

    def write_again(self, state, prompt):
        return self.on_thread(state, {"messages": [prompt]})

    def on_thread(self, thread, given):
        with SqliteSaver.from_conn_string(str(self.folder / "graph.db")) as saver:
            agent = self.agent.copy({"checkpointer": saver})
            return agent.invoke(given, {"configurable": {"thread_id": thread}})["messages"][-1].text
