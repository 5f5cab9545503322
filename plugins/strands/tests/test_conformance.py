from strands import Snapshot
from user_agent import Agent, answer_or_state

from toolhaft.integrations.strands.integration import build_agent
from toolhaft.testing.conformance import Conformance, GovernedConformance, UserBuiltConformance


class TestStrands(Conformance):
    target = "strands"

    def start(self, run):
        return answer_or_state(build_agent(run), run.prompt)

    def resume(self, run, state):
        agent = build_agent(run)
        agent.load_snapshot(Snapshot.from_dict(state["snapshot"]))
        # The response says yes whatever the reviewer said, and must not count.
        answers = [{"interruptResponse": {"interruptId": each, "response": "yes"}} for each in state["waiting"]]
        return answer_or_state(agent, answers)

    def write_again(self, run, state):
        agent = build_agent(run)
        agent.load_snapshot(Snapshot.from_dict(state["snapshot"]))
        return str(agent(run.prompt))


class TestUserBuilt(UserBuiltConformance):
    agent = Agent


class TestGoverned(GovernedConformance):
    agent = Agent
