from uuid import uuid4

from langgraph.checkpoint.sqlite import SqliteSaver
from user_agent import Agent

from toolhaft.integrations.langchain.integration import build_agent
from toolhaft.testing.conformance import Conformance, GovernedConformance, UserBuiltConformance


class TestLangChain(Conformance):
    target = "langchain"
    lifts_media = True

    def start(self, run):
        thread = uuid4().hex
        assert self.invoke(run, {"messages": [("user", run.prompt)]}, thread)["__interrupt__"]
        return thread

    def resume(self, run, state):
        return self.invoke(run, None, state)["messages"][-1].text

    def write_again(self, run, state):
        return self.invoke(run, {"messages": [("user", run.prompt)]}, state)["messages"][-1].text

    def invoke(self, run, given, thread):
        with SqliteSaver.from_conn_string(str(self.folder / "graph.db")) as saver:
            return build_agent(run, saver).invoke(given, {"configurable": {"thread_id": thread}})


class TestUserBuilt(UserBuiltConformance):
    agent = Agent


class TestGoverned(GovernedConformance):
    agent = Agent
