"""The plugin's hooks."""

from __future__ import annotations

from typing import Any

from rich.console import Console

from smolagents import AgentLogger, LogLevel, OpenAIModel, ToolCallingAgent  # type: ignore[import-untyped]
from toolhaft import AgentRun, Executor, IntegrationBase, ToolContext, ToolSpec
from toolhaft.execution import in_thread
from toolhaft.integrations.smolagents.compression import COMPRESSION, smolagents_compressed_model
from toolhaft.integrations.smolagents.tools import TARGET, smolagents_tool, smolagents_tools
from toolhaft.plugins import require


class SmolagentsIntegration(IntegrationBase):
    """Exports `smolagents.Tool`s. smolagents has no gate of its own, so the executor's port decides."""

    optional_compression = COMPRESSION

    def export_tool(self, spec: ToolSpec, *, executor: Executor | None = None) -> Any:
        return smolagents_tool(spec, executor=executor)

    def bind_context(self, native: Any) -> ToolContext:
        """smolagents has no object for a call: `native` is a tool, or the context that one has worked out."""
        return native if isinstance(native, ToolContext) else ToolContext(extras={TARGET: native})

    async def run_agent(self, run: AgentRun) -> str:
        require("openai", "toolhaft-smolagents[run]")
        model = OpenAIModel(run.model, api_base=run.model_url, api_key=run.api_key)
        agent = ToolCallingAgent(
            smolagents_tools(run.registry, executor=run.executor),
            smolagents_compressed_model(model, run.compression) if run.compression else model,
            instructions=run.system,
            max_steps=run.max_turns,
            stream_outputs=run.stream,
            logger=AgentLogger(LogLevel.OFF, Console(quiet=True)),
        )
        try:
            answer = await in_thread(agent.run, run.prompt)
        finally:
            agent.interrupt()  # if this task was cancelled, the thread stops after its step
        if not agent.memory.steps[-1].is_final_answer:
            raise run.out_of_turns()
        return str(answer)


INTEGRATION = SmolagentsIntegration()
"""The plugin's hooks, which its entry point names."""
