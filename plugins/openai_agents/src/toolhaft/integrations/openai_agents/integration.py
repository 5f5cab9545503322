"""The plugin's hooks, and its compression entry point."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from agents import Agent, FunctionTool, MaxTurnsExceeded, OpenAIChatCompletionsModel, RunConfig, Runner, RunState
from agents.run_config import CallModelData, ModelInputData
from openai import AsyncOpenAI

from toolhaft import (
    AgentRun,
    ApprovalPort,
    Executor,
    IntegrationBase,
    ToolContext,
    ToolSpec,
    current_context,
    default_executor,
)
from toolhaft.execution import Bridge, HostedTool, NativeTool, NativeToolset, in_thread
from toolhaft.integrations.openai_agents.context import context_of
from toolhaft.integrations.openai_agents.governing.adopting import adopt
from toolhaft.integrations.openai_agents.interruptions import resolve_interruptions
from toolhaft.integrations.openai_agents.tools import (
    function_tool,
    function_tools,
    stop_on_return_direct,
    unknown_tool_formatter,
)
from toolhaft.plugins import OptionalCompression

if TYPE_CHECKING:
    from toolhaft.compression import CompressionPolicy

COMPRESSION = OptionalCompression("toolhaft.compression:OpenAIResponsesFormat", "toolhaft-openai-agents[compression]")


class OpenAIAgentsIntegration(IntegrationBase):
    """Exports `FunctionTool`s. Its gate is a function that answers a paused run's interruptions."""

    optional_compression = COMPRESSION

    def export_tool(self, spec: ToolSpec, *, executor: Executor | None = None) -> FunctionTool:
        return function_tool(spec, executor=executor)

    def adopt_tool(self, tool: Any) -> NativeTool | NativeToolset | HostedTool | Bridge:
        return adopt(tool)

    def bind_context(self, native: Any) -> ToolContext:
        return ToolContext() if native is None else context_of(native)

    def bind_approval(self, port: ApprovalPort) -> Callable[..., Awaitable[RunState[Any, Any]]]:
        return partial(resolve_interruptions, port=port)

    async def run_agent(self, run: AgentRun) -> str:
        agent, config = build_agent(run)
        port = (run.executor or default_executor()).approval
        try:
            result = await _until_it_stops(agent, run.prompt, config, run)
            while result.interruptions and port:
                result = await _until_it_stops(agent, await resolve_interruptions(result, port), config, run)
        except MaxTurnsExceeded:
            raise run.out_of_turns() from None
        return str(result.final_output)


INTEGRATION = OpenAIAgentsIntegration()
"""The plugin's hooks, which its entry point names."""


def build_agent(run: AgentRun) -> tuple[Agent[Any], RunConfig]:
    """The agent that `toolhaft run` drives, and its settings. Tracing is off, as it would upload the run."""
    executor = run.executor or default_executor()
    tools = function_tools(run.registry, executor=executor)
    if executor.approval is None:  # nobody would answer a pause, so the executor refuses the call
        for tool in tools:
            tool.needs_approval = False
    agent: Agent[Any] = Agent(
        name="toolhaft",
        instructions=run.system,
        model=OpenAIChatCompletionsModel(run.model, AsyncOpenAI(base_url=run.model_url, api_key=run.api_key)),
        tools=[*tools],
        tool_use_behavior=stop_on_return_direct,
    )
    return agent, RunConfig(
        tracing_disabled=True,
        tool_not_found_behavior="return_error_to_model",
        tool_error_formatter=unknown_tool_formatter(tools),
        call_model_input_filter=run.compression and openai_agents_input_filter(run.compression),
    )


async def _until_it_stops(agent: Agent[Any], start: str | RunState[Any, Any], config: RunConfig, run: AgentRun) -> Any:
    if run.sync:
        return await in_thread(Runner.run_sync, agent, start, run_config=config, max_turns=run.max_turns)
    if not run.stream:
        return await Runner.run(agent, start, run_config=config, max_turns=run.max_turns)
    streamed = Runner.run_streamed(agent, start, run_config=config, max_turns=run.max_turns)
    async for _ in streamed.stream_events():
        pass
    return streamed


def openai_agents_input_filter(
    policy: CompressionPolicy, *, pinned: Callable[[Any], bool] | None = None, model_max_tokens: int | None = None
) -> Callable[[CallModelData[Any]], Awaitable[ModelInputData]]:
    """A `RunConfig(call_model_input_filter=...)` that compresses what is sent. The stored history stays whole."""
    compressor = COMPRESSION.compressor(policy, pinned, model_max_tokens)

    async def compress(call: CallModelData[Any]) -> ModelInputData:
        system = call.model_data.instructions
        tools = [
            [tool.name, tool.description, tool.params_json_schema]
            for tool in call.agent.tools
            if isinstance(tool, FunctionTool)
        ]
        items = await compressor(call.model_data.input, current_context(), system=system, tools=tools)
        return ModelInputData(input=items, instructions=system)

    return compress
