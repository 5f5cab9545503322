"""An agent with a refund tool that records its executions."""

import asyncio
import json

from agent_framework import Agent, AgentResponse, AgentSession, Message
from agent_framework_openai import OpenAIChatCompletionClient

from toolhaft import ApprovalDecision, ToolContext, open_store, tool
from toolhaft.integrations.agent_framework import agent_framework_tools, resolve_approvals
from toolhaft.testing import ToolUse

REFUND = ToolUse("refund", {"order_id": "A1"})


class Desk:
    def __init__(self, confirm=True):
        self.refunds, self.contexts = [], []

        @tool(confirm=confirm)
        def refund(order_id: str, ctx: ToolContext) -> str:
            """Refund an order."""
            self.refunds.append(order_id)
            self.contexts.append(ctx)
            return f"refunded {order_id}"

        self.tools = [refund]

    def agent(self, model, *native, executor=None, **options):
        return agent(model, [*agent_framework_tools(self.tools, executor=executor), *native], **options)

    def answers(self, response, port, session, **options):
        return Message("user", asyncio.run(resolve_approvals(response, port, self.tools, session=session, **options)))


def agent(model, tools, client=OpenAIChatCompletionClient, **options):
    return Agent(client(model="scripted", base_url=model.url, api_key="unused"), tools=tools, **options)


def run(agent, messages="Help.", stream=False, **options):
    async def to_the_end():
        running = agent.run(messages, stream=stream, **options)
        return await (running.get_final_response() if stream else running)

    return asyncio.run(to_the_end())


def saved(response, session):
    return json.dumps([response.to_dict(), session.to_dict()])


def loaded(text):
    response, session = json.loads(text)
    return AgentResponse.from_dict(response), AgentSession.from_dict(session)


def approve_all():
    for request in open_store().pending():
        open_store().decide(request.id, ApprovalDecision.approve())
