"""The plugin's hooks, and the agent that `toolhaft run` drives."""

from __future__ import annotations

import asyncio
from typing import Any

from crewai import LLM, Agent
from crewai.context import get_current_task_id
from crewai.events.utils.console_formatter import set_suppress_console_output
from crewai.execution import get_execution_uuid
from crewai.hooks import ToolCallHookContext
from crewai.hooks.dispatch import HookAborted, InterceptionPoint, scoped_hooks
from crewai.utilities.string_utils import sanitize_tool_name
from toolhaft import AgentRun, Executor, IntegrationBase, ToolContext, ToolSpec
from toolhaft.execution import default_executor, in_thread
from toolhaft.integrations.crewai.llms import COMPRESSION, crewai_compress_llm
from toolhaft.integrations.crewai.tools import TARGET, ToolhaftTool, crewai_tool, crewai_tools


class CrewAIIntegration(IntegrationBase):
    """Exports `BaseTool`s. Approval comes from the executor's port, as CrewAI's own hook fails open."""

    optional_compression = COMPRESSION

    def export_tool(self, spec: ToolSpec, *, executor: Executor | None = None) -> Any:
        return crewai_tool(spec, executor=executor)

    def bind_context(self, native: Any) -> ToolContext:
        task_id = get_current_task_id()
        return ToolContext(
            run_id=get_execution_uuid(), metadata={"task_id": task_id} if task_id else {}, extras={TARGET: native}
        )

    async def run_agent(self, run: AgentRun) -> str:
        turns = 0

        def count_turn(context: object) -> None:
            # At its own limit CrewAI would demand an answer from the model.
            nonlocal turns
            if (turns := turns + 1) > run.max_turns:
                raise HookAborted("out of turns")

        agent = build_agent(run)
        hooks: Any = {
            InterceptionPoint.PRE_MODEL_CALL: [count_turn],
            InterceptionPoint.POST_TOOL_CALL: [unknown_tool_hook],
        }

        async def kickoff() -> Any:
            set_suppress_console_output(True)  # for this task alone; CrewAI prints panels even when not verbose
            with scoped_hooks(hooks):
                return await (in_thread(agent.kickoff, run.prompt) if run.sync else agent.kickoff_async(run.prompt))

        try:
            output = await asyncio.create_task(kickoff())
        except Exception:
            if turns > run.max_turns:
                raise run.out_of_turns() from None
            raise
        return str(output.raw)


INTEGRATION = CrewAIIntegration()
"""The plugin's hooks, which its entry point names."""


def unknown_tool_hook(context: ToolCallHookContext) -> str | None:
    """An after-tool-call hook that answers an invented name with `unknown_tool`, as other frameworks do."""
    if context.tool is not None or context.tool_result != "Tool not found":
        return None
    tools = getattr(context.task, "tools", None) or getattr(context.agent, "tools", None) or ()
    executor = next((tool.bridge.executor for tool in tools if isinstance(tool, ToolhaftTool)), default_executor())
    return executor.unknown_tool(context.tool_name, [sanitize_tool_name(tool.name) for tool in tools]).text


def build_agent(run: AgentRun) -> Agent:
    """The agent that `toolhaft run` drives."""
    llm: Any = LLM(run.model, provider="openai", base_url=run.model_url, api_key=run.api_key, stream=run.stream)
    return Agent(
        role="an assistant",
        goal="Do what the user asks.",
        backstory=run.system or "You have tools for that.",
        llm=crewai_compress_llm(llm, run.compression) if run.compression else llm,
        tools=[*crewai_tools(run.registry, executor=run.executor)],
        max_iter=run.max_turns + 1,
        max_retry_limit=0,
        # The executor caps results, and `run.compression` sets the budget.
        respect_context_window=False,
        use_better_compaction=False,
    )
