from agent_framework import AgentResponse, AgentSession, Message
from user_agent import Agent, until_a_decision_is_open

from toolhaft.integrations.agent_framework import agent_framework_tools
from toolhaft.integrations.agent_framework.integration import build_agent
from toolhaft.testing.conformance import Conformance, UserBuiltConformance


def agent_for(run):
    return build_agent(run, agent_framework_tools(run.registry, executor=run.executor))


class TestAgentFramework(Conformance):
    target = "agent_framework"

    async def start(self, run):
        return await until_a_decision_is_open(agent_for(run), run, run.prompt)

    async def resume(self, run, state):
        requests = AgentResponse.from_dict(state["response"]).user_input_requests
        # The framework is told yes whatever the reviewer said, and that must not count.
        answers = Message("user", [request.to_function_approval_response(True) for request in requests])
        return (await agent_for(run).run(answers, session=AgentSession.from_dict(state["session"]))).text

    async def write_again(self, run, state):
        return (await agent_for(run).run(run.prompt, session=AgentSession.from_dict(state["session"]))).text


class TestUserBuilt(UserBuiltConformance):
    agent = Agent
