"""The plugin's hooks, and its compression entry point."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from autogen_core.model_context import ChatCompletionContext
from autogen_core.models import LLMMessage, ModelFamily, ModelInfo
from autogen_core.tools import Tool

from toolhaft import AgentRun, Executor, IntegrationBase, ToolContext, ToolSpec
from toolhaft.integrations.autogen.context import ToolhaftContext
from toolhaft.integrations.autogen.tools import TARGET, AutoGenCall, autogen_tool, autogen_tools
from toolhaft.plugins import OptionalCompression, require

if TYPE_CHECKING:
    from toolhaft.compression import CompressionPolicy

COMPRESSION = OptionalCompression(
    "toolhaft.integrations.autogen.history:AutoGenFormat", "toolhaft-autogen[compression]"
)
# Without it, AutoGen refuses any model that is not in its own table.
_ANY_MODEL = ModelInfo(
    vision=False, function_calling=True, json_output=False, structured_output=False, family=ModelFamily.UNKNOWN
)


class AutoGenIntegration(IntegrationBase):
    """Exports `BaseTool`s. AutoGen has no gate for them, so the executor's port decides."""

    optional_compression = COMPRESSION

    def export_tool(self, spec: ToolSpec, *, executor: Executor | None = None) -> Any:
        return autogen_tool(spec, executor=executor)

    def bind_context(self, native: AutoGenCall | None) -> ToolContext | None:
        if native is None:
            return None
        return ToolContext(run_id=native.run_id, call_id=native.call_id, place=native.place, extras={TARGET: native})

    async def run_agent(self, run: AgentRun) -> str:
        from autogen_agentchat.agents import AssistantAgent
        from autogen_agentchat.messages import TextMessage

        client = require("autogen_ext.models.openai", "toolhaft-autogen[run]").OpenAIChatCompletionClient(
            model=run.model, base_url=run.model_url, api_key=run.api_key, model_info=_ANY_MODEL
        )
        try:
            tools = autogen_tools(run.registry, executor=run.executor)
            agent = AssistantAgent(
                "assistant",
                client,
                tools=[*tools],
                system_message=run.system,
                model_client_stream=run.stream,
                max_tool_iterations=run.max_turns,
                model_context=autogen_model_context(run.compression, system=run.system, tools=tools)
                if run.compression
                else ToolhaftContext(tools),
            )
            last = (await agent.run(task=run.prompt)).messages[-1]
        finally:
            await client.close()
        if not isinstance(last, TextMessage):
            raise run.out_of_turns()
        return last.content


INTEGRATION = AutoGenIntegration()
"""The plugin's hooks, which its entry point names."""


def autogen_model_context(
    policy: CompressionPolicy,
    *,
    initial_messages: list[LLMMessage] | None = None,
    pinned: Callable[[Any], bool] | None = None,
    model_max_tokens: int | None = None,
    system: str | None = None,
    tools: Iterable[Tool] = (),
) -> ChatCompletionContext:
    """A `ToolhaftContext` that gives the model its messages compressed.

    AutoGen shows a context neither the agent's `system` message nor its `tools`; pass them to have them counted.
    """
    history = require("toolhaft.integrations.autogen.history", COMPRESSION.install)
    compressor = COMPRESSION.compressor(policy, pinned, model_max_tokens)
    context: ChatCompletionContext = history.CompressingContext(compressor, initial_messages, system, tools)
    return context
