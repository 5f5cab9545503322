import asyncio
import json
from contextlib import nullcontext
from dataclasses import dataclass

import pytest
from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_core import (
    AgentId,
    CancellationToken,
    MessageContext,
    MessageHandlerContext,
    RoutedAgent,
    SingleThreadedAgentRuntime,
    message_handler,
)
from autogen_core.tools import StaticWorkbench
from autogen_ext.models.openai import OpenAIChatCompletionClient

from toolhaft import Executor, ToolContext, tool, use_context
from toolhaft.integrations.autogen import autogen_tool, autogen_tools
from toolhaft.testing import ScriptedModel, ToolUse


@tool
def whose(ctx: ToolContext) -> str:
    """Say who is calling."""
    return f"{ctx.tenant} {dict(ctx.configurable)}"


@pytest.mark.parametrize("shared", [True, False])
def test_teams_call_as_their_own_tenants_whoever_started_the_runtime(shared):
    async def serve(client, runtime, tenant):
        agent = AssistantAgent("desk", client, tools=autogen_tools([whose]))
        with use_context(tenant=tenant):
            result = await RoundRobinGroupChat([agent], max_turns=1, runtime=runtime).run(task="Whose?")
        return result.messages[-1].content

    async def main(url):
        client = OpenAIChatCompletionClient(model="gpt-4o-mini", base_url=url, api_key="unused")
        runtime = SingleThreadedAgentRuntime()
        with use_context(tenant="starter", configurable={"key": "the starter's"}):
            runtime.start()
        answers = await asyncio.gather(*(serve(client, runtime if shared else None, each) for each in ("a", "b", None)))
        await runtime.stop_when_idle()
        await client.close()
        return answers

    with ScriptedModel(lambda request: ToolUse("whose")) as model:
        assert asyncio.run(main(model.url)) == ["a {}", "b {}", "None {}"]


@dataclass
class Question:
    pass


class Clerk(RoutedAgent):
    @message_handler
    async def answer(self, message: Question, ctx: MessageContext) -> str:
        return await autogen_tool(whose).run_json({}, ctx.cancellation_token)


def test_a_direct_message_keeps_its_tenant_after_the_senders_block_has_ended():
    async def main():
        autogen_tool(whose)
        runtime = SingleThreadedAgentRuntime()
        await Clerk.register(runtime, "clerk", lambda: Clerk("Answers."))
        with use_context(tenant="sender"):
            sent = asyncio.create_task(runtime.send_message(Question(), AgentId("clerk", "default")))
        with use_context(tenant="starter"):
            runtime.start()
            answer = await sent
        await runtime.stop_when_idle()
        return answer

    assert asyncio.run(main()) == "sender {}"


@pytest.mark.parametrize(
    ("bound", "in_handler", "expected"), [(None, None, "blocked"), ("own", None, "own {}"), (None, "own", "own {}")]
)
def test_a_runtime_that_passes_on_no_context_needs_it_bound_or_set_in_the_handler(bound, in_handler, expected, caplog):
    bench = StaticWorkbench(autogen_tools([whose], executor=Executor().bind(tenant=bound)))

    async def handle_as_the_grpc_worker_does():
        with (
            MessageHandlerContext.populate_context(AgentId("clerk", "default")),
            use_context(tenant=in_handler) if in_handler else nullcontext(),
        ):
            return await bench.call_tool("whose", {}, CancellationToken())

    async def main():
        with use_context(tenant="starter"):
            worker = asyncio.create_task(handle_as_the_grpc_worker_does())
        with use_context(tenant="sender"):
            return await worker

    result = asyncio.run(main())
    assert (json.loads(result.to_text())["error"]["kind"] if result.is_error else result.to_text()) == expected
    assert ("executor.bind" in caplog.text) == result.is_error
