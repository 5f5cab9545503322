"""An agent with a refund tool that records its executions."""

import asyncio

from pydantic_ai import Agent, DeferredToolRequests, ModelMessagesTypeAdapter
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from toolhaft import ApprovalDecision, ToolContext, open_store, tool
from toolhaft.integrations.pydantic_ai import pydantic_ai_tools, resolve_deferred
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

    def agent(self, model, *native, executor=None, tools=None, output_type=(str, DeferredToolRequests), **options):
        client = OpenAIChatModel("scripted", provider=OpenAIProvider(base_url=model.url, api_key="unused"))
        ours = pydantic_ai_tools([self.refund] if tools is None else tools, executor=executor)
        return Agent(client, tools=[*ours, *native], output_type=output_type, **options)


def resolve(requests, port, **options):
    return asyncio.run(resolve_deferred(requests, port, **options))


def run(agent, prompt="Help.", **options):
    return asyncio.run(agent.run(prompt, **options))


def resume(agent, paused, results, **options):
    """Go on from the history's JSON, as another process would."""
    history = ModelMessagesTypeAdapter.validate_json(paused.all_messages_json())
    return run(agent, None, message_history=history, deferred_tool_results=results, **options)


def approve_all():
    for request in open_store().pending():
        open_store().decide(request.id, ApprovalDecision.approve())
