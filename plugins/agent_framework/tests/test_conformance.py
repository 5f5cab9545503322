from contextlib import suppress

from agent_framework import AgentResponse, AgentSession, Message
from user_agent import Agent

from toolhaft import ApprovalPending
from toolhaft.integrations.agent_framework import agent_framework_tools, resolve_approvals
from toolhaft.integrations.agent_framework.integration import build_agent
from toolhaft.testing.conformance import Conformance, UserBuiltConformance


def agent_for(run):
    return build_agent(run, agent_framework_tools(run.registry, executor=run.executor))


class TestAgentFramework(Conformance):
    target = "agent_framework"

    async def start(self, run):
        session = AgentSession()
        paused = await agent_for(run).run(run.prompt, session=session)
        with suppress(ApprovalPending):
            await resolve_approvals(paused, run.executor.approval, run.registry, session=session)
        return {"session": session.to_dict(), "response": paused.to_dict()}

    async def resume(self, run, state):
        requests = AgentResponse.from_dict(state["response"]).user_input_requests
        # The framework is told yes whatever the reviewer said, and that must not count.
        answers = Message("user", [request.to_function_approval_response(True) for request in requests])
        return (await agent_for(run).run(answers, session=AgentSession.from_dict(state["session"]))).text

    async def write_again(self, run, state):
        return (await agent_for(run).run(run.prompt, session=AgentSession.from_dict(state["session"]))).text


class TestUserBuilt(UserBuiltConformance):
    agent = Agent
