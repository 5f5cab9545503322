from agent_framework import AgentResponse, AgentSession, Message
from user_agent import Agent, until_a_decision_is_open

from toolhaft.integrations.agent_framework import agent_framework_tools, resolve_approvals
from toolhaft.integrations.agent_framework.integration import build_agent
from toolhaft.testing.conformance import Conformance, UserBuiltConformance


def agent_for(run):
    return build_agent(run, agent_framework_tools(run.registry, executor=run.executor))


class TestAgentFramework(Conformance):
    target = "agent_framework"

    async def start(self, run):
        return await until_a_decision_is_open(agent_for(run), run, run.prompt)

    async def resume(self, run, state):
        response, session = AgentResponse.from_dict(state["response"]), AgentSession.from_dict(state["session"])
        agent, executor = agent_for(run), run.executor
        while answers := await resolve_approvals(
            response, executor.approval, run.registry, session=session, executor=executor
        ):
            response = await agent.run(Message("user", answers), session=session)
        return response.text

    async def write_again(self, run, state):
        return (await agent_for(run).run(run.prompt, session=AgentSession.from_dict(state["session"]))).text


class TestUserBuilt(UserBuiltConformance):
    agent = Agent
