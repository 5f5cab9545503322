"""The plugin's hooks, and its compression entry point."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from camel.memories import ChatHistoryMemory
from camel.models import OpenAICompatibleModel
from camel.storages import BaseKeyValueStorage
from camel.toolkits import FunctionTool
from camel.utils.agent_context import get_current_agent_id
from toolhaft import AgentRun, Executor, IntegrationBase, ToolContext, ToolSpec
from toolhaft.execution import in_thread, mint_id
from toolhaft.integrations.camel.agent import ToolhaftAgent
from toolhaft.integrations.camel.tokens import RoughCounter
from toolhaft.integrations.camel.tools import TARGET, CamelCall, camel_tool, camel_tools
from toolhaft.plugins import OptionalCompression, require

if TYPE_CHECKING:
    from toolhaft.compression import CompressionPolicy

COMPRESSION = OptionalCompression("toolhaft.compression:OpenAIChatFormat", "toolhaft-camel[compression]")


class CamelIntegration(IntegrationBase):
    """Exports `FunctionTool`s. CAMEL has no gate for them, so the executor's port decides."""

    optional_compression = COMPRESSION

    def export_tool(self, spec: ToolSpec, *, executor: Executor | None = None) -> Any:
        return camel_tool(spec, executor=executor)

    def bind_context(self, native: CamelCall | None) -> ToolContext:
        agent_id = get_current_agent_id()
        # A plain ChatAgent inside a ToolhaftAgent's tool must not pass for the outer call.
        if native is None or agent_id not in (None, native.agent.agent_id):
            # It tells a tool only its own id, so its whole life counts as one run.
            return ToolContext(run_id=agent_id, thread_id=agent_id, place=(mint_id(), 0))
        return ToolContext(
            run_id=native.run_id,
            call_id=native.call_id,
            thread_id=native.agent.agent_id,
            place=native.place,
            extras={TARGET: native},
        )

    async def run_agent(self, run: AgentRun) -> str:
        tools = camel_tools(run.registry, executor=run.executor)
        model = OpenAICompatibleModel(
            run.model, {"stream": run.stream}, run.api_key, run.model_url, token_counter=RoughCounter()
        )
        agent = ToolhaftAgent(
            run.system,
            model,
            memory=run.compression and camel_memory(run.compression, tools=tools),
            tools=tools,
            max_iteration=run.max_turns,
            summarize_threshold=None,
            stream_accumulate=True,
        )
        if run.sync:
            messages = await in_thread(lambda: agent.step(run.prompt).msgs)
        else:
            response = await agent.astep(run.prompt)
            messages = (await response if run.stream else response).msgs
        if agent.tool_turns >= run.max_turns:
            raise run.out_of_turns()
        return str(messages[0].content) if messages else ""


INTEGRATION = CamelIntegration()
"""The plugin's hooks, which its entry point names."""


def camel_memory(
    policy: CompressionPolicy,
    *,
    pinned: Callable[[Any], bool] | None = None,
    model_max_tokens: int | None = None,
    tools: Iterable[FunctionTool] = (),
    storage: BaseKeyValueStorage | None = None,
) -> ChatHistoryMemory:
    """An agent's `memory`, which keeps every record and gives the model a compressed history.

    `pinned` gets Chat Completions messages. CAMEL does not show a memory the `tools`; pass them to have them counted.
    """
    history = require("toolhaft.integrations.camel.history", COMPRESSION.install)
    compressor = COMPRESSION.compressor(policy, pinned, model_max_tokens)
    return ChatHistoryMemory(history.CompressingCreator(compressor, [t.openai_tool_schema for t in tools]), storage)
