from pydantic_ai import DeferredToolResults, ModelMessagesTypeAdapter
from user_agent import Agent, answer_or_state

from toolhaft.integrations.pydantic_ai.integration import build_agent
from toolhaft.testing.conformance import Conformance, GovernedConformance, UserBuiltConformance


class TestPydanticAI(Conformance):
    target = "pydantic_ai"
    lifts_media = True

    async def start(self, run):
        return answer_or_state(await build_agent(run).run(run.prompt))

    async def resume(self, run, state):
        history = ModelMessagesTypeAdapter.validate_json(state["history"])
        # Pydantic AI is told yes whatever the reviewer said, and that must not count.
        answers = DeferredToolResults(approvals=dict.fromkeys(state["waiting"], True))
        return answer_or_state(await build_agent(run).run(message_history=history, deferred_tool_results=answers))

    async def write_again(self, run, state):
        history = ModelMessagesTypeAdapter.validate_json(state["history"])
        return (await build_agent(run).run(run.prompt, message_history=history)).output


class TestUserBuilt(UserBuiltConformance):
    agent = Agent
    pauses_without_a_port = True


class TestGoverned(GovernedConformance):
    agent = Agent
