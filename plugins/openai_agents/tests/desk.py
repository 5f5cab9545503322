"""An agent with a refund tool that records its executions."""

import asyncio
import json

from agents import Agent, OpenAIResponsesModel, Runner, RunState
from openai import AsyncOpenAI

from toolhaft import ApprovalDecision, ToolContext, open_store, tool
from toolhaft.integrations.openai_agents import function_tools, resolve_interruptions
from toolhaft.testing import ToolUse

REFUND = ToolUse("refund", {"order_id": "A1"})


class Desk:
    def __init__(self):
        self.refunds, self.contexts = [], []

        @tool(confirm=True)
        def refund(order_id: str, ctx: ToolContext) -> str:
            """Refund an order."""
            self.refunds.append(order_id)
            self.contexts.append(ctx)
            return f"refunded {order_id}"

        self.refund = refund

    def agent(self, model, *native, executor=None, tools=None, name="desk", **options):
        client = AsyncOpenAI(base_url=model.url, api_key="unused")
        ours = function_tools([self.refund] if tools is None else tools, executor=executor)
        return Agent(name=name, model=OpenAIResponsesModel("scripted", client), tools=[*ours, *native], **options)


def run(agent, start="Help.", **options):
    return asyncio.run(Runner.run(agent, start, **options))


def resolve(paused, port, **options):
    return asyncio.run(resolve_interruptions(paused, port, **options))


def saved(result):
    return result.to_state().to_string()


def loaded(agent, text, **options):
    return asyncio.run(RunState.from_json(agent, json.loads(text), **options))


def approve_all():
    for request in open_store().pending():
        open_store().decide(request.id, ApprovalDecision.approve())
