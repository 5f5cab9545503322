from strands import Snapshot
from user_agent import Agent

from toolhaft.integrations.strands.integration import build_agent
from toolhaft.testing.conformance import Conformance, UserBuiltConformance


class TestStrands(Conformance):
    target = "strands"

    def start(self, run):
        agent = build_agent(run)
        waiting = [interrupt.id for interrupt in agent(run.prompt).interrupts]
        return {"snapshot": agent.take_snapshot(preset="session").to_dict(), "waiting": waiting}

    def resume(self, run, state):
        agent = build_agent(run)
        agent.load_snapshot(Snapshot.from_dict(state["snapshot"]))
        # The response says yes whatever the reviewer said, and must not count.
        answers = [{"interruptResponse": {"interruptId": each, "response": "yes"}} for each in state["waiting"]]
        return str(agent(answers)).strip()

    def write_again(self, run, state):
        agent = build_agent(run)
        agent.load_snapshot(Snapshot.from_dict(state["snapshot"]))
        return str(agent(run.prompt))


class TestUserBuilt(UserBuiltConformance):
    agent = Agent
