"""An Agent Framework agent as a user builds it, from exported tools alone."""

from contextlib import suppress

import agent_framework
from agent_framework import AgentResponse, AgentSession, Message
from agent_framework.anthropic import AnthropicClient
from agent_framework.openai import OpenAIChatClient, OpenAIChatCompletionClient
from anthropic import AsyncAnthropic

from toolhaft import ApprovalPending
from toolhaft.integrations.agent_framework import resolve_approvals
from toolhaft.testing import UserAgent


async def until_a_decision_is_open(agent, run, prompt):
    """The framework pauses before each call that may need approval, and those that need none are passed."""
    session, executor = agent.create_session(), run.executor
    paused = await agent.run(prompt, session=session)
    with suppress(ApprovalPending):
        while answers := await resolve_approvals(
            paused, executor.approval, run.registry, session=session, executor=executor
        ):
            paused = await agent.run(Message("user", answers), session=session)
    return {"session": session.to_dict(), "response": paused.to_dict()}


class Agent(UserAgent):
    target = "agent_framework"

    def build(self, tools):
        run = self.run
        if self.wire == "anthropic":
            client = AnthropicClient(
                model=run.model, anthropic_client=AsyncAnthropic(base_url=self.root_url, api_key=run.api_key)
            )
        else:
            make = OpenAIChatClient if self.wire == "openai_responses" else OpenAIChatCompletionClient
            client = make(model=run.model, base_url=run.model_url, api_key=run.api_key)
        self.agent = agent_framework.Agent(client, instructions=run.system, tools=tools)

    async def _send(self, message, session):
        running = self.agent.run(message, session=session, stream=self.run.stream)
        return await (running.get_final_response() if self.run.stream else running)

    async def ask(self, prompt):
        session = self.agent.create_session()
        return await self._to_the_end(await self._send(prompt, session), session)

    async def _to_the_end(self, response, session):
        while response.user_input_requests:
            # The flag only hands each call to the executor, whose port decides.
            answers = [request.to_function_approval_response(True) for request in response.user_input_requests]
            response = await self._send(Message("user", answers), session)
        return response.messages[-1].text

    async def start(self, prompt):
        return await until_a_decision_is_open(self.agent, self.run, prompt)

    async def resume(self, state):
        return await self._to_the_end(
            AgentResponse.from_dict(state["response"]), AgentSession.from_dict(state["session"])
        )

    async def write_again(self, state, prompt):
        return (await self._send(prompt, AgentSession.from_dict(state["session"]))).text
