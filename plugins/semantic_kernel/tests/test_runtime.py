import asyncio
import json

from openai import AsyncOpenAI
from semantic_kernel import Kernel
from semantic_kernel.agents import ChatCompletionAgent, SequentialOrchestration
from semantic_kernel.agents.runtime import CoreAgentId, InProcessRuntime
from semantic_kernel.agents.runtime.in_process.message_handler_context import MessageHandlerContext
from semantic_kernel.connectors.ai.open_ai import OpenAIChatCompletion

from toolhaft import ToolContext, tool, use_context
from toolhaft.integrations.semantic_kernel import kernel_plugin
from toolhaft.testing import ScriptedModel, ToolUse


@tool
def whose(ctx: ToolContext) -> str:
    """Say who is calling."""
    return f"{ctx.tenant} {dict(ctx.configurable)}"


async def test_orchestrations_call_as_their_own_tenants_whoever_started_the_runtime():
    async def serve(tenant):
        with use_context(tenant=tenant):
            running = await SequentialOrchestration([agent]).invoke("Whose?", runtime)
        return str(await running.get(120))

    with ScriptedModel(lambda request: "{results}" if request.results else ToolUse("whose")) as model:
        async with AsyncOpenAI(base_url=model.url, api_key="unused") as client:
            service = OpenAIChatCompletion("scripted", async_client=client)
            agent = ChatCompletionAgent(
                service=service, name="desk", description="A.", plugins=[kernel_plugin([whose])]
            )
            runtime = InProcessRuntime()
            with use_context(tenant="starter", configurable={"key": "the starter's"}):
                runtime.start()
            answers = await asyncio.gather(*map(serve, ["a", "b", None]))
            await runtime.stop_when_idle()
    assert answers == ["a {}", "b {}", "None {}"]


async def test_a_handler_that_began_before_the_first_export_is_refused_beside_another_tenant():
    async def handle():
        with MessageHandlerContext.populate_context(CoreAgentId("clerk", "default")):
            return await Kernel().invoke(kernel_plugin([whose])["whose"])

    with use_context(tenant="starter"):
        handler = asyncio.create_task(handle())
    with use_context(tenant="sender"):
        assert json.loads(str(await handler))["error"]["kind"] == "blocked"
