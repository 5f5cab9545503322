"""An agent with a refund tool that records its executions."""

import asyncio
import json

from agno.agent import Agent
from agno.models.openai import OpenAIChat

from toolhaft import ApprovalDecision, ToolContext, open_store, tool
from toolhaft.integrations.agno import agno_functions, resolve_requirements
from toolhaft.testing import ToolUse

REFUND = ToolUse("refund", {"order_id": "A1"})


class Desk:
    def __init__(self, confirm=True, **options):
        self.refunds, self.contexts = [], []

        @tool(confirm=confirm, **options)
        def refund(order_id: str, ctx: ToolContext) -> str:
            """Refund an order."""
            self.refunds.append(order_id)
            self.contexts.append(ctx)
            return f"refunded {order_id}"

        self.tools = [refund]

    def agent(self, model, *native, executor=None, **options):
        return agent(model, [*agno_functions(self.tools, executor=executor), *native], **options)

    def resolve(self, output, port, **options):
        asyncio.run(resolve_requirements(output, port, self.tools, **options))


def client(model):
    return OpenAIChat(id="scripted", base_url=model.url, api_key="unused")


def agent(model, tools, **options):
    return Agent(model=client(model), tools=tools, telemetry=False, **options)


def reloaded(output):
    return type(output).from_dict(json.loads(output.to_json()))


def go_on(agent, output, how):
    """Continue through one of Agno's four entry points, which differ in what they tell a tool."""

    async def streamed():
        return [event async for event in agent.acontinue_run(**options, stream=True, yield_run_output=True)]

    options = {"run_response": output}
    if how == "sync":
        return agent.continue_run(**options)
    if how == "sync stream":
        return list(agent.continue_run(**options, stream=True, yield_run_output=True))[-1]
    return asyncio.run(streamed())[-1] if how == "async stream" else asyncio.run(agent.acontinue_run(**options))


def approve_all():
    for request in open_store().pending():
        open_store().decide(request.id, ApprovalDecision.approve())
